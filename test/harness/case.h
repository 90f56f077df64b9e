/* Declares cases. runner.c supplies main(), which runs those that fit the environment. */
#ifndef TEST_HARNESS_CASE_H
#define TEST_HARNESS_CASE_H

#include <stdbool.h>
#include <stddef.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#elif defined(__has_feature)
#define SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define SANITIZED false
#endif

enum poll_modes {
	ADAPTIVE = 1 << 0,
	BUSY = 1 << 1,
	MANUAL = 1 << 2,
};

struct test_case {
	const char *name;
	void (*run)(void);
	int ranks;
	unsigned int polls;   /* enum poll_modes that it applies to; 0 for all */
	const char *driver;   /* the only driver that it applies to; NULL for all */
	const char *not_over; /* a driver that it does not apply to */
	bool threaded;	      /* calls weft from several threads */
	bool unsanitized;     /* a sanitizer would slow, falsify or hang it */
	const void *variant;  /* tells apart the cases that share a function */
};

void register_case(const struct test_case *test_case);

extern const struct test_case *running_case;

/* CASE(name, .ranks = 2) { ... } takes any fields of struct test_case. */
#define CASE(id, ...)                                                                      \
	static void id(void);                                                              \
	__attribute__((constructor)) static void register_##id(void)                       \
	{                                                                                  \
		static const struct test_case c = { .name = #id, .run = id, __VA_ARGS__ }; \
		register_case(&c);                                                         \
	}                                                                                  \
	static void id(void)

/* The mode that WEFT_ENGINE_POLL names. */
enum poll_modes poll_mode(void);

/* The driver that WEFT_ENGINE_DRIVERS names. */
const char *driver_under_test(void);

bool is_testing(const char *driver);

/* The longest message that it sends eagerly. */
size_t eager_limit(void);

#endif

/* What a case of the NCCL plugin needs. */
#ifndef TEST_FACADES_NCCL_HOST_NET_CASE_H
#define TEST_FACADES_NCCL_HOST_NET_CASE_H

#include "test/facades/nccl/host/calls.h"
#include "test/facades/nccl/host/comms.h"
#include "test/facades/nccl/host/logger.h"
#include "test/facades/nccl/host/posting.h"
#include "test/facades/nccl/host/properties.h"

/* A peer that is waited for then trips the case's watchdog. */
#define ENDLESS_TIMEOUT "WEFT_ENGINE_PEER_TIMEOUT=1h"
#define BRIEF_TIMEOUT "WEFT_ENGINE_PEER_TIMEOUT=1s"

void register_for_tables(enum table_set set, const struct test_case *test_case);

/* As CASE(), once for each table of `set` and named like "id.v12". The table is loaded. */
#define NET_CASE(id, set, ...)                                                             \
	static void id(void);                                                              \
	__attribute__((constructor)) static void register_##id(void)                       \
	{                                                                                  \
		static const struct test_case c = { .name = #id, .run = id, __VA_ARGS__ }; \
		register_for_tables(set, &c);                                              \
	}                                                                                  \
	static void id(void)

/* Takes "NAME=value", with spaces between several. A bare name is unset. */
void set_variables(const char *assignments);

/* Writes a configuration file, and names it in WEFT_CONFIG. */
void set_config_file(const char *contents);

/* Holds once this process has only the threads and descriptors that it began the case with. */
bool is_back_at_baseline(void);

/* Runs `body` in a child, for settings that the plugin may read only once. */
bool holds_with(const char *assignments, void (*body)(const char *argument), const char *argument);

/* Holds if a process with those variables sees the devices `names`; see check_devices(). */
bool lists(const char *assignments, const char *names);

#endif

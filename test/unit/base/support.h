/* Shared by the base layer's tests. */
#ifndef TEST_UNIT_BASE_SUPPORT_H
#define TEST_UNIT_BASE_SUPPORT_H

#include "engine/base/config.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

/* cmocka has a fail() of its own, and tests need only that one. */
#undef fail
#include <cmocka.h>

enum {
	VALUE_BYTES = 8192
};

void assert_contains(const char *text, const char *part);
void assert_setting(const struct settings *settings, const char *key, const char *expected);
void assert_same_settings(const struct settings *a, const struct settings *b);

struct settings default_settings(void);

/* Forgets earlier lines; captured_log() then returns everything logged since. */
void capture_log(void);
const char *captured_log(void);

/* Makes an empty folder the current one, and removes it with its contents. For cmocka groups. */
int enter_scratch_folder(void **state);
int leave_scratch_folder(void **state);

void unset_variables(const char *prefix);

void write_bytes(const char *path, const void *bytes, size_t length);
void write_text(const char *path, const char *text);

/* Moves the process into a new user namespace and those in `flags`. False where that is denied. */
bool enter_namespaces(int flags);

/* The same sequence in every run. */
uint32_t random_below(uint32_t limit);

#endif

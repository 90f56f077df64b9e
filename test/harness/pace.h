/*
 * Allowances for a slow machine, such as an emulated one. TEST_SLOW_MACHINE declares it:
 *
 *   full     Deadlines are longer.
 *   trimmed  The heaviest cases also do less, and check that as closely.
 *
 * TEST_FORM is "quick", the default, or "long" for the cases that have a long form.
 * TEST_SEED, 1 by default, decides their random choices, though not the timing.
 */
#ifndef TEST_HARNESS_PACE_H
#define TEST_HARNESS_PACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Returns false if a variable has some other value. */
bool pace_init(void);

/* An interval that must cover the machine's work. */
int stretched(int interval);

bool is_trimmed(void);
bool is_long_form(void);
uint64_t form_seed(void);

/* A count or a size. */
static inline size_t workload(size_t full, size_t trimmed)
{
	return is_trimmed() ? trimmed : full;
}

#endif

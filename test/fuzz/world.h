/*
 * What weft would ask the system, and get another answer to each time. The linker sends those calls
 * here, so that an input does the same whenever it is run, and a timeout costs no time.
 */
#ifndef TEST_FUZZ_WORLD_H
#define TEST_FUZZ_WORLD_H

#include <stdint.h>

void world_reset(void);
/* The clock stands still otherwise. */
void world_pass_time(uint64_t nanoseconds);

/* The next of a sequence that `state` determines. */
uint64_t next_random(uint64_t *state);

#endif

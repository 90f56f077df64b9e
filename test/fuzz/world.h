/*
 * What weft would ask the system, and get another answer to each time. The linker sends those calls
 * here, so that an input does the same whenever it is run, and a timeout costs no time.
 */
#ifndef TEST_FUZZ_WORLD_H
#define TEST_FUZZ_WORLD_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Moves the process into a network namespace with only loopback. No input can then make weft dial
 * another program, and fixed ports and socket names clash with nobody's. False where that is
 * denied.
 */
bool world_isolate(void);

void world_reset(void);
/* The clock stands still otherwise, unless weft sleeps. */
void world_pass_time(uint64_t nanoseconds);
/* Has world_pass_time() call `run` once, in place of any earlier alarm. */
void world_set_alarm(uint64_t delay, void (*run)(void *arg), void *arg);

/* The next of a sequence that `state` determines. */
uint64_t next_random(uint64_t *state);

#endif

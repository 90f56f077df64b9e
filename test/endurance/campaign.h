/* How much the cases do, and what their processes share. TEST_SOAK_SECONDS times the soak. */
#ifndef TEST_ENDURANCE_CAMPAIGN_H
#define TEST_ENDURANCE_CAMPAIGN_H

#include "test/harness/harness.h"

/* The quick form does a third as much under a sanitizer. A trimmed machine does a tenth. */
size_t repeats(size_t quick, size_t in_long_form);

/* The same in every process that gives the same numbers. */
uint64_t seed_for(uint64_t series, uint64_t round);

int64_t soak_ms(void);

/* Says how much a case has done, in the long form. */
PRINTF_LIKE(1) void report_totals(const char *format, ...);

/* Called by every rank. Zeroed memory that they share with each other and their children. */
void *open_board(size_t size);

/*
 * Runs `body` in a child, which then exits normally, so that LeakSanitizer looks at it. The caller
 * has never opened an engine, so the child starts as a new program would, DPDK included.
 */
pid_t spawn(void (*body)(void *arg), void *arg);

/* Holds if the child exits with 0. Its own waits and the watchdog bound this one. */
bool ends_well(pid_t child);

/* Called by every rank. Keeps the long form's ports in TIME_WAIT out of other programs' way. */
void leave_the_hosts_ports_alone(void);

#endif

/*
 * The network of a run over dpdk: memif, with no hugepages and no privileges. Two ranks are joined
 * directly, and more by test/rig/memif_switch. Rank N is 192.0.2.(N + 1).
 */
#ifndef TEST_HARNESS_MEMIF_H
#define TEST_HARNESS_MEMIF_H

#include <sys/types.h>

/* In the runner. One that is root goes on as nobody, unless TEST_KEEPS_USER is set. */
void memif_prepare(void);

/* In the runner, once the case's ranks have been started as that process group. */
void memif_start_switch(int ranks, pid_t process_group);

/* In a rank. Sets the variables that give its engines their port. */
void memif_plug_in(void);

/* The value of dpdk.eal among those, with `more` after the device's arguments. */
const char *memif_eal_options(const char *more);

#endif

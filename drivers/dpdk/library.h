/* Loads the module, and starts or joins EAL. One thread at a time. */
#ifndef DRIVERS_DPDK_LIBRARY_H
#define DRIVERS_DPDK_LIBRARY_H

#include "drivers/dpdk/nic.h"

/* Filled for good by the first dpdk_find_nic() that gets that far. */
extern struct nic_ops ethdev;

/* Returns 0 or a negative errno. Once EAL has failed to start, every call fails that way. */
int dpdk_find_nic(const struct settings *settings, struct nic **nic, struct nic_facts *facts);

#endif

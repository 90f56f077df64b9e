/* Reliable links over UDP, on an Ethernet port that DPDK drives. */
#ifndef DRIVERS_DPDK_DPDK_H
#define DRIVERS_DPDK_DPDK_H

#include "engine/driver.h"

extern const struct driver dpdk_driver;

#endif

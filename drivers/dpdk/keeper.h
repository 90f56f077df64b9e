/*
 * Looks after the ports that are in use, on EAL's interrupt thread: their links, their gateways,
 * and the queues that no lane is polling. Calls come from one thread at a time, but for the last
 * two.
 *
 * A fragile port is safe to use only while that thread is known to be doing nothing else. So the
 * keeper does its waiting there too, and bars the port's queues whenever it lets the thread go.
 */
#ifndef DRIVERS_DPDK_KEEPER_H
#define DRIVERS_DPDK_KEEPER_H

#include "drivers/dpdk/port.h"

/* Runs `job` where it is safe for that port, and returns its result and failure text. */
int dpdk_keeper_call(struct dpdk_port *port, int (*job)(struct dpdk_port *port));

int dpdk_keeper_start(struct dpdk_port *port);
/* No lane uses the port any more. */
void dpdk_keeper_stop(struct dpdk_port *port);

/* Between these two, the keeper looks at the port often. */
void dpdk_keeper_begin_handshake(struct dpdk_port *port);
void dpdk_keeper_end_handshake(struct dpdk_port *port);

#endif

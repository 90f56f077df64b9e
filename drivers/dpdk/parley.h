/* The driver's part of the handshake, as in struct device_ops. docs/wire.md has its messages. */
#ifndef DRIVERS_DPDK_PARLEY_H
#define DRIVERS_DPDK_PARLEY_H

#include "engine/driver_device.h"

void dpdk_offer(struct fabric *fabric, const struct site *site, struct driver_blob *offer);
int dpdk_parley_begin(struct fabric *fabric, const struct site *site, bool is_caller,
		      struct parley **begun);
int dpdk_parley_step(struct parley *base, const struct driver_blob *heard,
		     struct driver_blob *said);
void dpdk_parley_end(struct parley *base);

#endif

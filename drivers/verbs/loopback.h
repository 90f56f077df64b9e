/*
 * A device's queue pair to itself, for what this host's CPU must not or cannot do to memory. The
 * round trip is one to the device, so it is waited for on the spot.
 *
 * Any thread may call these, and they take turns at a device. They return 0, or -EIO explained with
 * fail(). Either way the device has then stopped working on the request.
 */
#ifndef DRIVERS_VERBS_LOOPBACK_H
#define DRIVERS_VERBS_LOOPBACK_H

#include "drivers/verbs/fabric.h"

/* Between any host memory, and registered memory that `address` and the local `key` name. */
struct verbs_copy {
	uint64_t address;
	uint32_t key;
	char *host;
	uint64_t length;
	bool to_host;
};

int verbs_loopback_copy(struct verbs_device *device, const struct verbs_copy *copy);
/* Has the device read one byte, and drop it. */
int verbs_loopback_touch(struct verbs_device *device, uint64_t address, uint32_t key);
/* `request` has what is particular to the atomic. `*value` gets the word's earlier one. */
int verbs_loopback_apply(struct verbs_device *device, struct ibv_send_wr request, uint64_t *value);

/* Nothing else may be using it. */
void verbs_loopback_close(struct verbs_device *device);

#endif

/* The key to a region or grant, and the bytes that it is exported as; see docs/wire.md. */
#ifndef ENGINE_MEMORY_KEY_H
#define ENGINE_MEMORY_KEY_H

#include "engine/base/token.h"
#include "engine/driver_rdma.h"

enum {
	KEY_BYTES_MAX = 512
};

struct key {
	struct token incarnation; /* of the engine that made it */
	uint64_t id;
	uint64_t seal; /* only that engine can compute it from the id */
	bool is_paced; /* the memory is staged, so puts keep to STAGING_WINDOW */

	/* For the region's devices. With no `rights` they cannot serve it, and the rest means
	 * nothing. */
	uint64_t length;
	uint8_t rights;
	struct device_keys devices;
};

/* Fills all of `bytes`, and returns how many matter. */
int key_encode(const struct key *key, unsigned char bytes[KEY_BYTES_MAX]);

/* Returns false if the bytes are damaged, or of a format that this release cannot use. */
bool key_decode(struct key *key, const unsigned char bytes[KEY_BYTES_MAX]);

#endif

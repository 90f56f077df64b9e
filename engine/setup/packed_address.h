/* An address in few bytes, for handles of a fixed size. docs/wire.md has the layout. */
#ifndef ENGINE_SETUP_PACKED_ADDRESS_H
#define ENGINE_SETUP_PACKED_ADDRESS_H

#include "engine/setup/address.h"

/* Returns how many bytes it used. It writes nothing if it fails, with -ERANGE or -EINVAL. */
int address_pack(const struct address *address, uint8_t *packed, size_t size);
/* The bytes may be anything. Returns 0 or -EINVAL. */
int address_unpack(struct address *address, const uint8_t *packed, size_t size);

#endif

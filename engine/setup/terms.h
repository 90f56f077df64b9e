/* What the two sides of a handshake both write and read: their terms, and their drivers. */
#ifndef ENGINE_SETUP_TERMS_H
#define ENGINE_SETUP_TERMS_H

#include "engine/protocol/conn.h"
#include "engine/setup/letter.h"
#include "engine/setup/steering.h"

void terms_write(struct letter *letter, const struct setup *setup, const struct steering *steering);
/* Sets all but the addresses. Returns false if the peer's are out of range. */
bool terms_read(struct terms *terms, const struct letter *letter, const struct setup *setup,
		const struct steering *steering);
void terms_set_addresses(struct terms *terms, int fd, const union net_address *peer);

/* `blob` is optional in both. */
void terms_add_driver(struct letter *letter, const struct driver *driver,
		      const struct driver_blob *blob);
bool terms_find_driver(const struct letter *letter, const struct driver *driver,
		       struct driver_blob *blob);

/* The driver whose links are sockets, if this engine may use it. */
const struct driver *terms_socket_driver(const struct setup *setup);

/* Letters are small, and each is waited for. */
void socket_send_at_once(int fd);

#endif

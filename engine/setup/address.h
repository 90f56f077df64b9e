/*
 * Where a listener is. People write "host:port". The engine writes
 * "weft1://host,host:port/t=TOKEN/i=INCARNATION", and skips parts after a slash that it does not
 * know.
 */
#ifndef ENGINE_SETUP_ADDRESS_H
#define ENGINE_SETUP_ADDRESS_H

#include "engine/base/net.h"
#include "engine/base/token.h"

enum {
	ADDRESS_TEXT_MAX = 1024
};

struct address {
	unsigned int host_count;
	char hosts[NET_ADDRESSES_MAX][HOST_NAME_BYTES]; /* without brackets */
	uint16_t port;
	struct token token;
	struct token incarnation; /* of the engine that wrote it; unset in a plain address */
};

int address_parse(struct address *address, const char *text);
/* Leaves out hosts that would take it past ADDRESS_TEXT_MAX. */
void address_format(const struct address *address, char text[ADDRESS_TEXT_MAX]);

/* The first host and the port, and no secret: for messages. */
enum {
	ADDRESS_NAME_MAX = HOST_NAME_BYTES + 16
};
const char *address_name(const struct address *address, char name[ADDRESS_NAME_MAX]);

#endif

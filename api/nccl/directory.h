/*
 * Neuron's keys have 64 bits, and weft's many more. So the first use of a key asks the peer what it
 * stands for, and the peer's lane answers whatever its application is doing.
 */
#ifndef API_NCCL_DIRECTORY_H
#define API_NCCL_DIRECTORY_H

#include "api/nccl/memory.h"

struct directory;

/* Also starts answering the peer's questions, until the connection ends. */
enum nccl_result directory_open(struct weft_conn *conn, struct directory **opened);
/* Accepts NULL. The connection has been closed. */
void directory_free(struct directory *directory);

enum lookup {
	LOOKUP_FOUND, /* `*entry` lasts until the next call */
	LOOKUP_UNKNOWN,
	LOOKUP_PENDING,
};

/* For the comm's posting thread. Returns an enum lookup, or weft's error. */
int directory_look_up(struct directory *directory, uint64_t key, const struct key_entry **entry);

#endif

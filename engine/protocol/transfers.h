/*
 * The announced messages of one direction of a connection, by id. An id is a serial number above an
 * index that the sender picks, so both sides find it without hashing and a late frame finds
 * nothing.
 */
#ifndef ENGINE_PROTOCOL_TRANSFERS_H
#define ENGINE_PROTOCOL_TRANSFERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct transfer {
	uint64_t id; /* 0 while free */
	struct request *request;
	union {
		struct message *message; /* on the receiver, until a request takes it */
		uint32_t next_free;	 /* on the sender: an index plus 1 */
	};
};

/* All zeroes is an empty table. Adding moves the entries. */
struct transfers {
	struct transfer *entries;
	uint32_t capacity;
	uint32_t used; /* no index from here up has been taken */
	uint32_t count;
	uint32_t first_free;
	uint32_t serial;
};

static inline struct transfer *transfers_find(struct transfers *table, uint64_t id)
{
	uint32_t index = (uint32_t)id;

	return id && index < table->used && table->entries[index].id == id ? &table->entries[index]
									   : NULL;
}

/* NULL if the transfer has ended or, on the receiver, has not been matched yet. */
static inline struct request *transfers_request(struct transfers *table, uint64_t id)
{
	struct transfer *transfer = transfers_find(table, id);

	return transfer ? transfer->request : NULL;
}

/* The sender's side. `count` is below TRANSFERS_MAX. Returns a new id, or 0 without memory. */
uint64_t transfers_open(struct transfers *table, struct request *request);
void transfers_close(struct transfers *table, struct transfer *transfer);

/* The receiver's side. Returns 0, -ENOMEM, or -EPROTO for an id that the peer may not use. */
int transfers_learn(struct transfers *table, uint64_t id, struct transfer **transfer);
void transfers_forget(struct transfers *table, struct transfer *transfer);

void transfers_free(struct transfers *table);
/* Gives back the memory of a table that is large and empty. */
void transfers_trim(struct transfers *table);

#endif

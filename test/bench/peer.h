/* What workloads.c needs from a messaging library. One peer_*.c file supplies it per library. */
#ifndef PEER_H
#define PEER_H

enum {
	PEER_SLOTS = 4096
};

/* Joins two pinned processes and returns this one's rank, 0 or 1. Exits on failure. */
int peer_open(void);
void peer_close(void);

/* Start a tagged transfer with the other rank and keep its request in `slot`. */
void peer_send(int slot, const void *buf, int bytes, int tag);
void peer_recv(int slot, void *buf, int bytes, int tag);

/* Completes slots 0 to count - 1. */
void peer_wait(int count);

#endif

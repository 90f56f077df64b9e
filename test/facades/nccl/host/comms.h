/* Initialising and connecting as NCCL does. Waits give up after PATIENCE_MS. */
#ifndef TEST_FACADES_NCCL_HOST_COMMS_H
#define TEST_FACADES_NCCL_HOST_COMMS_H

#include "test/facades/nccl/host/calls.h"

/* The ranks of a case with one connection. */
enum {
	RECEIVER = 0,
	SENDER = 1,
};

/* Initialises on a thread that then ends, as NCCL's may. The device is 0. */
struct net open_net(void);
struct net open_marked_net(int traffic_class);
void close_net(const struct net *net);

/* Finalises the contexts that a case has left open. */
void close_remaining_nets(void);

/* Listens, and publishes the handle under `name`. */
void *listen_under(const struct net *net, const char *name);

/* A writable copy of a published handle, between guard bytes. */
uint8_t *copy_handle(const char *name);
void free_handle(uint8_t *handle);

/* These repeat the call until it gives a comm or an error. */
int try_connect(const struct net *net, uint8_t *handle, void **comm);
int try_accept(void *listener, void **comm);

void *connect_under(const struct net *net, const char *name);

/* Accepts, and closes the listener at once. */
void *accept_and_close(void *listener);

/* Called by RECEIVER and SENDER. Through v2 to v4 the comms may not be connected yet. */
void *pair_up(const struct net *net);

/* Closes this rank's end of such a pair, and then `net` if it is given. */
void part(void *comm, const struct net *net);

struct loop {
	void *sending, *receiving;
};

/* Connects to itself from one thread. */
struct loop open_loop(const struct net *net);
void close_loop(struct loop loop);

#endif

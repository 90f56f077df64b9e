/*
 * The NCCL plugin as the peer, called as NCCL calls it, over one connection each way. It is found
 * on the library path. Forks its second rank.
 */
#include "api/nccl/nvidia.h"
#include "pair.h"
#include "peer.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	LEVEL_WARN = 2
};

/* A connection, with the buffer that is registered on it. */
struct direction {
	void *comm, *mhandle;
	uintptr_t base, bytes;
};

static const struct nccl_net_v12 *net;
static void *context, *requests[PEER_SLOTS];
static struct direction sending, receiving;

static void check(enum nccl_result result, const char *what)
{
	require(result == NCCL_SUCCESS, what);
}

__attribute__((format(printf, 5, 6))) static void
print_warnings(int level, unsigned long flags, const char *file, int line, const char *format, ...)
{
	va_list arguments;

	if (level != LEVEL_WARN)
		return;
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
}

static void load_plugin(void)
{
	void *library = dlopen("libnccl-net-weft.so", RTLD_NOW | RTLD_LOCAL);

	net = library ? dlsym(library, "ncclNetPlugin_v12") : NULL;
	if (!net) {
		fprintf(stderr, "peer_nccl: %s\n", dlerror());
		exit(1);
	}
}

int peer_open(void)
{
	const int rank = pair_fork("WEFT_VERBS_DEVICES");
	uint64_t mine[NCCL_HANDLE_BYTES / 8], theirs[NCCL_HANDLE_BYTES / 8];
	struct nccl_config config = { .traffic_class = NCCL_UNSET };
	void *listener;

	load_plugin();
	check(net->init(&context, 1, &config, print_warnings, NULL), "init");
	check(net->listen(context, 0, mine, &listener), "listen");
	pair_swap(mine, sizeof(mine), theirs, sizeof(theirs));
	while (!sending.comm || !receiving.comm) {
		if (!sending.comm)
			check(net->connect(context, 0, theirs, &sending.comm, NULL), "connect");
		if (!receiving.comm)
			check(net->accept(listener, &receiving.comm, NULL), "accept");
	}
	check(net->close_listen(listener), "closeListen");
	return rank;
}

static void register_on(struct direction *direction, void *base, int bytes)
{
	direction->base = (uintptr_t)base;
	direction->bytes = bytes;
	check(net->reg_mr(direction->comm, base, bytes, NCCL_POINTER_HOST, &direction->mhandle),
	      "regMr");
}

void peer_register(void *source, void *target, int bytes)
{
	register_on(&sending, source, bytes);
	register_on(&receiving, target, bytes);
}

void peer_close(void)
{
	check(net->dereg_mr(sending.comm, sending.mhandle), "deregMr");
	check(net->dereg_mr(receiving.comm, receiving.mhandle), "deregMr");
	check(net->close_send(sending.comm), "closeSend");
	check(net->close_recv(receiving.comm), "closeRecv");
	check(net->finalize(context), "finalize");
	pair_join();
}

/* The messages that frame a batch lie outside the registered buffers. */
static void *mhandle_for(const struct direction *direction, const void *buf)
{
	return (uintptr_t)buf - direction->base < direction->bytes ? direction->mhandle : NULL;
}

void peer_send(int slot, const void *buf, int bytes, int tag)
{
	void *mhandle = mhandle_for(&sending, buf), **request = &requests[slot];

	while (!*request)
		check(net->isend(sending.comm, (void *)buf, bytes, tag, mhandle, NULL, request),
		      "isend");
}

void peer_recv(int slot, void *buf, int bytes, int tag)
{
	void *mhandle = mhandle_for(&receiving, buf), **request = &requests[slot];
	size_t size = bytes;

	while (!*request)
		check(net->irecv(receiving.comm, 1, &buf, &size, &tag, &mhandle, NULL, request),
		      "irecv");
}

/* Like NCCL's progress thread, it spins on the oldest request alone. */
void peer_wait(int count)
{
	for (int i = 0; i < count; i++) {
		for (int done = 0, size; !done;)
			check(net->test(requests[i], &done, &size), "test");
		requests[i] = NULL;
	}
}

bool peer_device_work(struct device_work *work)
{
	return false;
}

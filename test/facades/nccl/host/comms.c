#include "test/facades/nccl/host/comms.h"

#include <pthread.h>

/* Relaxed, so that keeping this list never orders threads and hides a race. */
static void *_Atomic open_contexts[8];

static void replace_context(void *old, void *new)
{
	for (size_t i = 0; i < COUNT_OF(open_contexts); i++) {
		void *expected = old;

		if (atomic_compare_exchange_strong_explicit(&open_contexts[i], &expected, new,
							    memory_order_relaxed,
							    memory_order_relaxed))
			return;
	}
	fail_at(__FILE__, __LINE__, "too many contexts, or an unknown one");
}

static void *initialise(void *net)
{
	int devices;

	CHECK_OK(net_init(net));
	CHECK_OK(net_devices(&devices));
	CHECK(devices > 0);
	return NULL;
}

struct net open_marked_net(int traffic_class)
{
	struct net net = { .traffic_class = traffic_class };
	pthread_t thread;

	CHECK_OK(pthread_create(&thread, NULL, initialise, &net));
	CHECK_OK(pthread_join(thread, NULL));
	replace_context(NULL, net.context);
	return net;
}

struct net open_net(void)
{
	return open_marked_net(NO_TRAFFIC_CLASS);
}

void close_net(const struct net *net)
{
	replace_context(net->context, NULL);
	CHECK_OK(net_finalize(net));
}

void close_remaining_nets(void)
{
	for (size_t i = 0; i < COUNT_OF(open_contexts); i++) {
		if (open_contexts[i])
			close_net(&(struct net){ .context = open_contexts[i] });
	}
}

static void *listen_into(const struct net *net, uint8_t *handle)
{
	const uint64_t blank = BLANK_WORD;
	void *listener;

	CHECK_OK(net_listen(net, handle, &listener));
	CHECK(listener != NULL);
	/* A shorter run of blank bytes could be part of a random token. */
	CHECK(!memmem(handle, table->handle_bytes, &blank, 5));
	return listener;
}

void *listen_under(const struct net *net, const char *name)
{
	uint8_t *handle = buffer_new(table->handle_bytes);
	void *listener = listen_into(net, handle);

	publish_bytes(name, handle, table->handle_bytes);
	free_handle(handle);
	return listener;
}

uint8_t *copy_handle(const char *name)
{
	return memcpy(buffer_new(table->handle_bytes), look_up(name), table->handle_bytes);
}

void free_handle(uint8_t *handle)
{
	buffer_free(handle, table->handle_bytes);
}

int try_connect(const struct net *net, uint8_t *handle, void **comm)
{
	int result;

	AWAIT((result = net_connect(net, handle, comm)) != SUCCESS || *comm);
	return result;
}

int try_accept(void *listener, void **comm)
{
	int result;

	AWAIT((result = net_accept(listener, comm)) != SUCCESS || *comm);
	return result;
}

void *connect_under(const struct net *net, const char *name)
{
	uint8_t *handle = copy_handle(name);
	void *comm;

	CHECK_OK(try_connect(net, handle, &comm));
	free_handle(handle);
	return comm;
}

void *accept_and_close(void *listener)
{
	void *comm;

	CHECK_OK(try_accept(listener, &comm));
	CHECK_OK(net_close(CLOSE_LISTEN, listener));
	return comm;
}

void *pair_up(const struct net *net)
{
	static int pairs;
	const char *name = text("pair %d", pairs++);

	if (my_rank == RECEIVER)
		return accept_and_close(listen_under(net, name));
	return connect_under(net, name);
}

void part(void *comm, const struct net *net)
{
	CHECK_OK(net_close(my_rank == RECEIVER ? CLOSE_RECV : CLOSE_SEND, comm));
	if (net)
		close_net(net);
}

struct loop open_loop(const struct net *net)
{
	uint8_t *handle = buffer_new(table->handle_bytes);
	void *listener = listen_into(net, handle);
	struct loop loop;

	CHECK_OK(try_connect(net, handle, &loop.sending));
	free_handle(handle);
	loop.receiving = accept_and_close(listener);
	return loop;
}

void close_loop(struct loop loop)
{
	CHECK_OK(net_close(CLOSE_SEND, loop.sending));
	CHECK_OK(net_close(CLOSE_RECV, loop.receiving));
}

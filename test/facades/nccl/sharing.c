/*
 * Ranks that share a comm each set up a connection for it. On each side NCCL keeps the first that
 * finishes, and abandons the others.
 */
#include "test/facades/nccl/host/net_case.h"

enum {
	RIVALS = 3,
	WINNER = 1,
};

static void *dial_all_and_keep_one(const struct net *net)
{
	uint8_t *handles[RIVALS];
	void *comm;

	for (int i = 0; i < RIVALS; i++) {
		handles[i] = copy_handle(text("rival %d", i));
		CHECK_OK(net_connect(net, handles[i], &comm));
		CHECK(comm == NULL);
	}
	await_announcement("accepting");
	CHECK_OK(try_connect(net, handles[WINNER], &comm));
	for (int i = 0; i < RIVALS; i++)
		free_handle(handles[i]);
	return comm;
}

static void *listen_on_all_and_keep_one(const struct net *net)
{
	void *listeners[RIVALS], *comm = NULL;
	int64_t start;
	int kept = -1;

	for (int i = 0; i < RIVALS; i++)
		listeners[i] = listen_under(net, text("rival %d", i));
	AWAIT(count_informed_of("connected to") == RIVALS);
	announce("accepting");
	for (start = now_ms(); !comm; idle()) {
		CHECK(now_ms() - start < PATIENCE_MS);
		kept = (kept + 1) % RIVALS;
		CHECK_OK(net_accept(listeners[kept], &comm));
	}
	CHECK_EQ(kept, WINNER);
	for (int i = 0; i < RIVALS; i++)
		CHECK_OK(net_close(CLOSE_LISTEN, listeners[i]));
	return comm;
}

NET_CASE(both_sides_keep_the_same_of_rival_connections, V5 | V10 | V12, .ranks = 2)
{
	struct net net;
	void *anchor, *comm;
	int descriptors;

	set_variables("WEFT_ENGINE_LOG=info");
	net = open_net();
	anchor = listen_under(&net, text("anchor %d", my_rank)); /* keeps the engine as it is */
	descriptors = count_descriptors();
	comm = my_rank == SENDER ? dial_all_and_keep_one(&net) : listen_on_all_and_keep_one(&net);
	CHECK(carries(comm, LARGE));
	CHECK(carries(comm, SMALL));
	/* The losers have hung up. */
	AWAIT(count_descriptors() <= descriptors + 1);
	barrier();
	CHECK_EQ(count_warnings(), 0);
	CHECK_OK(net_close(CLOSE_LISTEN, anchor));
	part(comm, &net);
	AWAIT(is_back_at_baseline());
}

NET_CASE(a_sender_that_dies_before_it_has_its_comm_fails_accept, V5 | V12, .ranks = 2)
{
	void *listener, *comm;
	struct net net;

	set_variables("WEFT_ENGINE_LOG=info");
	net = open_net();
	if (my_rank == SENDER) {
		CHECK_OK(net_connect(&net, copy_handle("handle"), &comm));
		await_death();
	}
	listener = listen_under(&net, "handle");
	AWAIT(has_informed_of("connected to"));
	kill_rank(SENDER);
	CHECK_EQ(try_accept(listener, &comm), remote_error());
	CHECK(has_warned_of("127.0.0.1"));
	CHECK_OK(net_close(CLOSE_LISTEN, listener));
	close_net(&net);
}

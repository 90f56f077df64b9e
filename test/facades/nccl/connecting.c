/* The ways in which NCCL and other callers set up connections. */
#include "test/facades/nccl/host/net_case.h"

enum {
	MANY = 12
};

NET_CASE(one_thread_connects_to_itself, EVERY_TABLE, .ranks = 1)
{
	struct net net = open_net();

	/* Three, for each form of the device handle. */
	for (int i = 0; i < 3; i++)
		CHECK(reaches_itself(&net));
	close_net(&net);
	CHECK_EQ(count_warnings(), 0);
}

NET_CASE(a_listener_closes_at_once_after_accept_and_the_sender_comes_late, EVERY_TABLE, .ranks = 2)
{
	struct net net = open_net();
	void *comm;

	if (my_rank == SENDER) {
		await_announcement("listening");
		idle_for(QUIET_MS);
		comm = connect_under(&net, "listening");
	} else {
		comm = accept_and_close(listen_under(&net, "listening"));
	}
	CHECK(carries(comm, SMALL));
	CHECK(carries(comm, LARGE));
	part(comm, &net);
}

NET_CASE(connect_finishes_without_a_call_at_the_receiver, EACH_ERA, .ranks = 2)
{
	struct net net = open_net();
	void *comm;

	if (my_rank == SENDER) {
		comm = connect_under(&net, "handle");
		announce("connected");
	} else {
		void *listener = listen_under(&net, "handle");

		await_announcement("connected");
		comm = accept_and_close(listener);
		announce("accepted");
	}
	await_announcement("accepted");
	CHECK(carries(comm, LARGE));
	part(comm, &net);
}

NET_CASE(set_up_does_not_block_on_a_stopped_peer, V4 | V5 | V12, .ranks = 2)
{
	struct net net;
	uint8_t *handle;
	void *comm;

	set_variables(ENDLESS_TIMEOUT);
	net = open_net();
	if (my_rank == RECEIVER) {
		comm = accept_and_close(listen_under(&net, "handle"));
	} else {
		handle = copy_handle("handle");
		stop_rank(RECEIVER);
		CHECK_OK(net_connect(&net, handle, &comm));
		CHECK_EQ(comm == NULL, table_is(TAGGED));
		resume_rank(RECEIVER);
		if (!comm)
			CHECK_OK(try_connect(&net, handle, &comm));
		free_handle(handle);
	}
	CHECK(carries(comm, SMALL));
	part(comm, &net);
}

NET_CASE(an_early_receive_gets_no_request_until_the_peer_connects, V2 | V3 | V4 | NEURON_V4,
	 .ranks = 1)
{
	struct net net = open_net();
	struct loop loop = { .receiving = accept_and_close(listen_under(&net, "handle")) };
	struct slot slot = register_slot(loop.receiving, buffer_new(SMALL), SMALL, 0);
	void *request;

	CHECK_OK(net_irecv(loop.receiving, &slot, 1, false, &request));
	CHECK(request == NULL);
	loop.sending = connect_under(&net, "handle");
	CHECK(loop_works(loop));
	CHECK_OK(net_dereg_mr(loop.receiving, slot.mhandle));
	buffer_free(slot.bytes, SMALL);
	close_loop(loop);
}

NET_CASE(unaccepted_listeners_close_and_disturb_no_other, EACH_ERA, .ranks = 1)
{
	struct net net = open_net();
	void *listeners[MANY];
	struct loop loop;

	for (int i = 0; i < MANY; i++)
		listeners[i] = listen_under(&net, text("%d", i));
	loop.sending = connect_under(&net, "5");
	for (int i = 0; i < MANY; i++) {
		if (i != 5)
			CHECK_OK(net_close(CLOSE_LISTEN, listeners[i]));
	}
	loop.receiving = accept_and_close(listeners[5]);
	CHECK(loop_works(loop));
	close_loop(loop);
	close_net(&net);
	AWAIT(is_back_at_baseline());
}

static bool connect_all(const struct net *net, uint8_t **handles, void **comms)
{
	bool is_over = true;

	for (int i = 0; i < MANY; i++) {
		if (!comms[i])
			CHECK_OK(net_connect(net, handles[i], &comms[i]));
		is_over &= comms[i] != NULL;
	}
	return is_over;
}

static void dial_many(const struct net *net)
{
	uint8_t *handles[MANY];
	void *comms[MANY] = { NULL };

	for (int i = 0; i < MANY; i++)
		handles[i] = copy_handle("handle");
	AWAIT(connect_all(net, handles, comms));
	for (int i = 0; i < MANY; i++) {
		size_t size = (my_rank - 1) * MANY + i;
		struct posting send = start_send(comms[i], size, 0, size);

		CHECK(ends_sent(&send));
		CHECK_OK(net_close(CLOSE_SEND, comms[i]));
		free_handle(handles[i]);
	}
}

/* A message's size tells which connection it came on. */
static void accept_many(const struct net *net)
{
	void *listener = listen_under(net, "handle"), *comms[2 * MANY];
	bool seen[COUNT_OF(comms)] = { false };

	for (size_t i = 0; i < COUNT_OF(comms); i++)
		CHECK_OK(try_accept(listener, &comms[i]));
	CHECK_OK(net_close(CLOSE_LISTEN, listener));
	for (size_t i = 0; i < COUNT_OF(comms); i++) {
		struct posting receive = start_receive(comms[i], COUNT_OF(comms) - 1, 0);
		int size;

		CHECK_OK(await_request(receive.request, receive.sizes, 1));
		size = receive.sizes[0];
		CHECK(slot_holds(&receive, 0, size, size) && !seen[size]);
		seen[size] = true;
		discard(&receive);
		CHECK_OK(net_close(CLOSE_RECV, comms[i]));
	}
}

NET_CASE(one_listener_accepts_many_copies_of_its_handle, EACH_ERA | NEURON_V6, .ranks = 3)
{
	struct net net = open_net();

	if (my_rank == RECEIVER)
		accept_many(&net);
	else
		dial_many(&net);
	close_net(&net);
}

NET_CASE(the_log_names_the_device_and_the_driver, V4 | V12, .ranks = 2)
{
	struct net net = open_net();
	void *comm = pair_up_fully(&net);

	CHECK(carries(comm, SMALL));
	CHECK(has_informed_of("NET/weft: version"));
	CHECK(has_informed_of("device 0 is lo"));
	CHECK(has_informed_of(text(
		"%s on lo over %s, between 127.0.0.1:", my_rank == SENDER ? "sending" : "receiving",
		driver_under_test())));
	CHECK_EQ(count_warnings(), 0);
	part(comm, &net);
}

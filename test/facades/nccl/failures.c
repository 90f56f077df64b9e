/* Peers that die, stop, close or never come. */
#include "test/facades/nccl/host/net_case.h"

#define PEER "127.0.0.1"

static struct posting start_transfer(void *comm, size_t size)
{
	return my_rank == SENDER ? start_send(comm, size, 0, 0) : start_receive(comm, size, 0);
}

static int transfer_result(void *comm, size_t size)
{
	struct posting posting = start_transfer(comm, size);

	return conclude(&posting);
}

/* `end` makes the peer go, with one request in flight. */
static void check_loss(const struct net *net, void *comm, void (*end)(int rank))
{
	struct posting posting = start_transfer(comm, LARGE);

	end(!my_rank);
	CHECK_EQ(conclude(&posting), remote_error());
	CHECK(has_warned_of(PEER));
	CHECK_EQ(transfer_result(comm, LARGE), remote_error());
	/* A short send is done once copied, and a peer's close comes just after its refusals. */
	AWAIT(transfer_result(comm, SMALL) == (int)remote_error());
	part(comm, net);
}

static void lose(int victim, void (*end)(int rank))
{
	struct net net = open_net();
	void *comm = pair_up_fully(&net);

	if (my_rank == victim)
		await_death();
	check_loss(&net, comm, end);
	AWAIT(is_back_at_baseline());
	if (!has_ended(victim))
		kill_rank(victim);
}

NET_CASE(a_killed_sender_is_reported_by_test, EVERY_TABLE, .ranks = 2)
{
	lose(SENDER, kill_rank);
}

NET_CASE(a_killed_receiver_is_reported_by_test, EACH_ERA | V6, .ranks = 2)
{
	lose(RECEIVER, kill_rank);
}

NET_CASE(a_stopped_sender_is_reported_after_the_timeout, V12, .ranks = 2)
{
	set_variables(BRIEF_TIMEOUT);
	lose(SENDER, stop_rank);
}

NET_CASE(a_stopped_receiver_is_reported_after_the_timeout, V4, .ranks = 2)
{
	set_variables(BRIEF_TIMEOUT);
	lose(RECEIVER, stop_rank);
}

static void ask_to_close(int rank)
{
	barrier();
}

NET_CASE(a_peer_that_closes_is_reported_by_test, EACH_ERA, .ranks = 2)
{
	struct net net;

	set_variables(ENDLESS_TIMEOUT);
	net = open_net();
	for (int closer = 0; closer < 2; closer++) {
		void *comm = pair_up_fully(&net);

		if (my_rank == closer) {
			barrier();
			part(comm, NULL);
		} else {
			check_loss(NULL, comm, ask_to_close);
		}
	}
	close_net(&net);
}

/* Through v2 to v4 connect has returned a comm before anything is known. */
static int dial_result(const struct net *net, const char *name)
{
	uint8_t *handle = copy_handle(name);
	struct posting send;
	void *comm;
	int result = try_connect(net, handle, &comm);

	free_handle(handle);
	if (table_is(TAGGED))
		return result;
	CHECK_OK(result);
	send = start_send(comm, SMALL, 0, 0);
	result = conclude(&send);
	CHECK_OK(net_close(CLOSE_SEND, comm));
	return result;
}

static void dial_the_dead(void)
{
	struct net net = open_net();

	if (my_rank == RECEIVER) {
		listen_under(&net, "handle");
		await_death();
	}
	await_announcement("handle");
	kill_rank(RECEIVER);
	CHECK_EQ(dial_result(&net, "handle"), remote_error());
	CHECK(has_warned_of(PEER));
	close_net(&net);
	AWAIT(is_back_at_baseline());
}

NET_CASE(a_listener_that_died_is_reported_to_its_dialler, EACH_ERA, .ranks = 2, .driver = "tcp")
{
	set_variables(BRIEF_TIMEOUT);
	dial_the_dead();
}

NET_CASE(nccls_retry_variables_bound_the_dialling, V12, .ranks = 2, .driver = "tcp")
{
	set_variables(ENDLESS_TIMEOUT " NCCL_SOCKET_RETRY_CNT=2 NCCL_SOCKET_RETRY_SLEEP_MSEC=10");
	dial_the_dead();
}

NET_CASE(a_listener_that_closed_is_reported_to_its_dialler, EACH_ERA, .ranks = 1)
{
	struct net net;
	struct loop loop;

	set_variables(BRIEF_TIMEOUT);
	net = open_net();
	loop = open_loop(&net);
	CHECK_OK(net_close(CLOSE_LISTEN, listen_under(&net, "handle")));
	CHECK_EQ(dial_result(&net, "handle"), remote_error());
	CHECK(has_warned_of(PEER));
	CHECK(loop_works(loop));
	close_loop(loop);
}

NET_CASE(accept_gives_up_when_nobody_connects, EACH_ERA, .ranks = 1, .driver = "tcp")
{
	const int timeout_ms = 200;
	struct slot nothing = { 0 };
	void *listener, *comm, *request;
	struct net net;
	int64_t start;
	int result;

	set_variables(text("WEFT_NCCL_ACCEPT_TIMEOUT=%dms", timeout_ms));
	net = open_net();
	listener = listen_under(&net, "handle");
	/* The time counts from the first accept. */
	idle_for(timeout_ms);
	start = now_ms();
	result = try_accept(listener, &comm);
	CHECK_OK(net_close(CLOSE_LISTEN, listener));
	if (!table_is(TAGGED)) {
		CHECK_OK(result);
		AWAIT((result = net_irecv(comm, &nothing, 1, false, &request)) != SUCCESS ||
		      request);
		CHECK_OK(net_close(CLOSE_RECV, comm));
	}
	CHECK_EQ(result, remote_error());
	CHECK(now_ms() - start >= timeout_ms - 10);
	CHECK(count_warnings() > 0);
	close_net(&net);
	AWAIT(is_back_at_baseline());
}

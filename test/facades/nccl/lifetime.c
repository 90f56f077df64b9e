/* The plugin as a guest in a process that unloads it, forks, and runs short of descriptors. */
#include "test/facades/nccl/host/net_case.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
	CONNECTIONS = 40
};

static void live_once(void)
{
	struct net net = open_net();

	CHECK(reaches_itself(&net));
	close_net(&net);
}

NET_CASE(unloading_leaves_nothing_and_the_plugin_starts_again, EACH_ERA | V2 | V11 | NEURON_V6,
	 .ranks = 1)
{
	/* The second life starts while the first may still be ending. */
	for (int life = 0; life < 3; life++) {
		live_once();
		unload_plugin();
		if (life > 0)
			AWAIT(is_back_at_baseline());
		load_plugin(table);
	}
}

NET_CASE(an_init_that_never_connects_leaves_nothing, V4 | V12, .ranks = 1)
{
	struct net net = open_net();

	close_net(&net);
	unload_plugin();
	AWAIT(is_back_at_baseline());
}

NET_CASE(a_table_without_finalize_serves_again_after_its_engine_ended, V4 | V10, .ranks = 1)
{
	struct net net = open_net();

	for (int round = 0; round < 2; round++) {
		CHECK(reaches_itself(&net));
		AWAIT(is_back_at_baseline());
		check_devices("lo");
	}
}

static void come_and_go(int index)
{
	for (int round = 0; round < 6; round++)
		live_once();
}

NET_CASE(communicators_come_and_go_on_several_threads, V10 | V12, .ranks = 1, .threaded = true)
{
	run_threads(3, come_and_go);
	CHECK_EQ(count_warnings(), 0);
	AWAIT(count_threads("weft") == 0);
}

NET_CASE(the_plugin_shares_the_programs_engine, V4 | V12, .ranks = 1)
{
	struct weft_engine *engine;
	struct loop loop;
	struct net net;

	CHECK_OK(weft_engine_open(NULL, &engine));
	net = open_net();
	loop = open_loop(&net);
	CHECK(loop_works(loop));
	AWAIT(count_threads("weft-poll") == 1);
	CHECK_OK(weft_engine_close(engine));
	CHECK(loop_works(loop));
	close_loop(loop);
	close_net(&net);
	AWAIT(is_back_at_baseline());
}

static void live_as_child(const struct posting *parents, bool initialises)
{
	CHECK(is_back_at_baseline());
	CHECK(await_request(parents->request, NULL, 0) != SUCCESS);
	if (initialises)
		live_once();
	exit(EXIT_SUCCESS);
}

NET_CASE(forking_under_traffic_harms_neither_parent_nor_child, V4 | V10 | V12, .ranks = 2,
	 .unsanitized = true)
{
	struct net net = open_net();
	void *comm = pair_up_fully(&net);

	for (int round = 0; round < 4; round++) {
		struct posting posting = my_rank == SENDER ? start_send(comm, 4 * MIB, 0, round)
							   : start_receive(comm, 4 * MIB, 0);
		pid_t child = fork_rank();

		if (child == 0)
			live_as_child(&posting, round % 2);
		CHECK(my_rank == SENDER ? ends_sent(&posting)
					: ends_received(&posting, 4 * MIB, round));
		CHECK(child_succeeded(child));
	}
	CHECK(carries(comm, LARGE));
	part(comm, &net);
}

NET_CASE(every_descriptor_closes_on_exec, V4 | V12, .ranks = 2)
{
	int fds[DESCRIPTORS_MAX], inherited = list_descriptors(fds), count;
	struct net net;
	void *comm;

	for (int i = 0; i < inherited; i++)
		CHECK_OK(fcntl(fds[i], F_SETFD, FD_CLOEXEC));
	net = open_net();
	comm = pair_up_fully(&net);
	listen_under(&net, text("idle %d", my_rank));
	count = list_descriptors(fds);
	CHECK(count > inherited);
	/* One that has closed since it was listed gives -1, and passes. */
	for (int i = 0; i < count; i++)
		CHECK(fcntl(fds[i], F_GETFD) & FD_CLOEXEC);
	barrier();
	part(comm, &net);
}

NET_CASE(a_connection_takes_one_descriptor, V12, .ranks = 2)
{
	const int spare_for_set_up = 6;
	struct net net = open_net();
	void *comms[CONNECTIONS] = { pair_up_fully(&net) };
	rlim_t limit =
		set_limit(RLIMIT_NOFILE, count_descriptors() + CONNECTIONS + spare_for_set_up);

	for (int i = 1; i < CONNECTIONS; i++)
		comms[i] = pair_up_fully(&net);
	for (int i = 0; i < CONNECTIONS; i++) {
		CHECK(carries(comms[i], LARGE));
		part(comms[i], NULL);
	}
	set_limit(RLIMIT_NOFILE, limit);
	close_net(&net);
}

NET_CASE(running_out_of_descriptors_names_the_limit_and_passes, V10 | V12, .ranks = 2)
{
	struct net net;
	void *first, *second;

	set_variables(BRIEF_TIMEOUT);
	net = open_net();
	first = pair_up_fully(&net);
	if (my_rank == RECEIVER) {
		second = accept_and_close(listen_under(&net, "handle"));
	} else {
		uint8_t *handle = copy_handle("handle");
		rlim_t limit = set_limit(RLIMIT_NOFILE, STDERR_FILENO + 1);

		CHECK(try_connect(&net, handle, &second) != SUCCESS);
		set_limit(RLIMIT_NOFILE, limit);
		CHECK(has_warned_of("ulimit -n"));
		free_handle(handle);
		second = connect_under(&net, "handle");
	}
	CHECK(carries(first, LARGE) && carries(second, LARGE));
	part(first, NULL);
	part(second, &net);
}

NET_CASE(the_plugin_serves_telemetry_while_it_is_open, V12, .ranks = 1)
{
	char folder[] = "/tmp/weft-runtime-XXXXXX", reply[16384] = "";
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int client = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	struct net net;

	CHECK(mkdtemp(folder) && setenv("RUNTIME_DIRECTORY", folder, 1) == 0);
	net = open_net();
	CHECK(reaches_itself(&net));
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/dpdk/weft-%d/dpdk_telemetry.v2",
		 folder, getpid());
	CHECK(connect(client, (struct sockaddr *)&address, sizeof(address)) == 0);
	CHECK(recv(client, reply, sizeof(reply), 0) > 0);
	CHECK(send(client, "/weft/threads", strlen("/weft/threads"), 0) > 0);
	CHECK(recv(client, reply, sizeof(reply) - 1, 0) > 0);
	CHECK_CONTAINS(reply, "\"busy_ns\"");
	close(client);
	close_net(&net);
	unload_plugin();
	AWAIT(rmdir(text("%s/dpdk", folder)) == 0);
	CHECK(rmdir(folder) == 0);
}

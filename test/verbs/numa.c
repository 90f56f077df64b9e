/* Threads and buffers sit beside their ports, in a guest with one CPU and one NIC on each node. */
#include "test/verbs/fabric.h"

enum {
	SHORT_MESSAGES = 50,
};

static void run_on(int first_cpu, int last_cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	for (int cpu = first_cpu; cpu <= last_cpu; cpu++)
		CPU_SET(cpu, &cpus);
	CHECK_OK(sched_setaffinity(0, sizeof(cpus), &cpus));
}

static long buffer_pages_on(int node)
{
	FILE *maps = fopen("/proc/self/numa_maps", "re");
	char line[1024], label[16];
	long pages = 0;

	CHECK(maps != NULL);
	snprintf(label, sizeof(label), " N%d=", node);
	while (fgets(line, sizeof(line), maps)) {
		const char *count = strstr(line, label);

		if (count && strstr(line, "weft-verbs"))
			pages += strtol(count + strlen(label), NULL, 10);
	}
	fclose(maps);
	return pages;
}

static void check_lane_is_on(struct weft_engine *engine, int lane, int node)
{
	cpu_set_t cpus = thread_cpus(text("weft-poll-%d", lane));

	CHECK_EQ(lane_info(engine, lane).numa_node, node);
	CHECK_EQ(CPU_COUNT(&cpus), 1);
	CHECK(CPU_ISSET(node, &cpus));
}

/* The caller is on the far node, where the kernel and weft would put things if left to it. */
static void follow_port(int node)
{
	struct weft_engine *engine;

	add_numa_devices();
	run_on(!node, !node);
	run_on(0, NODES - 1);
	/* The peer is not pinned, so that it takes no CPU from the choice. */
	engine = open_engine(my_rank == 0
				     ? text("verbs.devices=%s", device_on[node])
				     : text("verbs.devices=%s engine.cpus=none", device_on[!node]));
	run_on(!node, !node);
	exchange((struct traffic){ .conn = connect_pair(engine), .seed = node, .messages = 50 });
	if (my_rank != 0)
		return;
	CHECK_EQ(port_info(engine, 0).numa_node, node);
	check_lane_is_on(engine, 0, node);
	CHECK(buffer_pages_on(node) > 0);
	CHECK_EQ(buffer_pages_on(!node), 0);
}

CASE(a_progress_thread_and_its_buffers_follow_their_port_to_node_0, .ranks = 2)
{
	follow_port(0);
}

CASE(a_progress_thread_and_its_buffers_follow_their_port_to_node_1, .ranks = 2)
{
	follow_port(1);
}

static struct weft_conn *connect_on_lane(struct weft_engine *engine, int lane, int number)
{
	struct weft_listen_options listening = WEFT_LISTEN_OPTIONS_INIT;
	struct weft_connect_options dialling = WEFT_CONNECT_OPTIONS_INIT;
	const char *name = text("listener %d", number);
	struct weft_conn *conn;

	listening.lane = dialling.lane = WEFT_ON_LANE(lane);
	conn = my_rank == 0 ? accept_one(listen_as(name, engine, NULL, &listening))
			    : connect_to(engine, look_up(name), &dialling);
	CHECK_EQ(conn_info(conn).lane, lane);
	AWAIT(conn_info(conn).links == NODES);
	barrier();
	return conn;
}

static void check_short_messages_leave_from(struct weft_engine *engine, struct weft_conn *conn,
					    int node)
{
	int near = port_info(engine, 0).numa_node == node ? 0 : 1;
	uint64_t before = port_info(engine, near).frames_sent;

	for (int i = 0; i < SHORT_MESSAGES; i++)
		CHECK(sends(conn, SMALL, i) && receives(conn, SMALL, i));
	CHECK_CONTAINS(conn_info(conn).port, device_on[node]);
	CHECK(port_info(engine, near).frames_sent >= before + SHORT_MESSAGES);
}

CASE(each_node_gets_a_lane_whose_connections_use_the_near_port, .ranks = 2)
{
	struct weft_engine *engine;
	int first_node;

	add_numa_devices();
	engine = open_engine(TWO_LANES);
	first_node = lane_info(engine, 0).numa_node;
	CHECK_RANGE(first_node, 0, NODES - 1);
	check_lane_is_on(engine, 0, first_node);
	check_lane_is_on(engine, 1, !first_node);
	for (int nodes = 0; nodes < NODES * NODES; nodes++) {
		int node = nodes >> my_rank & 1;
		struct weft_conn *conn = connect_on_lane(engine, node != first_node, nodes);

		note("rank 0 on node %d, rank 1 on node %d", nodes & 1, nodes >> 1);
		check_short_messages_leave_from(engine, conn, node);
		barrier();
		CHECK_OK(weft_conn_close(conn, WEFT_CLOSE_GRACEFUL));
	}
	CHECK(buffer_pages_on(0) > 0 && buffer_pages_on(1) > 0);
}

/* Opening engines, where their threads run, leases, and what an idle engine costs. */
#include "test/harness/harness.h"

#include <malloc.h>

enum {
	TAG = 1
};

static bool is_pinned_to(const char *thread, int cpu)
{
	cpu_set_t cpus = thread_cpus(thread);

	return CPU_COUNT(&cpus) == 1 && CPU_ISSET(cpu, &cpus);
}

CASE(the_shared_engine_counts_its_opens, .ranks = 1)
{
	struct weft_engine *first, *second, *private;

	CHECK_OK(setenv("WEFT_ENGINE_THREADS", "2", true));
	CHECK_OK(setenv("WEFT_ENGINE_CPUS", "none", true));
	CHECK_OK(weft_engine_open(NULL, &first));
	CHECK_OK(weft_engine_open(NULL, &second));
	private = open_engine("engine.threads=1");
	CHECK(first == second && first != private);
	CHECK_EQ(weft_engine_lanes(private), 1);
	CHECK_OK(weft_engine_close(first));
	CHECK_EQ(weft_engine_lanes(second), 2);
	CHECK_OK(weft_engine_close(second));
	CHECK_EQ(weft_engine_lanes(second), -EBADF);

	CHECK_OK(setenv("WEFT_ENGINE_THREADS", "1", true));
	CHECK_OK(weft_engine_open(NULL, &first));
	CHECK_EQ(weft_engine_lanes(first), 1);
	CHECK_OK(weft_engine_close(first));
}

CASE(an_engine_describes_the_ports_that_it_drives, .ranks = 1)
{
	struct weft_port_info info = WEFT_PORT_INFO_INIT;
	struct weft_engine *engine = open_engine(NULL);
	int ports = weft_engine_ports(engine);

	CHECK(is_testing("verbs") ? ports > 0 : ports == is_testing("dpdk"));
	for (int port = 0; port < ports; port++) {
		CHECK_OK(weft_engine_port_info(engine, port, &info));
		CHECK_CONTAINS(info.driver, driver_under_test());
		CHECK_CONTAINS(info.name, is_testing("dpdk") ? "net_memif0" : ":");
		CHECK_EQ(info.packets_sent, 0);
	}
	CHECK_INVALID(weft_engine_port_info(engine, -1, &info));
	CHECK_EQ(weft_engine_port_info(engine, ports, &info), -ENOENT);
	CHECK_EQ(weft_engine_port_info(engine, 0, NULL), ports > 0 ? -EINVAL : -ENOENT);
}

CASE(a_process_has_at_most_64_lanes, .ranks = 1, .polls = MANUAL)
{
	struct weft_engine *big = open_engine("engine.threads=63"), *refused;

	CHECK_EQ(try_open_engine("engine.threads=2", &refused), -ENOSPC);
	CHECK_EQ(weft_engine_lanes(open_engine("engine.threads=1")), 1);
	close_engine(big);
	CHECK_EQ(weft_engine_lanes(open_engine("engine.threads=2")), 2);
}

CASE(progress_threads_run_on_the_listed_cpus, .ranks = 1, .polls = ADAPTIVE | BUSY)
{
	int cpus[] = { allowed_cpu(1), allowed_cpu(0) };
	int lanes = cpus[0] == cpus[1] ? 1 : 2;
	struct weft_engine *engine =
		open_engine(lanes == 1 ? text("engine.cpus=%d", cpus[0])
				       : text("engine.cpus=%d,%d", cpus[0], cpus[1]));

	CHECK_EQ(weft_engine_lanes(engine), lanes);
	for (int lane = 0; lane < lanes; lane++) {
		CHECK_EQ(lane_info(engine, lane).cpu, cpus[lane]);
		CHECK(is_pinned_to(text("weft-poll-%d", lane), cpus[lane]));
	}
	CHECK_EQ(count_threads("weft-poll-"), lanes);
	CHECK_EQ(weft_engine_step(engine), -EOPNOTSUPP);
}

CASE(automatic_placement_stays_inside_the_allowed_set, .ranks = 1, .polls = ADAPTIVE | BUSY)
{
	int cpu = allowed_cpu(1);

	pin_to_cpu(cpu);
	CHECK_EQ(lane_info(open_engine(NULL), 0).cpu, cpu);
	CHECK(is_pinned_to("weft-poll-0", cpu));
}

CASE(processes_on_one_host_pick_different_cpus, .ranks = 2, .polls = ADAPTIVE)
{
	int cpu;

	/* Away from the claims of other programs on this host. */
	enter_private_network();
	cpu = lane_info(open_engine(NULL), 0).cpu;
	CHECK(is_pinned_to("weft-poll-0", cpu));
	publish_number(text("cpu of %d", my_rank), cpu);
	CHECK_EQ(look_up_number(text("cpu of %d", !my_rank)) != cpu,
		 allowed_cpu(0) != allowed_cpu(1));
}

CASE(pinning_can_be_turned_off, .ranks = 1, .polls = ADAPTIVE | BUSY)
{
	cpu_set_t allowed = allowed_cpus(), actual;

	CHECK_EQ(lane_info(open_engine("engine.cpus=none"), 0).cpu, -1);
	actual = thread_cpus("weft-poll-0");
	CHECK(CPU_EQUAL(&actual, &allowed));
}

CASE(a_cpu_outside_the_allowed_set_is_refused, .ranks = 1, .polls = ADAPTIVE | BUSY)
{
	int inside = allowed_cpu(0), outside = inside + 1;
	struct weft_engine *engine;

	pin_to_cpu(inside);
	CHECK_EQ(try_open_engine(text("engine.cpus=%d", outside), &engine), -EINVAL);
	CHECK_CONTAINS(weft_last_error(), "engine.cpus");
	CHECK_CONTAINS(weft_last_error(), text("%d", outside));
	AWAIT(count_threads("weft-") == 0);
}

CASE(a_manual_engine_has_no_thread_and_moves_only_when_stepped, .ranks = 2, .polls = MANUAL)
{
	static struct completion completion;
	struct weft_engine *engine = open_engine(NULL);
	struct weft_conn *conn = connect_pair(engine);
	struct weft_op_options options = report_to(&completion);

	CHECK_EQ(count_threads("weft-"), 0);
	if (my_rank == 1) {
		await_announcement("posted");
		CHECK(sends(conn, 0, TAG));
		announce("sent");
		return;
	}
	CHECK_OK(weft_conn_irecv(conn, NULL, 0, TAG, &options, NULL));
	announce("posted");
	while (!is_announced("sent"))
		stay_away(1);
	stay_away(QUIET_MS);
	CHECK_EQ(completion.calls, 0);
	while (!completion.calls) {
		int work = weft_engine_step(engine);

		CHECK(completion.calls ? work > 0 : work >= 0);
	}
	AWAIT(weft_engine_step(engine) == 0);
}

CASE(an_adaptive_lane_is_lent_and_sleeps, .ranks = 2, .polls = ADAPTIVE)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_conn *conn = connect_pair(engine);
	struct weft_lane_info before = lane_info(engine, 0);

	/* The progress thread takes the lane back during each pause. */
	for (int round = 0; round < 10; round++) {
		CHECK(still_works(conn));
		stay_away(5);
	}
	CHECK(lane_info(engine, 0).leases > before.leases);
	AWAIT(lane_info(engine, 0).sleeps > before.sleeps);
}

CASE(a_busy_lane_is_never_lent_and_never_sleeps, .ranks = 2, .polls = BUSY)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_lane_info info;

	CHECK(still_works(connect_pair(engine)));
	stay_away(QUIET_MS);
	info = lane_info(engine, 0);
	CHECK_EQ(info.leases, 0);
	CHECK_EQ(info.sleeps, 0);
	CHECK(info.inbox_items >= 4);
}

CASE(requests_advance_while_the_application_is_away, .ranks = 2, .polls = ADAPTIVE | BUSY)
{
	struct weft_conn *conn = open_pair(NULL);

	for (int round = 0; round < 4; round++) {
		size_t length = round < 2 ? SMALL : 3 * MIB;
		bool sending = my_rank == 0, away = my_rank == round % 2;
		struct transfer transfer;

		/* Leaves the lane with the application, as a program between two steps would. */
		CHECK(still_works(conn));
		transfer = sending ? post_sync_send(conn, length, TAG)
				   : post_receive(conn, length, TAG);
		if (!away)
			CHECK_OK(settle(&transfer));
		barrier();
		CHECK(sending ? was_sent(&transfer) : was_received(&transfer, length, TAG));
	}
}

CASE(an_idle_engine_and_its_connections_cost_little, .ranks = 2, .polls = ADAPTIVE,
     .unsanitized = true)
{
	enum {
		CONNECTIONS = 32,
		WATCH_MS = 300
	};
	int64_t at_start = resident_bytes(), with_engine, cpu_before;
	struct weft_engine *engine;

	/* meson sets MALLOC_PERTURB_, which makes all allocated memory resident. */
	CHECK_EQ(mallopt(M_PERTURB, 0), 1);
	engine = open_engine(NULL);
	connect_pair(engine);
	with_engine = resident_bytes();
	/* DPDK brings its own drivers and tables, and a mempool. */
	CHECK_RANGE(with_engine - at_start, 0, (is_testing("dpdk") ? 40 : 8) * MIB);
	for (int i = 0; i < CONNECTIONS; i++)
		connect_pair(engine);
	CHECK_RANGE((resident_bytes() - with_engine) / CONNECTIONS, 0, 256 * KIB);

	/* Loose enough for a crowded machine, and still far below a thread that spins. */
	stay_away(QUIET_MS);
	cpu_before = cpu_time_us();
	stay_away(WATCH_MS);
	/* A lane on dpdk looks at its port every millisecond. */
	CHECK_RANGE(cpu_time_us() - cpu_before, 0, WATCH_MS * 1000 / (is_testing("dpdk") ? 4 : 20));
}

CASE(a_connection_that_falls_idle_gives_memory_back, .ranks = 2, .polls = ADAPTIVE, .driver = "shm",
     .unsanitized = true)
{
	const int64_t slots = 512 * KIB;
	struct weft_conn *conn = open_pair("engine.peer_timeout=2s shm.single_copy=no");
	uint8_t *bytes = buffer_new(4 * MIB);
	int64_t before = resident_bytes();

	CHECK_OK(my_rank ? weft_conn_recv(conn, bytes, 4 * MIB, TAG, NULL)
			 : weft_conn_send(conn, bytes, 4 * MIB, TAG));
	CHECK(resident_bytes() - before > slots / 2);
	AWAIT(resident_bytes() - before < slots / 2);
	CHECK(still_works(conn));
	buffer_free(bytes, 4 * MIB);
}

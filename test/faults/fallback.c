/* When a fast path is impossible, a slower one carries the data. */
#include "test/harness/harness.h"

#include <sys/syscall.h>

#define BOTH_DRIVERS "engine.drivers=shm,tcp"

/* Returns how many bytes this side has read by single copy. */
static uint64_t send_large_messages_both_ways(struct weft_conn *conn)
{
	for (int sender = 0; sender < 2; sender++) {
		transfer_while_away(conn, sender, 4 * MIB + 1, 5 * MIB);
		transfer_while_away(conn, sender, 4 * MIB, MIB + 3);
		transfer_while_away(conn, sender, 64 * KIB, 64 * KIB);
	}
	CHECK(still_works(conn));
	CHECK(uses_expected_driver(conn_info(conn)));
	return conn_info(conn).single_copy_bytes;
}

CASE(an_absent_senders_memory_is_read_directly, .ranks = 2, .driver = "shm", .polls = ADAPTIVE)
{
	struct weft_conn *conn = connect_pair(open_single_copy_engine(NULL));
	uint64_t single_copy_bytes;

	await_single_copy(conn, 0);
	await_single_copy(conn, 1);
	single_copy_bytes = send_large_messages_both_ways(conn);
	CHECK_RANGE(single_copy_bytes, 1, conn_info(conn).bytes_received);
}

CASE(single_copy_can_be_turned_off, .ranks = 2, .driver = "shm", .polls = ADAPTIVE)
{
	struct weft_conn *conn = connect_pair(open_single_copy_engine("shm.single_copy=off"));

	CHECK_EQ(send_large_messages_both_ways(conn), 0);
}

CASE(large_messages_arrive_where_reading_a_peer_is_denied, .ranks = 2, .driver = "shm",
     .polls = ADAPTIVE)
{
	deny_syscall(SYS_process_vm_readv, my_rank == 0 ? EPERM : ENOSYS);
	CHECK_EQ(send_large_messages_both_ways(connect_pair(open_single_copy_engine(NULL))), 0);
}

CASE(large_messages_arrive_when_reading_is_denied_after_the_handshake, .ranks = 2, .driver = "shm",
     .polls = ADAPTIVE)
{
	struct weft_conn *conn = connect_pair(open_single_copy_engine(NULL));
	uint64_t before;

	await_single_copy(conn, 0);
	before = conn_info(conn).single_copy_bytes;
	deny_syscall(SYS_process_vm_readv, EPERM);
	CHECK_EQ(send_large_messages_both_ways(conn), before);
}

CASE(large_messages_cross_pid_namespaces, .ranks = 2, .driver = "shm", .polls = ADAPTIVE)
{
	uint64_t single_copy_bytes;

	enter_pid_namespace(1);
	single_copy_bytes =
		send_large_messages_both_ways(connect_pair(open_single_copy_engine(NULL)));
	/* From inside, the outer process has no number. */
	if (my_rank == 1)
		CHECK_EQ(single_copy_bytes, 0);
}

CASE(the_first_listed_driver_that_works_is_chosen, .ranks = 2, .driver = "shm")
{
	CHECK(still_works(open_pair(BOTH_DRIVERS)));
	expect_driver("tcp");
	CHECK(still_works(open_pair("engine.drivers=tcp,shm")));
	CHECK(still_works(open_pair(my_rank == 0 ? "engine.drivers=tcp" : BOTH_DRIVERS)));
	CHECK(still_works(open_pair(my_rank == 1 ? "engine.drivers=tcp" : BOTH_DRIVERS)));
}

CASE(a_pair_that_cannot_create_shared_memory_uses_tcp, .ranks = 2, .driver = "shm")
{
	struct weft_engine *opened_before = open_engine(BOTH_DRIVERS);

	deny_syscall(SYS_memfd_create, EPERM);
	expect_driver("tcp");
	CHECK(still_works(open_pair(BOTH_DRIVERS)));
	/* This one offers shm, and finds out only when it tries. */
	CHECK(still_works(connect_pair(opened_before)));
}

CASE(a_pair_in_two_network_namespaces_uses_tcp, .ranks = 2, .driver = "shm")
{
	struct weft_engine *engine;
	struct weft_peer_info info;
	struct weft_conn *conn;

	enter_joined_networks();
	expect_driver("tcp");
	/* One side picks the interface by name, and the other by subnet. */
	engine = open_engine(my_rank == 0 ? BOTH_DRIVERS " tcp.interfaces=192.0.2.0/24"
					  : BOTH_DRIVERS " tcp.interfaces=" VETH_NAME);
	conn = connect_pair(engine);
	info = conn_info(conn);
	CHECK_CONTAINS(info.address, my_rank == 0 ? "192.0.2.2:" : "192.0.2.1:");
	exchange((struct traffic){ .conn = conn, .seed = 8, .messages = 200 });
}

CASE(peers_with_no_driver_in_common_are_refused, .ranks = 2, .driver = "shm")
{
	struct weft_engine *engine = open_engine(my_rank == 0 ? "engine.drivers=tcp" : NULL);
	struct weft_listener *listener = listen_as(text("server %d", my_rank), engine, NULL, NULL);
	struct weft_conn *conn;

	CHECK_EQ(connect_result(engine, look_up(text("server %d", !my_rank)), NULL),
		 -EPROTONOSUPPORT);
	barrier();
	CHECK_EQ(weft_accept(listener, 0, &conn), -EAGAIN);
}

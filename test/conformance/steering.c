/* The options that shape one connection. The NCCL plugin's cases watch their effects. */
#include "test/harness/harness.h"

static struct weft_conn *open_ordered_pair(struct weft_engine *engine)
{
	return connect_pair_with(engine, NULL, WEFT_CONN_ORDERED);
}

CASE(ordered_connections_carry_every_size_both_ways, .ranks = 2)
{
	const size_t sizes[] = { 0, 7, 128, 129, eager_limit(), eager_limit() + 1, LARGE, MIB + 1 };
	struct weft_conn *conn = open_ordered_pair(open_engine(NULL));

	for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
		note("%zu bytes", sizes[i / 2]);
		CHECK((size_t)my_rank == i % 2 ? sends(conn, sizes[i / 2], i)
					       : receives(conn, sizes[i / 2], i));
	}
}

CASE(ordered_receives_can_be_claimed_and_truncated, .ranks = 2)
{
	const size_t sizes[] = { SMALL, LARGE };
	struct weft_conn *conn = open_ordered_pair(open_engine(NULL));

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		struct weft_message *message;
		struct transfer receive;

		if (my_rank == 0) {
			CHECK(sends(conn, sizes[i], i));
			continue;
		}
		await_message(conn, i, &message);
		receive = post_claimed_receive(&message, sizes[i] - 3);
		CHECK(was_truncated(&receive, sizes[i], i));
	}
}

/* Only the side that asked is spared the copy that keeps no order. */
CASE(an_ordered_side_never_copies_out_of_its_peer, .ranks = 2, .driver = "shm")
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_conn *conn = connect_pair_with(engine, NULL, my_rank ? WEFT_CONN_ORDERED : 0);
	struct pool pool = pool_new(engine, ALLOCATED, MIB);

	for (int sender = 0; sender < 2; sender++) {
		if (my_rank == sender) {
			fill_pattern(pool.bytes, MIB, message_seed(MIB, 0));
			CHECK_OK(weft_conn_send(conn, pool.bytes, MIB, 0));
		} else {
			CHECK(receives(conn, MIB, 0));
		}
	}
	CHECK_EQ(conn_info(conn).direct_copy_bytes, my_rank ? 0 : MIB);
	CHECK_EQ(conn_info(conn).single_copy_bytes, 0);
	pool_free(&pool);
}

CASE(each_side_knows_both_ends, .ranks = 2, .polls = ADAPTIVE)
{
	struct weft_peer_info info = conn_info(connect_pair_with(open_engine(NULL), "lo", 0));

	publish(text("end %d", my_rank), info.local_address);
	CHECK_CONTAINS(info.local_address, "127.0.0.1:");
	CHECK_EQ(strcmp(look_up(text("end %d", !my_rank)), info.address), 0);
}

static bool refuses(struct weft_engine *engine, const char *ports, uint32_t flags, int error)
{
	struct weft_listen_options listening = { sizeof(listening), .ports = ports,
						 .flags = flags };
	struct weft_connect_options connecting = { sizeof(connecting), .ports = ports,
						   .flags = flags };
	struct weft_region_options registering = { sizeof(registering), .ports = ports,
						   .flags = flags };
	struct weft_listener *listener;
	struct weft_region *region;
	struct weft_conn *conn;

	return weft_listen(engine, NULL, &listening, &listener) == error &&
	       weft_connect(engine, reserved_address(0), &connecting, &conn) == error &&
	       weft_region_register(engine, &region, 1, 0, &registering, &region) == error;
}

CASE(bad_steering_is_refused, .ranks = 1, .polls = ADAPTIVE)
{
	struct weft_connect_options options = WEFT_CONNECT_OPTIONS_INIT;
	struct weft_engine *engine = open_engine(NULL);
	struct weft_conn *conn;

	CHECK(refuses(engine, "lo,nothing0", 0, -ENODEV));
	CHECK_CONTAINS(weft_last_error(), "'nothing0'");
	CHECK(refuses(engine, "", 0, -EINVAL));
	CHECK(refuses(engine, "lo,", 0, -EINVAL));
	CHECK(refuses(engine, "lo,lo,lo,lo,lo,lo,lo,lo,lo", 0, -EINVAL));
	CHECK(refuses(engine, text("%0200d", 0), 0, -EINVAL));
	CHECK(refuses(engine, NULL, 1U << 20, -EOPNOTSUPP));
	options.traffic_class = WEFT_TRAFFIC_CLASS(256);
	CHECK_INVALID(weft_connect(engine, reserved_address(0), &options, &conn));
}

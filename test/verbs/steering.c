/* Connections and regions that keep to named ports, and receives that land in order. */
#include "test/verbs/fabric.h"

static const char *port_of(int rail)
{
	return text("%s:1", device_of(my_rank, rail));
}

static struct weft_region *register_on(struct pool *pool, size_t length, const char *ports)
{
	struct weft_region_options options = { sizeof(options), .ports = ports };
	struct weft_region *region;

	CHECK_OK(weft_region_register(pool->engine, pool->bytes, length, 0, &options, &region));
	return region;
}

static void send_pool(struct weft_conn *conn, struct pool *pool, uint64_t seed)
{
	if (my_rank == 0) {
		fill_pattern(pool->bytes, pool->size, seed);
		CHECK_OK(weft_conn_send(conn, pool->bytes, pool->size, 0));
	} else {
		CHECK_OK(weft_conn_recv(conn, pool->bytes, pool->size, 0, NULL));
		CHECK(holds_pattern(pool->bytes, pool->size, seed));
	}
}

CASE(steering_pins_one_range_for_each_port_by_itself, .ranks = 2)
{
	struct weft_engine *engine = open_on_rails(RAILS, "verbs.register_above=1G");
	struct pool pool = pool_new(engine, ORDINARY, MIB);
	struct weft_region *regions[RAILS];

	for (int rail = 0; rail < RAILS; rail++) {
		int own = count_resources(device_of(my_rank, rail), "mr");
		int other = count_resources(device_of(my_rank, !rail), "mr");

		regions[rail] = register_on(&pool, MIB, port_of(rail));
		CHECK_EQ(count_resources(device_of(my_rank, rail), "mr"), own + 1);
		CHECK_EQ(count_resources(device_of(my_rank, !rail), "mr"), other);
	}
	for (int rail = 0; rail < RAILS; rail++) {
		struct weft_conn *conn = connect_pair_with(engine, port_of(rail), 0);

		CHECK_EQ(conn_info(conn).links, 1);
		send_pool(conn, &pool, rail);
		CHECK_EQ(port_info(engine, rail).rdma_read_bytes, my_rank ? MIB : 0);
	}
	CHECK_EQ(port_totals(engine).copied_bytes, 0);
	for (int rail = 0; rail < RAILS; rail++)
		CHECK_OK(weft_region_deregister(regions[rail]));
	pool_free(&pool);
}

/* Returns the counters after an ordered message between pools that are pinned up to `pinned`. */
static struct weft_port_info send_in_order(const char *agent, size_t pinned)
{
	struct weft_engine *engine =
		open_on_rails(1, text("verbs.register_above=1G verbs.ordered_placement=%s", agent));
	struct pool pool = pool_new(engine, ORDINARY, MIB);

	pool.region = register_on(&pool, pinned, NULL);
	send_pool(connect_pair_with(engine, NULL, WEFT_CONN_ORDERED), &pool, 1);
	pool_free(&pool);
	return port_totals(engine);
}

CASE(steering_trusts_soft_roce_with_order_only_when_told_to, .ranks = 2)
{
	CHECK_EQ(send_in_order("auto", MIB).copied_bytes, my_rank ? MIB : 0);
	CHECK_EQ(send_in_order("device", MIB).copied_bytes, 0);
}

CASE(steering_lets_no_device_stop_inside_a_unit, .ranks = 2)
{
	const size_t ragged = MIB / 2 + WEFT_ORDERED_UNIT / 2;

	CHECK_EQ(send_in_order("device", my_rank ? MIB : ragged).rdma_read_bytes, 0);
	CHECK_EQ(send_in_order("device", my_rank ? ragged : MIB).copied_bytes, my_rank ? MIB : 0);
}

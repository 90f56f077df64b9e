/* A child of fork() neither disturbs its parent's devices nor keeps them open. */
#include "test/verbs/fabric.h"

#include <limits.h>

static int count_device_descriptors(void)
{
	int fds[DESCRIPTORS_MAX], count = list_descriptors(fds), found = 0;

	for (int i = 0; i < count; i++) {
		char target[PATH_MAX] = "";

		CHECK(readlink(text("/proc/self/fd/%d", fds[i]), target, sizeof(target) - 1) > 0);
		found += strstr(target, "infiniband") != NULL;
	}
	return found;
}

static pid_t children[2];
static struct pool pool;

/* The first exits at once, through the library's destructor, and the second lingers. */
static void fork_in_mid_traffic(size_t message)
{
	size_t which = message / 40;

	if (message % 40 != 20)
		return;
	children[which] = fork_rank();
	if (children[which] > 0)
		return;
	CHECK_EQ(count_device_descriptors(), 0);
	CHECK(is_blank(pool.bytes, pool.size));
	fill_poison(pool.bytes, pool.size);
	if (which == 1)
		stay_away_until("the parents are done");
	exit(EXIT_SUCCESS);
}

/* If the parent's pages were copied on write, its devices would be left with the child's. */
CASE(fork_leaves_the_parents_traffic_and_regions_alone, .ranks = 2)
{
	struct route route = open_rail_route(1, "verbs.register_above=64K");
	struct weft_key key;

	pool = pool_new(route.engine, ORDINARY, LARGE);
	key = expose(&pool);
	CHECK(count_device_descriptors() > 0);
	exchange((struct traffic){
		.conn = route.conn, .seed = 1, .messages = 80, .interfere = fork_in_mid_traffic });
	CHECK(child_succeeded(children[0]));
	CHECK(is_blank(pool.bytes, pool.size));
	fill_pattern(pool.bytes, pool.size, 1);
	barrier();
	CHECK(round_trips(&route, LARGE, &key, 0, 2));
	barrier();
	CHECK(holds_pattern(pool.bytes, pool.size, 2));
	CHECK(still_works(route.conn));
	barrier();
	if (my_rank == 0)
		announce("the parents are done");
	CHECK(child_succeeded(children[1]));
}

CASE(fork_lets_the_child_open_an_engine_of_its_own, .ranks = 2)
{
	struct route route = open_rail_route(1, NULL);
	pid_t child = my_rank == 1 ? fork_rank() : -1;

	if (child == 0) {
		struct weft_conn *conn = connect_to(open_on_rails(1, NULL), look_up("uncle"), NULL);

		CHECK(uses_expected_driver(conn_info(conn)));
		CHECK(still_works(conn));
		exit(EXIT_SUCCESS);
	}
	if (my_rank == 0)
		CHECK(still_works(accept_one(listen_as("uncle", route.engine, NULL, NULL))));
	else
		CHECK(child_succeeded(child));
	CHECK(still_works(route.conn));
}

/*
 * The child closes the device's file but keeps the provider's mappings of it, so the dead parent's
 * queue pairs go on accepting writes. That must not pass for a sign of life.
 */
CASE(fork_does_not_hide_a_parents_death_from_puts, .ranks = 2)
{
	struct route route = open_rail_route(1, QUICK_TO_FAIL);
	struct weft_key key;
	int error;

	pool = pool_new(route.engine, ORDINARY, SMALL);
	key = expose(&pool);
	if (my_rank == TARGET) {
		if (fork_rank() == 0)
			announce("the child is up");
		await_death();
	}
	await_announcement("the child is up");
	kill_rank(TARGET);
	AWAIT((error = perform(&route, PUT, pool.bytes, SMALL, &key, 0)) != 0);
	CHECK_EQ(error, -ECONNRESET);
}

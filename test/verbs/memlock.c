/* An ordinary user's limit on locked memory costs speed or gives advice, and breaks nothing. */
#include "test/verbs/fabric.h"

#include <sys/mman.h>

#define ENOUGH_FOR_A_LANE (48 * MIB)
#define TOO_MUCH (2 * ENOUGH_FOR_A_LANE)
#define TOO_LITTLE (64 * KIB)
#define REMEDY "ulimit -l"

static uint8_t *map_too_much(void)
{
	void *bytes =
		mmap(NULL, TOO_MUCH, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(bytes != MAP_FAILED);
	return bytes;
}

static void check_advice(const char *advice, size_t limit)
{
	CHECK_CONTAINS(advice, REMEDY);
	CHECK_CONTAINS(advice, text("%zu", limit / KIB));
}

CASE(memlock_refusal_of_a_pinned_region_states_the_limit_and_the_remedy, .ranks = 1)
{
	struct weft_region_options options = WEFT_REGION_OPTIONS_INIT;
	uint8_t *bytes = map_too_much();
	struct weft_engine *engine;
	struct weft_region *region;

	limit_locked_memory(ENOUGH_FOR_A_LANE);
	engine = open_on_rails(1, NULL);
	options.flags = WEFT_REGION_PINNED;
	CHECK_EQ(weft_region_register(engine, bytes, TOO_MUCH, ALL_RIGHTS, &options, &region),
		 -ENOMEM);
	check_advice(weft_last_error(), ENOUGH_FOR_A_LANE);
	CHECK_OK(weft_region_register(engine, bytes, MIB, ALL_RIGHTS, &options, &region));
}

static atomic_int warnings;
static char first_warning[1024];

static void keep_warning(enum weft_log_level level, const char *line, void *arg)
{
	if (level <= WEFT_LOG_WARN && warnings++ == 0)
		snprintf(first_warning, sizeof(first_warning), "%s", line);
}

CASE(memlock_refusal_of_a_plain_region_warns_once_and_the_region_works, .ranks = 2)
{
	const uint64_t word = TOO_MUCH - 8;
	uint8_t *bytes = map_too_much();
	struct route route;
	struct weft_key key;
	uint64_t previous;

	limit_locked_memory(ENOUGH_FOR_A_LANE);
	weft_set_log_handler(keep_warning, NULL);
	route = open_rail_route(1, "engine.log=warn");
	key = swap_keys(region_key(register_memory(route.engine, bytes, TOO_MUCH, ALL_RIGHTS)));
	CHECK(round_trips(&route, LARGE, &key, 0, my_rank));
	CHECK_OK(weft_conn_fetch_add(route.conn, &key, word, 3, &previous));
	barrier();
	CHECK(holds_pattern(bytes, LARGE, !my_rank));
	CHECK_EQ(word_at(bytes, word), 3);
	CHECK_EQ(conn_info(route.conn).one_sided_native, 0);
	CHECK_EQ(warnings, 1);
	check_advice(first_warning, ENOUGH_FOR_A_LANE);
}

CASE(memlock_refusal_of_a_transfers_registration_falls_back_to_copies, .ranks = 2)
{
	struct route route;

	limit_locked_memory(ENOUGH_FOR_A_LANE);
	route = open_rail_route(1, "verbs.register_above=64K");
	CHECK(my_rank == 0 ? sends(route.conn, SMALL, 0) : receives(route.conn, SMALL, 0));
	set_limit(RLIMIT_MEMLOCK, TOO_LITTLE);
	barrier();
	CHECK(still_works(route.conn));
	CHECK_EQ(port_totals(route.engine).transfer_registrations, 0);
}

CASE(memlock_too_low_for_a_lane_leaves_the_pair_to_tcp, .ranks = 2)
{
	for (int limited = 0; limited < 2; limited++) {
		rlim_t limit = my_rank == limited ? TOO_LITTLE : RLIM_INFINITY;
		struct weft_engine *engine;

		limit_locked_memory(limit);
		engine = open_on_rails(1, "engine.drivers=verbs,tcp");
		expect_driver("tcp");
		CHECK(still_works(connect_pair(engine)));
	}
}

CASE(memlock_too_low_for_a_lane_is_explained_without_tcp, .ranks = 2)
{
	if (my_rank == 1)
		limit_locked_memory(TOO_LITTLE);
	check_advice(why_unconnectable(open_on_rails(1, NULL)), TOO_LITTLE);
}

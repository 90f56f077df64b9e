/*
 * Promise 3: nothing is remembered by address. The pages that were at the address stay mapped
 * elsewhere, so that a read of them shows as wrong data, and a write as damage.
 */
#include "test/endurance/campaign.h"

#include <sys/mman.h>

#define LENGTH workload(2 * MIB, 256 * KIB)

/* Returns where the earlier pages are now. */
static uint8_t *replace_pages(uint8_t *bytes)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS, protection = PROT_READ | PROT_WRITE;
	uint8_t *earlier = mmap(NULL, LENGTH, PROT_NONE, flags, -1, 0);

	CHECK(earlier != MAP_FAILED);
	fill_poison(bytes, LENGTH);
	/* The address is never free, or another thread's mapping could take it. */
	CHECK(mremap(bytes, LENGTH, LENGTH, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP,
		     earlier) == earlier);
	CHECK(mmap(bytes, LENGTH, protection, flags | MAP_FIXED, -1, 0) == bytes);
	return earlier;
}

static void send_each_way(struct weft_conn *conn, uint8_t *bytes, uint64_t seed)
{
	for (int sender = 0; sender < 2; sender++) {
		struct weft_request *request = NULL;

		if (my_rank == sender) {
			fill_pattern(bytes, LENGTH, seed + sender);
			CHECK_OK(weft_conn_isend(conn, bytes, LENGTH, 0, NULL, &request));
		} else {
			CHECK_OK(weft_conn_recv(conn, bytes, LENGTH, 0, NULL));
			CHECK(holds_pattern(bytes, LENGTH, seed + sender));
		}
		/* A sender that stays away has its memory read directly over shm. */
		barrier();
		if (my_rank == sender)
			CHECK_OK(result_of(request));
	}
}

static void put_and_get(const struct route *route, uint8_t *bytes, const struct weft_key *key,
			uint64_t seed)
{
	if (my_rank == ORIGIN) {
		fill_pattern(bytes, LENGTH, seed);
		CHECK_OK(perform(route, PUT, bytes, LENGTH, key, 0));
	}
	barrier();
	CHECK(holds_pattern(bytes, LENGTH, seed));
	if (my_rank == TARGET)
		fill_pattern(bytes, LENGTH, ~seed);
	barrier();
	if (my_rank == ORIGIN)
		CHECK_OK(perform(route, GET, bytes, LENGTH, key, 0));
	barrier();
	CHECK(holds_pattern(bytes, LENGTH, ~seed));
}

CASE(a_buffer_may_be_mapped_anew_at_its_address, .ranks = 2, .polls = ADAPTIVE)
{
	struct route route = connect_route(open_single_copy_engine("verbs.register_above=64K"));
	uint8_t *bytes =
		mmap(NULL, LENGTH, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct weft_key key, earlier_key;

	CHECK(bytes != MAP_FAILED);
	for (size_t round = 0; round < 1 + repeats(6, 200); round++) {
		uint8_t *earlier = replace_pages(bytes);
		struct weft_region *region;

		note("round %zu", round);
		send_each_way(route.conn, bytes, seed_for(0, round));
		region = register_memory(route.engine, bytes, LENGTH, ALL_RIGHTS);
		key = swap_keys(region_key(region));
		CHECK(!round || is_refused(&route, PUT, LENGTH, &earlier_key, 0, -ESTALE));
		send_each_way(route.conn, bytes, seed_for(1, round));
		put_and_get(&route, bytes, &key, seed_for(2, round));
		CHECK_OK(weft_region_deregister(region));
		CHECK(is_poison(earlier, LENGTH));
		CHECK_OK(munmap(earlier, LENGTH));
		earlier_key = key;
		postpone_watchdog();
	}
}

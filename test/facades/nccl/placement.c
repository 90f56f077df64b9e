/* Under LL and LL128 a GPU reads the buffer while it fills, so no flag may precede its data. */
#include "test/facades/nccl/host/landing.h"
#include "test/facades/nccl/host/net_case.h"

enum {
	LINKS = 3
};

static void *pair_up_observed(void)
{
	struct net net;

	if (my_rank == RECEIVER)
		observer_init();
	net = open_net();
	return pair_up_fully(&net);
}

NET_CASE(placement_is_ordered_through_every_table, EVERY_TABLE, .ranks = 2, .unsanitized = true)
{
	void *comm = pair_up_observed();

	check_landing(comm, (struct landing){ .size = KIB, .stride = 1 });
	check_landing(comm, (struct landing){ .size = 64 * KIB, .stride = 15 });
}

NET_CASE(placement_is_ordered_at_any_size_early_or_late, V12, .ranks = 2, .unsanitized = true)
{
	const size_t sizes[] = { 16,
				 48,
				 128,
				 256,
				 400,
				 3 * KIB,
				 eager_limit() / 128 * 128,
				 eager_limit() + 120,
				 workload(1024, 256) * KIB };
	void *comm = pair_up_observed();

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		for (int way = 0; way < 4; way++) {
			/* LL's buffers may start between units. */
			struct landing landing = { .size = sizes[i],
						   .offset = way == 3 ? 16 : way * UNIT_BYTES,
						   .stride = sizes[i] / workload(16, 4) / KIB + 1,
						   .is_optional = way / 2,
						   .is_early = way % 2 };

			check_landing(comm, landing);
		}
	}
}

NET_CASE(placement_looks_ordered_to_a_poller_at_full_speed, V12, .ranks = 2, .unsanitized = true)
{
	struct net net = open_net();
	void *comm = pair_up(&net);
	uint64_t random = 1;

	for (size_t round = 0; round < workload(60, 6); round++) {
		size_t units = 1 + random_below(&random, round % 2 ? 64 : workload(8, 2) * KIB);

		check_landing(comm, (struct landing){ .size = units * UNIT_BYTES,
						      .is_optional = round % 3 });
	}
}

static int link_fds[DESCRIPTORS_MAX], links_to_cut;

static void cut_links(void)
{
	for (int i = 0; i < links_to_cut; i++)
		reset_socket(link_fds[(links_to_cut - 1 + i) % LINKS]);
}

NET_CASE(placement_is_ordered_over_several_links_and_when_they_fail, V4 | V12, .ranks = 2,
	 .driver = "tcp", .unsanitized = true)
{
	/* An odd number of units, so that even shares of it are not whole ones. */
	struct landing landing = { .size = 4 * MIB + 5 * UNIT_BYTES, .stride = 16 };
	void *comm;

	set_variables(text("WEFT_TCP_LINKS=%d", LINKS));
	comm = pair_up_observed();
	for (links_to_cut = LINKS - 1; links_to_cut >= 0; links_to_cut--) {
		AWAIT(list_tcp_connections(link_fds) == LINKS);
		barrier();
		landing.interfere = links_to_cut ? cut_links : NULL;
		check_landing(comm, landing);
	}
}

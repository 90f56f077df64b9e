/* Grouped receives, and how tags choose among their buffers. */
#include "test/facades/nccl/host/net_case.h"

enum {
	GROUPS = 32,
	TAGS = 10,
};

static const int tag_values[TAGS] = { 0, 1, 2, 3, 7, 65536, INT32_MAX, -1, -2, INT32_MIN };

/* Both ranks derive the same plan. A message is named by the place where it must land. */
struct plan {
	int counts[GROUPS];
	int tags[GROUPS][GROUP_MAX];
	size_t sizes[GROUPS][GROUP_MAX], capacities[GROUPS][GROUP_MAX];
};

static void shuffle(int *values, int count, uint64_t *random)
{
	for (int i = count - 1; i > 0; i--) {
		size_t other = random_below(random, i + 1);
		int value = values[i];

		values[i] = values[other];
		values[other] = value;
	}
}

/* An irregular plan has smaller groups too, and tags that repeat within a group. */
static void make_plan(struct plan *plan, bool is_regular, uint64_t *random)
{
	const size_t bounds[] = { 1, 64, 64, 4 * KIB, 4 * KIB, 48 * KIB };
	int tags[TAGS];

	memcpy(tags, tag_values, sizeof(tags));
	for (int group = 0; group < GROUPS; group++) {
		shuffle(tags, TAGS, random);
		plan->counts[group] =
			is_regular ? GROUP_MAX : 1 + (int)random_below(random, GROUP_MAX);
		for (int i = 0; i < plan->counts[group]; i++) {
			size_t size = random_below(random, bounds[random_below(random, 6)]);

			plan->tags[group][i] = tags[is_regular ? i : (int)random_below(random, 4)];
			plan->sizes[group][i] = size;
			plan->capacities[group][i] = size + random_below(random, 2) * 100;
		}
	}
}

/* The model: a message takes the first free buffer with its tag, in the order of posting. */
static int take_place(const struct plan *plan, int tag, bool *taken)
{
	for (int place = 0; place < GROUPS * GROUP_MAX; place++) {
		int group = place / GROUP_MAX, index = place % GROUP_MAX;

		if (index < plan->counts[group] && plan->tags[group][index] == tag &&
		    !taken[place]) {
			taken[place] = true;
			return place;
		}
	}
	fail_at(__FILE__, __LINE__, "the plan has no place for tag %d", tag);
}

static void send_plan(void *comm, const struct plan *plan, uint64_t *random)
{
	static struct posting sends[GROUPS * GROUP_MAX];
	bool taken[GROUPS * GROUP_MAX] = { false };
	int tags[GROUPS * GROUP_MAX], count = 0;

	for (int group = 0; group < GROUPS; group++) {
		for (int i = 0; i < plan->counts[group]; i++)
			tags[count++] = plan->tags[group][i];
	}
	shuffle(tags, count, random);
	for (int i = 0; i < count; i++) {
		int place = take_place(plan, tags[i], taken);

		sends[i] = start_send(comm, plan->sizes[place / GROUP_MAX][place % GROUP_MAX],
				      tags[i], place);
	}
	barrier();
	for (int i = 0; i < count; i++)
		CHECK(ends_sent(&sends[i]));
}

/* All but the first `early` groups are posted after the last send. */
static void receive_plan(void *comm, const struct plan *plan, int early)
{
	struct posting groups[GROUPS];

	for (int group = 0; group < GROUPS; group++) {
		if (group == early)
			barrier();
		groups[group] = start_group(comm, plan->counts[group], plan->capacities[group],
					    plan->tags[group]);
	}
	if (early == GROUPS)
		barrier();
	for (int group = 0; group < GROUPS; group++) {
		struct posting *posting = &groups[group];

		CHECK_OK(await_request(posting->request, posting->sizes, posting->count));
		for (int i = 0; i < posting->count; i++)
			CHECK(slot_holds(posting, i, plan->sizes[group][i], group * GROUP_MAX + i));
		discard(posting);
	}
}

NET_CASE(shuffled_tags_fill_32_groups_as_the_model_says, TAGGED, .ranks = 2)
{
	struct net net = open_net();
	void *comm = pair_up(&net);
	struct plan plan;

	for (int round = 0; round < (int)workload(6, 2); round++) {
		uint64_t seed = table->id * 10 + round, random = seed;

		note("seed %" PRIu64, seed);
		make_plan(&plan, round % 2 == 0, &random);
		if (my_rank == SENDER)
			send_plan(comm, &plan, &random);
		else
			receive_plan(comm, &plan, round % 3 * GROUPS / 2);
	}
	part(comm, &net);
}

NET_CASE(a_tag_with_no_place_waits_and_blocks_no_other, TAGGED, .ranks = 1)
{
	struct net net = open_net();
	struct loop loop = open_loop(&net);
	struct posting group =
		start_group(loop.receiving, 2, (size_t[]){ LARGE, LARGE }, (int[]){ 1, 2 });
	struct posting strays[] = { start_send(loop.sending, LARGE, 3, 30),
				    start_send(loop.sending, SMALL, 3, 31) };
	struct posting send = start_send(loop.sending, LARGE, 2, 2);

	CHECK(ends_sent(&send));
	CHECK(stays_pending(group.request));
	send = start_send(loop.sending, SMALL, 1, 1);
	CHECK(ends_sent(&send));
	CHECK_OK(await_request(group.request, group.sizes, 2));
	CHECK(slot_holds(&group, 0, SMALL, 1) && slot_holds(&group, 1, LARGE, 2));
	discard(&group);

	for (size_t i = 0; i < COUNT_OF(strays); i++) {
		struct posting receive = start_receive(loop.receiving, LARGE, 3);

		CHECK(ends_received(&receive, strays[i].slots[0].size, 30 + i));
		CHECK(ends_sent(&strays[i]));
	}
	close_loop(loop);
}

NET_CASE(groups_are_reported_done_in_the_order_posted, V5 | V12, .ranks = 1)
{
	struct net net = open_net();
	struct loop loop = open_loop(&net);
	struct posting older = start_receive(loop.receiving, SMALL, 1);
	struct posting newer = start_receive(loop.receiving, LARGE, 2);
	struct posting send = start_send(loop.sending, LARGE, 2, 2);

	CHECK(ends_sent(&send));
	CHECK(stays_pending(newer.request));
	send = start_send(loop.sending, SMALL, 1, 1);
	CHECK(ends_received(&older, SMALL, 1));
	CHECK(ends_received(&newer, LARGE, 2));
	CHECK(ends_sent(&send));
	close_loop(loop);
}

NET_CASE(a_group_of_nine_is_refused_and_takes_no_message, V5 | V9 | V12, .ranks = 1)
{
	struct net net = open_net();
	struct loop loop = open_loop(&net);
	struct slot slots[GROUP_MAX + 1];
	uint8_t *bytes = buffer_new(SMALL);
	void *request;

	for (size_t i = 0; i < COUNT_OF(slots); i++)
		slots[i] = (struct slot){ .bytes = bytes, .size = SMALL };
	CHECK_EQ(net_irecv(loop.receiving, slots, GROUP_MAX + 1, false, &request),
		 INVALID_ARGUMENT);
	CHECK(count_warnings() > 0);
	CHECK(loop_works(loop));
	CHECK(is_blank(bytes, SMALL));
	buffer_free(bytes, SMALL);
	close_loop(loop);
}

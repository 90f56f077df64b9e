/* The hashed matcher against a model that searches two lists in order, as MPI defines matching. */
#include "test/unit/engine/support.h"

#include <stdlib.h>

enum {
	SLOTS = 1500,
	STEPS = 40000
};

struct entry {
	struct envelope envelope;
	struct ordered_node receive;
	struct arrival arrival;
};

struct model_list {
	struct entry *entries[SLOTS];
	unsigned int count;
};

struct world {
	struct matcher matcher;
	struct model_list receives, arrivals;
	unsigned int peers, tags, wild_percent, matches;
};

static bool fits(struct envelope wanted, struct envelope sent)
{
	return wanted.context == sent.context &&
	       (wanted.peer == ANY_PEER || wanted.peer == sent.peer) &&
	       (wanted.tag == ANY_TAG || wanted.tag == sent.tag);
}

static struct entry *model_take(struct model_list *list, unsigned int index)
{
	struct entry *entry = list->entries[index];

	list->count--;
	memmove(&list->entries[index], &list->entries[index + 1],
		(list->count - index) * sizeof(struct entry *));
	return entry;
}

static struct entry *model_add(struct model_list *list, struct envelope envelope)
{
	struct entry *entry = test_calloc(1, sizeof(*entry));

	entry->envelope = envelope;
	list->entries[list->count++] = entry;
	return entry;
}

static struct envelope random_envelope(const struct world *world, unsigned int wild_percent)
{
	struct envelope envelope = { random_below(2) * CONTEXT_MAX,
				     (int32_t)random_below(world->peers),
				     (uint64_t)random_below(world->tags) << random_below(2) * 40 };

	if (random_below(100) < wild_percent)
		envelope.peer = ANY_PEER;
	if (random_below(100) < wild_percent)
		envelope.tag = ANY_TAG;
	return envelope;
}

/* Half the time as a plain receive does, which falls back on the general way. */
static void post_either_way(struct matcher *matcher, struct entry *entry)
{
	if (match_shape(entry->envelope.peer, entry->envelope.tag) || random_below(2) ||
	    !matcher_post_exact(matcher, &entry->receive, entry->envelope))
		matcher_post(matcher, &entry->receive, entry->envelope);
}

static struct ordered_node *take_either_way(struct matcher *matcher, struct envelope sent)
{
	struct ordered_node *found = random_below(2) ? matcher_find_exact(matcher, sent) : NULL;

	if (!found)
		return matcher_take_receive(matcher, sent);
	matcher_unpost_exact(matcher, found);
	return found;
}

static void post_receive(struct world *world)
{
	struct envelope wanted = random_envelope(world, world->wild_percent);
	struct arrival *found = matcher_find_arrival(&world->matcher, wanted);

	for (unsigned int i = 0; i < world->arrivals.count; i++) {
		struct entry *entry = world->arrivals.entries[i];

		if (!fits(wanted, entry->envelope))
			continue;
		assert_ptr_equal(found, &entry->arrival);
		assert_int_equal(arrival_envelope(found).tag, entry->envelope.tag);
		assert_int_equal(arrival_envelope(found).peer, entry->envelope.peer);
		matcher_remove_arrival(&world->matcher, found);
		test_free(model_take(&world->arrivals, i));
		world->matches++;
		return;
	}
	assert_null(found);
	if (world->receives.count < SLOTS)
		post_either_way(&world->matcher, model_add(&world->receives, wanted));
}

static void deliver_message(struct world *world)
{
	struct envelope sent = random_envelope(world, 0);
	struct ordered_node *taken = take_either_way(&world->matcher, sent);

	for (unsigned int i = 0; i < world->receives.count; i++) {
		if (!fits(world->receives.entries[i]->envelope, sent))
			continue;
		assert_ptr_equal(taken, &world->receives.entries[i]->receive);
		test_free(model_take(&world->receives, i));
		world->matches++;
		return;
	}
	assert_null(taken);
	if (world->arrivals.count < SLOTS)
		matcher_add_arrival(&world->matcher, &model_add(&world->arrivals, sent)->arrival,
				    sent);
}

static void cancel_some(struct world *world)
{
	if (world->receives.count) {
		struct entry *entry =
			model_take(&world->receives, random_below(world->receives.count));

		matcher_unpost(&world->matcher, &entry->receive);
		test_free(entry);
	}
	if (world->arrivals.count) {
		struct entry *entry =
			model_take(&world->arrivals, random_below(world->arrivals.count));

		matcher_remove_arrival(&world->matcher, &entry->arrival);
		test_free(entry);
	}
}

static void count_node(struct keyed_node *node, void *count)
{
	++*(unsigned int *)count;
}

static void run_world(unsigned int peers, unsigned int tags, unsigned int wild_percent)
{
	static struct world world;
	unsigned int visited = 0;

	world = (struct world){ .peers = peers, .tags = tags };
	matcher_init(&world.matcher, random_below(UINT32_MAX));
	for (unsigned int step = 0; step < STEPS; step++) {
		/* Each side leads in turn, and wildcards start late, over a deep queue. */
		unsigned int receive_percent = step / 4000 % 2 ? 75 : 20, dice = random_below(100);

		world.wild_percent = step > STEPS / 11 ? wild_percent : 0;
		if (dice < receive_percent)
			post_receive(&world);
		else if (dice < 95)
			deliver_message(&world);
		else
			cancel_some(&world);
	}
	assert_true(world.matches > STEPS / 100);
	keyed_queue_visit(&world.matcher.posted, count_node, &visited);
	assert_int_equal(visited, world.receives.count);

	while (world.receives.count || world.arrivals.count)
		cancel_some(&world);
	assert_int_equal(world.matcher.posted.keys + world.matcher.unexpected.keys, 0);
	assert_null(world.matcher.posted.recent);
	assert_null(world.matcher.unexpected.recent);
	assert_int_equal(world.matcher.wild_receives, 0);
	matcher_destroy(&world.matcher);
}

static void few_keys_with_long_queues(void **state)
{
	run_world(2, 2, 0);
}

static void many_keys(void **state)
{
	run_world(4, 500, 0);
}

static void occasional_wildcards(void **state)
{
	run_world(8, 50, 5);
}

static void mostly_wildcards(void **state)
{
	run_world(3, 5, 60);
}

/* Counted, not timed: the chain that a look-up walks stays short however many keys there are. */
static void chains_stay_short(void **state)
{
	enum {
		KEYS = 100000
	};
	static struct keyed_node nodes[KEYS];

	for (unsigned int shift = 0; shift <= 44; shift += 11) {
		struct keyed_queue queue;
		size_t steps = 0;

		keyed_queue_init(&queue, shift);
		for (uint64_t i = 0; i < KEYS; i++)
			keyed_queue_add(&queue, &nodes[i], i / 4 << shift, i % 4);
		for (uint64_t i = 0; i < KEYS; i++) {
			for (struct keyed_node *node = &nodes[i]; node; node = node->chain)
				steps++;
		}
		assert_in_range(steps, KEYS, KEYS * 3 / 2);
		keyed_queue_destroy(&queue);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(few_keys_with_long_queues), cmocka_unit_test(many_keys),
		cmocka_unit_test(occasional_wildcards),	     cmocka_unit_test(mostly_wildcards),
		cmocka_unit_test(chains_stay_short),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

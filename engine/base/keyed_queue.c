#include "engine/base/keyed_queue.h"

#include <stdlib.h>

static size_t bucket_count(const struct keyed_queue *queue)
{
	return (size_t)1 << (64 - queue->shift);
}

void keyed_queue_init(struct keyed_queue *queue, uint64_t seed)
{
	*queue = (struct keyed_queue){ .shift = 64 - KEYED_INLINE_BITS, .seed = seed };
	queue->buckets = queue->inline_buckets;
	queue->key_limit = bucket_count(queue) / 2;
}

void keyed_queue_destroy(struct keyed_queue *queue)
{
	if (queue->buckets != queue->inline_buckets)
		free(queue->buckets);
}

static NOINLINE void grow(struct keyed_queue *queue)
{
	struct keyed_node **old = queue->buckets;
	size_t old_count = bucket_count(queue);
	struct keyed_node **grown = calloc(4 * old_count, sizeof(struct keyed_node *));

	/* Without memory the chains just get longer. */
	queue->key_limit *= 4;
	if (!grown)
		return;

	queue->buckets = grown;
	queue->shift -= 2;
	for (size_t i = 0; i < old_count; i++) {
		for (struct keyed_node *node = old[i], *next; node; node = next) {
			struct keyed_node **bucket =
				keyed_bucket(queue, node->key[0], node->key[1]);

			next = node->chain;
			keyed_chain(bucket, node, *bucket);
		}
	}
	if (old != queue->inline_buckets)
		free(old);
}

NOINLINE void keyed_queue_change_key(struct keyed_queue *queue, struct keyed_node *node)
{
	struct keyed_node *oldest = keyed_queue_oldest(queue, node->key[0], node->key[1]);
	struct keyed_node *former = queue->recent;

	if (oldest) {
		keyed_unchain(queue, oldest);
		oldest->anchor = NULL;
		list_append(&oldest->peers, &node->peers);
	} else {
		list_init(&node->peers);
	}
	queue->recent = oldest ? oldest : node;
	if (former) {
		struct keyed_node **bucket = keyed_bucket(queue, former->key[0], former->key[1]);

		keyed_chain(bucket, former, *bucket);
		if (unlikely(++queue->keys > queue->key_limit))
			grow(queue);
	}
}

static void visit_key(struct keyed_node *node, void (*visit)(struct keyed_node *node, void *arg),
		      void *arg)
{
	const struct list *newest = node->peers.prev;

	for (bool more = true; more;) {
		struct keyed_node *next = container_of(node->peers.next, struct keyed_node, peers);

		more = &node->peers != newest;
		visit(node, arg);
		node = next;
	}
}

void keyed_queue_visit(struct keyed_queue *queue, void (*visit)(struct keyed_node *node, void *arg),
		       void *arg)
{
	if (queue->recent)
		visit_key(queue->recent, visit, arg);
	for (size_t i = 0; queue->keys && i < bucket_count(queue); i++) {
		for (struct keyed_node *node = queue->buckets[i], *next; node; node = next) {
			next = node->chain;
			visit_key(node, visit, arg);
		}
	}
}

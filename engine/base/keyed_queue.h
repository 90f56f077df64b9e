/*
 * A hash table of first-in, first-out queues, one for each key. Only the oldest node of a key is on
 * its bucket's chain, so a long queue slows down no other key. Adding never fails. One owner.
 */
#ifndef ENGINE_BASE_KEYED_QUEUE_H
#define ENGINE_BASE_KEYED_QUEUE_H

#include "engine/base/list.h"

enum {
	KEYED_INLINE_BITS = 3
};

struct keyed_node {
	uint64_t key[2];
	struct list peers;	    /* a ring of the nodes with this key, in order */
	struct keyed_node *chain;   /* the bucket's next key */
	struct keyed_node **anchor; /* what points to this node; NULL unless it is the oldest */
};

/* A node that also knows its age among nodes with other keys. */
struct ordered_node {
	struct keyed_node node;
	uint64_t order;
};

struct keyed_queue {
	struct keyed_node *recent; /* the oldest node of a key in recent use: runs skip the hash */
	struct keyed_node **buckets;
	unsigned int shift; /* 64 less the bits of a bucket's number */
	size_t keys;
	size_t key_limit;
	uint64_t seed;
	struct keyed_node *inline_buckets[1 << KEYED_INLINE_BITS];
};

/* An unknown `seed` keeps a peer from choosing keys that all share a bucket. */
void keyed_queue_init(struct keyed_queue *queue, uint64_t seed);
void keyed_queue_destroy(struct keyed_queue *queue);
void keyed_queue_grow(struct keyed_queue *queue);

/* Calls `visit` on every node, oldest first within a key. It may remove that node, and no other. */
void keyed_queue_visit(struct keyed_queue *queue, void (*visit)(struct keyed_node *node, void *arg),
		       void *arg);

static ALWAYS_INLINE struct keyed_node **keyed_bucket(struct keyed_queue *queue, uint64_t first,
						      uint64_t second)
{
	const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t hash = ((first ^ queue->seed) * golden) ^ second;

	return &queue->buckets[((hash ^ hash >> 32) * golden) >> queue->shift];
}

static ALWAYS_INLINE bool keyed_has_key(const struct keyed_node *node, uint64_t first,
					uint64_t second)
{
	return node->key[0] == first && node->key[1] == second;
}

static ALWAYS_INLINE struct keyed_node *keyed_search(struct keyed_node *node, uint64_t first,
						     uint64_t second)
{
	while (node && !keyed_has_key(node, first, second))
		node = node->chain;
	return node;
}

static ALWAYS_INLINE struct keyed_node *keyed_queue_oldest(struct keyed_queue *queue,
							   uint64_t first, uint64_t second)
{
	if (!queue->recent || !keyed_has_key(queue->recent, first, second))
		queue->recent = keyed_search(*keyed_bucket(queue, first, second), first, second);
	return queue->recent;
}

/* Puts `node` on a chain at `anchor`, ahead of `rest`. */
static ALWAYS_INLINE void keyed_chain(struct keyed_node **anchor, struct keyed_node *node,
				      struct keyed_node *rest)
{
	node->chain = rest;
	node->anchor = anchor;
	if (rest)
		rest->anchor = &node->chain;
	*anchor = node;
}

static ALWAYS_INLINE void keyed_queue_add(struct keyed_queue *queue, struct keyed_node *node,
					  uint64_t first, uint64_t second)
{
	struct keyed_node *oldest = keyed_queue_oldest(queue, first, second), **bucket;

	node->key[0] = first;
	node->key[1] = second;
	if (oldest) {
		node->anchor = NULL;
		list_append(&oldest->peers, &node->peers);
		return;
	}
	list_init(&node->peers);
	bucket = keyed_bucket(queue, first, second);
	keyed_chain(bucket, node, *bucket);
	queue->recent = node;
	if (unlikely(++queue->keys > queue->key_limit))
		keyed_queue_grow(queue);
}

static ALWAYS_INLINE void keyed_queue_remove(struct keyed_queue *queue, struct keyed_node *node)
{
	struct list *next = node->peers.next;

	if (next == &node->peers) {
		*node->anchor = node->chain;
		if (node->chain)
			node->chain->anchor = node->anchor;
		queue->keys--;
		queue->recent = NULL;
		return;
	}
	next->prev = node->peers.prev;
	node->peers.prev->next = next;
	if (node->anchor) {
		struct keyed_node *heir = container_of(next, struct keyed_node, peers);

		keyed_chain(node->anchor, heir, node->chain);
		queue->recent = heir;
	}
}

#endif

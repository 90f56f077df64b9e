/*
 * A hash table of first-in, first-out queues, one for each key. Only the oldest node of a key is on
 * its bucket's chain, so a long queue slows down no other key. The key that was last added to stays
 * out of the table, so a run on one key skips the hash. Adding never fails. One owner.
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
	struct keyed_node **anchor; /* what points to this node; NULL unless it is on a chain */
};

/* A node that also knows its age among nodes with other keys. */
struct ordered_node {
	struct keyed_node node;
	uint64_t order;
};

struct keyed_queue {
	struct keyed_node *recent; /* the oldest node of the key that is on no chain, or NULL */
	struct keyed_node **buckets;
	unsigned int shift; /* 64 less the bits of a bucket's number */
	size_t keys;	    /* on the chains */
	size_t key_limit;
	uint64_t seed;
	struct keyed_node *inline_buckets[1 << KEYED_INLINE_BITS];
};

/* An unknown `seed` keeps a peer from choosing keys that all share a bucket. */
void keyed_queue_init(struct keyed_queue *queue, uint64_t seed);
void keyed_queue_destroy(struct keyed_queue *queue);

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
	if (likely(queue->recent && keyed_has_key(queue->recent, first, second)))
		return queue->recent;
	return keyed_search(*keyed_bucket(queue, first, second), first, second);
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

/* Adds `node` if that takes no look at the table. Returns whether it did. */
static ALWAYS_INLINE bool keyed_queue_extend(struct keyed_queue *queue, struct keyed_node *node,
					     uint64_t first, uint64_t second)
{
	struct keyed_node *recent = queue->recent;

	node->key[0] = first;
	node->key[1] = second;
	node->anchor = NULL;
	if (likely(recent && keyed_has_key(recent, first, second))) {
		list_append(&recent->peers, &node->peers);
		return true;
	}
	if (recent || queue->keys)
		return false;
	list_init(&node->peers);
	queue->recent = node;
	return true;
}

/* Adds a node that keyed_queue_extend() has just declined. */
void keyed_queue_change_key(struct keyed_queue *queue, struct keyed_node *node);

static ALWAYS_INLINE void keyed_queue_add(struct keyed_queue *queue, struct keyed_node *node,
					  uint64_t first, uint64_t second)
{
	if (!keyed_queue_extend(queue, node, first, second))
		keyed_queue_change_key(queue, node);
}

static ALWAYS_INLINE void keyed_unchain(struct keyed_queue *queue, struct keyed_node *node)
{
	*node->anchor = node->chain;
	if (node->chain)
		node->chain->anchor = node->anchor;
	queue->keys--;
}

static ALWAYS_INLINE void keyed_queue_remove(struct keyed_queue *queue, struct keyed_node *node)
{
	struct list *next = node->peers.next, *prev = node->peers.prev;
	struct keyed_node *heir = container_of(next, struct keyed_node, peers);

	next->prev = prev;
	prev->next = next;
	if (likely(node == queue->recent))
		queue->recent = heir != node ? heir : NULL;
	else if (heir == node)
		keyed_unchain(queue, node);
	else if (node->anchor)
		keyed_chain(node->anchor, heir, node->chain);
}

#endif

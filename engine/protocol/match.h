/*
 * Tag matching in MPI's order, at a cost that does not depend on how much is waiting.
 *
 * A receive has one of four shapes, by which of source and tag are wild, and is queued under its
 * own key. A message looks under the key of each shape in use and takes the oldest receive. An
 * unexpected message is queued under all those keys, so a receive needs a single look-up.
 */
#ifndef ENGINE_PROTOCOL_MATCH_H
#define ENGINE_PROTOCOL_MATCH_H

#include "engine/base/keyed_queue.h"

#define ANY_PEER (-1)
#define ANY_TAG UINT64_MAX

enum {
	SHAPE_ANY_TAG = 1,
	SHAPE_ANY_PEER = 2,
	SHAPES = 4
};

/* A context is never wild: messages of different contexts cannot meet. */
struct envelope {
	uint32_t context;
	int32_t peer;
	uint64_t tag;
};

struct arrival {
	struct keyed_node nodes[SHAPES];
	struct list in_order;
};

struct matcher {
	uint64_t next_order;
	size_t wild_receives;
	size_t receives[SHAPES]; /* counts the wild shapes only */
	struct list arrivals;
	unsigned int indexed_shapes; /* a bit for each shape that arrivals are queued under */
	struct keyed_queue posted;
	struct keyed_queue unexpected;
};

void matcher_init(struct matcher *matcher, uint64_t seed);
/* Whatever is still queued is the caller's to free. */
void matcher_destroy(struct matcher *matcher);

static ALWAYS_INLINE uint64_t match_scope(uint32_t context, int32_t peer)
{
	return (uint64_t)context << 32 | (uint32_t)peer;
}

static ALWAYS_INLINE unsigned int match_shape(int32_t peer, uint64_t tag)
{
	return (peer == ANY_PEER ? SHAPE_ANY_PEER : 0) | (tag == ANY_TAG ? SHAPE_ANY_TAG : 0);
}

void matcher_post(struct matcher *matcher, struct ordered_node *receive, struct envelope wanted);
void matcher_unpost(struct matcher *matcher, struct ordered_node *receive);
/* Removes and returns the oldest receive that fits a message, or NULL. `sent` has no wildcard. */
struct ordered_node *matcher_take_receive(struct matcher *matcher, struct envelope sent);

/* Posts a receive that has no wildcard, if that makes no call. Returns whether it did. */
static ALWAYS_INLINE bool matcher_post_exact(struct matcher *matcher, struct ordered_node *receive,
					     struct envelope wanted)
{
	receive->order = matcher->next_order++;
	return keyed_queue_extend(&matcher->posted, &receive->node, wanted.tag,
				  match_scope(wanted.context, wanted.peer));
}

/* The oldest receive that fits a message. NULL if there is none, or while any has a wildcard. */
static ALWAYS_INLINE struct ordered_node *matcher_find_exact(struct matcher *matcher,
							     struct envelope sent)
{
	struct keyed_node *node;

	if (unlikely(matcher->wild_receives))
		return NULL;
	node = keyed_queue_oldest(&matcher->posted, sent.tag, match_scope(sent.context, sent.peer));
	return node ? container_of(node, struct ordered_node, node) : NULL;
}

static ALWAYS_INLINE void matcher_unpost_exact(struct matcher *matcher,
					       struct ordered_node *receive)
{
	keyed_queue_remove(&matcher->posted, &receive->node);
}

void matcher_add_arrival(struct matcher *matcher, struct arrival *arrival, struct envelope sent);
void matcher_remove_arrival(struct matcher *matcher, struct arrival *arrival);
struct arrival *matcher_search_arrivals(struct matcher *matcher, struct envelope wanted);
struct envelope arrival_envelope(const struct arrival *arrival);

/* The oldest unexpected message that fits a receive, or NULL. It stays queued. */
static ALWAYS_INLINE struct arrival *matcher_find_arrival(struct matcher *matcher,
							  struct envelope wanted)
{
	return list_is_empty(&matcher->arrivals) ? NULL : matcher_search_arrivals(matcher, wanted);
}

#endif

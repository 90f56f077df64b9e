#include "engine/protocol/match.h"

void matcher_init(struct matcher *matcher, uint64_t seed)
{
	*matcher = (struct matcher){ .indexed_shapes = 1 };
	list_init(&matcher->arrivals);
	keyed_queue_init(&matcher->posted, seed);
	keyed_queue_init(&matcher->unexpected, seed);
}

void matcher_destroy(struct matcher *matcher)
{
	keyed_queue_destroy(&matcher->posted);
	keyed_queue_destroy(&matcher->unexpected);
}

static struct envelope envelope_of(const struct keyed_node *node)
{
	return (struct envelope){ (uint32_t)(node->key[1] >> 32), (int32_t)node->key[1],
				  node->key[0] };
}

static uint64_t tag_in_shape(struct envelope envelope, unsigned int shape)
{
	return shape & SHAPE_ANY_TAG ? ANY_TAG : envelope.tag;
}

static uint64_t scope_in_shape(struct envelope envelope, unsigned int shape)
{
	return match_scope(envelope.context, shape & SHAPE_ANY_PEER ? ANY_PEER : envelope.peer);
}

static struct keyed_node *oldest(struct keyed_queue *queue, struct envelope envelope,
				 unsigned int shape)
{
	return keyed_queue_oldest(queue, tag_in_shape(envelope, shape),
				  scope_in_shape(envelope, shape));
}

void matcher_post(struct matcher *matcher, struct ordered_node *receive, struct envelope wanted)
{
	unsigned int shape = match_shape(wanted.peer, wanted.tag);

	receive->order = matcher->next_order++;
	if (shape) {
		matcher->receives[shape]++;
		matcher->wild_receives++;
	}
	keyed_queue_add(&matcher->posted, &receive->node, wanted.tag,
			match_scope(wanted.context, wanted.peer));
}

void matcher_unpost(struct matcher *matcher, struct ordered_node *receive)
{
	struct envelope wanted = envelope_of(&receive->node);
	unsigned int shape = match_shape(wanted.peer, wanted.tag);

	if (shape) {
		matcher->receives[shape]--;
		matcher->wild_receives--;
	}
	keyed_queue_remove(&matcher->posted, &receive->node);
}

struct ordered_node *matcher_take_receive(struct matcher *matcher, struct envelope sent)
{
	struct ordered_node *best = NULL;

	for (unsigned int shape = 0; shape < SHAPES; shape++) {
		struct keyed_node *node = !shape || matcher->receives[shape]
						  ? oldest(&matcher->posted, sent, shape)
						  : NULL;
		struct ordered_node *receive =
			node ? container_of(node, struct ordered_node, node) : NULL;

		if (receive && (!best || receive->order < best->order))
			best = receive;
	}
	if (best)
		matcher_unpost(matcher, best);
	return best;
}

struct envelope arrival_envelope(const struct arrival *arrival)
{
	return envelope_of(&arrival->nodes[0]);
}

static void index_arrival(struct matcher *matcher, struct arrival *arrival, struct envelope sent,
			  unsigned int shape)
{
	keyed_queue_add(&matcher->unexpected, &arrival->nodes[shape], tag_in_shape(sent, shape),
			scope_in_shape(sent, shape));
}

void matcher_add_arrival(struct matcher *matcher, struct arrival *arrival, struct envelope sent)
{
	list_append(&matcher->arrivals, &arrival->in_order);
	for (unsigned int shape = 0; shape < SHAPES; shape++) {
		if (matcher->indexed_shapes & 1U << shape)
			index_arrival(matcher, arrival, sent, shape);
	}
}

void matcher_remove_arrival(struct matcher *matcher, struct arrival *arrival)
{
	list_remove(&arrival->in_order);
	for (unsigned int shape = 0; shape < SHAPES; shape++) {
		if (matcher->indexed_shapes & 1U << shape)
			keyed_queue_remove(&matcher->unexpected, &arrival->nodes[shape]);
	}
}

NOINLINE struct arrival *matcher_search_arrivals(struct matcher *matcher, struct envelope wanted)
{
	unsigned int shape = match_shape(wanted.peer, wanted.tag);
	struct keyed_node *node;

	/* A program pays for a wild shape only from the first time that it uses one. */
	if (unlikely(!(matcher->indexed_shapes & 1U << shape))) {
		matcher->indexed_shapes |= 1U << shape;
		list_for_each(entry, &matcher->arrivals) {
			struct arrival *arrival = container_of(entry, struct arrival, in_order);

			index_arrival(matcher, arrival, arrival_envelope(arrival), shape);
		}
	}
	node = oldest(&matcher->unexpected, wanted, shape);
	return node ? container_of(node - shape, struct arrival, nodes) : NULL;
}

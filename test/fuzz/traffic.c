#include "test/fuzz/traffic.h"

#include "test/fuzz/pair.h"
#include "test/fuzz/payload.h"

#include <errno.h>

enum {
	ORDERS_MAX = 16,
	LISTED_MAX = 64 * 64,
};

struct order {
	struct payload payload;
	const uint8_t *expected; /* of a sink, or NULL */
	size_t length;
	bool is_receive;
};

static struct {
	struct weft_request *requests[ORDERS_MAX];
	struct order orders[ORDERS_MAX];
} books[2];

static unsigned int failures;

/* A move that is being posted. */
struct posting {
	struct move move;
	const struct side *own;
	struct order *order;
	struct weft_request **request;
	struct weft_op_options options;
	struct iovec allocated;
};

static struct payload make_source(struct posting *posting)
{
	struct order *order = posting->order;

	if (posting->move.b & MANNER_ALLOCATED) {
		posting->allocated = (struct iovec){ (void *)estate_allocation(posting->move.side),
						     order->length };
		return (struct payload){ 1, &posting->allocated };
	}
	return order->payload = payload_new(order->length, 4UL * posting->move.c, true);
}

static struct payload make_sink(struct posting *posting, const uint8_t *expected)
{
	struct order *order = posting->order;

	order->expected = expected;
	return order->payload = payload_new(order->length, 4UL * posting->move.c, false);
}

static int post_send(struct posting *posting)
{
	struct payload data = make_source(posting);
	uint64_t tag = posting->move.a % TAG_ANY;

	posting->options.flags = posting->move.b & MANNER_TOLD ? WEFT_OP_SYNC : 0;
	if (posting->own->comm)
		return weft_isendv(posting->own->comm, data.segments, data.count,
				   !posting->move.side, tag, &posting->options, posting->request);
	return weft_conn_isendv(posting->own->conn, data.segments, data.count, tag,
				&posting->options, posting->request);
}

static int post_receive(struct posting *posting)
{
	uint64_t tag = posting->move.a < TAG_ANY ? posting->move.a : WEFT_ANY_TAG;
	struct payload data = make_sink(posting, pattern());

	posting->order->is_receive = true;
	if (posting->own->comm)
		return weft_irecvv(posting->own->comm, data.segments, data.count,
				   !posting->move.side, tag, NULL, posting->request);
	return weft_conn_irecvv(posting->own->conn, data.segments, data.count, tag, NULL,
				posting->request);
}

/* Pages that adjoin travel as one. */
static size_t list_pages(const struct posting *posting, size_t gap, struct weft_page *pages)
{
	size_t length = posting->order->length, root = posting->move.b / MANNER_PAGES;
	size_t count = max_u64(min_u64(root * root, length), 1),
	       offset = size_from(posting->move.y);

	for (size_t i = 0; i < count; i++) {
		pages[i] =
			(struct weft_page){ offset, length * (i + 1) / count - length * i / count };
		offset += pages[i].length + gap;
	}
	return count;
}

static int post_put_or_get(struct posting *posting, const struct weft_key *key)
{
	static struct weft_page pages[LISTED_MAX];
	bool is_put = posting->move.kind == MOVE_PUT;
	bool is_known = posting->move.a % DOORS == DOOR_PATTERN;
	size_t count = list_pages(posting, !is_known, pages);
	struct payload data =
		is_put ? make_source(posting)
		       : make_sink(posting, is_known ? pattern() + pages->offset : NULL);

	posting->options.flags = is_put && (posting->move.b & MANNER_TOLD) ? WEFT_OP_NOTIFY : 0;
	if (posting->own->comm)
		return (is_put ? weft_iputv : weft_igetv)(
			posting->own->comm, data.segments, data.count, !posting->move.side, key,
			pages, count, &posting->options, posting->request);
	return (is_put ? weft_conn_iputv : weft_conn_igetv)(posting->own->conn, data.segments,
							    data.count, key, pages, count,
							    &posting->options, posting->request);
}

static int post_atomic(struct posting *posting, const struct weft_key *key)
{
	const struct side *own = posting->own;
	uint64_t offset = size_from(posting->move.y), *previous;
	int peer = !posting->move.side;

	posting->order->payload = payload_new(sizeof(*previous), 0, false);
	previous = posting->order->payload.segments->iov_base;
	if (posting->move.b % 2 && own->comm)
		return weft_icompare_swap(own->comm, peer, key, offset, *previous, 1, previous,
					  NULL, posting->request);
	if (posting->move.b % 2)
		return weft_conn_icompare_swap(own->conn, key, offset, *previous, 1, previous, NULL,
					       posting->request);
	if (own->comm)
		return weft_ifetch_add(own->comm, peer, key, offset, 1, previous, NULL,
				       posting->request);
	return weft_conn_ifetch_add(own->conn, key, offset, 1, previous, NULL, posting->request);
}

/* The greater of the pattern and the pattern is the pattern. */
static int post_reduce(struct posting *posting)
{
	return weft_iallreduce(
		posting->own->comm, pattern(), make_sink(posting, pattern()).segments->iov_base,
		posting->order->length, WEFT_UINT8, WEFT_MAX, NULL, posting->request);
}

static int post(struct posting *posting)
{
	struct move *move = &posting->move;
	const struct side *own = posting->own;
	const struct weft_key *key;

	switch (move->kind) {
	case MOVE_SEND:
		return post_send(posting);
	case MOVE_RECEIVE:
		return post_receive(posting);
	case MOVE_FLUSH:
		return own->comm ? weft_iflush(own->comm, !move->side, NULL, posting->request)
				 : weft_conn_iflush(own->conn, NULL, posting->request);
	case MOVE_REDUCE:
		move->c = 0;
		return post_reduce(posting);
	default:
		key = estate_key(!move->side, move->a % DOORS);
		return (move->kind == MOVE_ATOMIC ? post_atomic : post_put_or_get)(posting, key);
	}
}

static void conclude(struct order *order, int error, size_t received)
{
	size_t length = order->is_receive ? received : order->length;

	failures += error < 0;
	REQUIRE(error <= 0 && length <= order->length);
	if (!pair.has_heard_lies) {
		REQUIRE(error != -EPROTO);
		REQUIRE(error || !order->expected ||
			payload_starts_with(&order->payload, order->expected, length));
	}
	payload_free(&order->payload);
}

static void start(struct move move)
{
	struct posting posting = { move, &pair.sides[move.side], .options = WEFT_OP_OPTIONS_INIT };
	unsigned int slot = 0;
	int rc;

	while (slot < ORDERS_MAX && books[move.side].requests[slot])
		slot++;
	if (slot == ORDERS_MAX)
		return;
	posting.request = &books[move.side].requests[slot];
	posting.order = &books[move.side].orders[slot];
	*posting.order = (struct order){ .length = size_from(move.x) };
	rc = post(&posting);
	if (rc < 0) {
		require_explanation();
		conclude(posting.order, rc, 0);
	}
}

void traffic_play(struct move move)
{
	if (move.kind == MOVE_CANCEL)
		weft_cancel(books[move.side].requests[move.a % ORDERS_MAX]);
	else if (move.kind == MOVE_WITHDRAW)
		estate_withdraw(move.side, move.a % DOORS);
	else
		start(move);
}

static unsigned int count_pending(int side)
{
	unsigned int count = 0;

	for (unsigned int slot = 0; slot < ORDERS_MAX; slot++)
		count += books[side].requests[slot] != NULL;
	return count;
}

unsigned int traffic_collect(int side)
{
	struct weft_status statuses[ORDERS_MAX];
	size_t slots[ORDERS_MAX];
	int count = count_pending(side)
			    ? weft_testsome(ORDERS_MAX, books[side].requests, slots, statuses)
			    : 0;

	REQUIRE(count >= 0);
	for (int i = 0; i < count; i++)
		conclude(&books[side].orders[slots[i]], statuses[i].error, statuses[i].length);
	return count_pending(side);
}

unsigned int traffic_take_failures(void)
{
	unsigned int count = failures;

	failures = 0;
	return count;
}

#include "api/hccl/window.h"

#include "api/hccl/requests.h"
#include "engine/base/bytes.h"

#include <errno.h>
#include <stdlib.h>

enum {
	EXCHANGE_PEERS_MAX = 768,
	OFFER_TAG = 0, /* among the private messages */
};

/*
 * Each side of an exchange sends one. Cancelling the send withdraws it, but the peer may take it
 * before hearing of that. So a call that gives up also sends a retraction: an empty message, with
 * the serial as its tag. That is ahead of any later call's receipt for the peer's own offer.
 */
struct offer {
	struct card card;
	unsigned char serial[8]; /* little-endian, from 1 */
};

struct trade {
	int rank;
	struct weft_request *send, *receive;
	struct offer theirs;
	bool is_done;
};

uint64_t card_size(const struct card *card)
{
	return load64(card->size);
}

static void release_window(struct object *object)
{
	struct window *window = (struct window *)object;

	if (window->region)
		weft_region_deregister(window->region);
	for (int rank = 0; window->links && rank < comm_of(object)->size; rank++)
		free(window->links[rank]);
	free(window->links);
	list_remove(&window->node);
	if (window->context) {
		window->context->window = window->context->windowBase = NULL;
		window->context->windowSize = 0;
	}
}

HcclResult window_new(struct comm *comm, void *base, uint64_t size, struct window **window)
{
	struct window *made = object_new(&comm->owner, KIND_WINDOW, sizeof(*made), release_window);
	HcclResult result;
	int rc;

	if (!made)
		return refuse_memory();
	list_append(&comm->windows, &made->node);
	made->base = base;
	made->links = calloc((size_t)comm->size, sizeof(struct card *));
	store64(made->own.size, size);
	rc = weft_region_register(comm->engine, base, size, WEFT_RIGHT_READ | WEFT_RIGHT_WRITE,
				  NULL, &made->region);
	if (rc == 0)
		rc = weft_region_key(made->region, &made->own.key);
	result = made->links ? translate(rc) : refuse_memory();
	if (result == HCCL_SUCCESS)
		result = window_link(made, comm->rank, &made->own);
	if (result == HCCL_SUCCESS)
		*window = made;
	else
		object_free(&made->object);
	return result;
}

HcclResult window_link(struct window *window, int rank, const struct card *card)
{
	if (!window->links[rank])
		window->links[rank] = malloc(sizeof(*card));
	if (!window->links[rank])
		return refuse_memory();
	*window->links[rank] = *card;
	return HCCL_SUCCESS;
}

HcclResult window_card(const struct window *window, int rank, const struct card **card)
{
	HcclResult result = comm_check_rank(comm_of(&window->object), rank);

	if (result != HCCL_SUCCESS)
		return result;
	*card = window->links[rank];
	return *card ? HCCL_SUCCESS
		     : refuse(HCCL_E_PARA, "the window has not been exchanged with rank %d", rank);
}

HcclResult HcclCommRegister(HcclComm comm, void *addr, uint64_t size, void **handle, uint32_t flag)
{
	struct window *window;
	struct comm *found;
	HcclResult result;

	BEGIN_CALL();
	if (!addr || !handle)
		return refuse_null("addr or handle");
	if (!size)
		return refuse(HCCL_E_PARA, "the size is 0");
	result = object_enter(comm, KIND_COMM, &found);
	if (result != HCCL_SUCCESS)
		return result;
	result = window_new(found, addr, size, &window);
	if (result == HCCL_SUCCESS)
		*handle = window->object.handle;
	owner_leave(&found->owner);
	return result;
}

HcclResult HcclCommDeregister(HcclComm comm, void *handle)
{
	struct object *window;
	struct comm *found;
	HcclResult result;

	BEGIN_CALL();
	result = handle ? object_enter(comm, KIND_COMM, &found) : refuse_null("handle");
	if (result != HCCL_SUCCESS)
		return result;
	window = object_find(&found->owner, handle, KIND_WINDOW);
	if (window)
		object_free(window);
	owner_leave(&found->owner);
	return HCCL_SUCCESS;
}

HcclResult HcclWeftWindowSize(void *window, int rank, uint64_t *size)
{
	const struct card *card;
	struct window *found;
	HcclResult result;

	BEGIN_CALL();
	result = size ? object_enter(window, KIND_WINDOW, &found) : refuse_null("size");
	if (result != HCCL_SUCCESS)
		return result;
	result = window_card(found, rank, &card);
	if (result == HCCL_SUCCESS)
		*size = card_size(card);
	owner_leave(found->object.owner);
	return result;
}

/* Leaves out this rank and repeats. `trades` has room for `count`. */
static HcclResult list_trades(const struct comm *comm, const uint32_t *ranks, uint32_t count,
			      struct trade *trades, int *listed)
{
	*listed = 0;
	for (uint32_t i = 0; i < count; i++) {
		HcclResult result = comm_check_rank(comm, ranks[i]);
		bool is_new = (int)ranks[i] != comm->rank;

		if (result != HCCL_SUCCESS)
			return result;
		for (int earlier = 0; earlier < *listed; earlier++)
			is_new &= trades[earlier].rank != (int)ranks[i];
		if (is_new)
			trades[(*listed)++].rank = (int)ranks[i];
	}
	return HCCL_SUCCESS;
}

static const struct weft_op_options privately = { .size = sizeof(privately),
						  .flags = WEFT_OP_PRIVATE };

static int post_receive(struct weft_comm *comm, struct trade *trade)
{
	return weft_irecv(comm, &trade->theirs, sizeof(trade->theirs), trade->rank, OFFER_TAG,
			  &privately, &trade->receive);
}

/* The receive goes first, so a rank that has taken our offer knows that we will take its own. */
static int start_trade(struct weft_comm *comm, const struct offer *own, struct trade *trade)
{
	const struct weft_op_options options = { .size = sizeof(options),
						 .flags = WEFT_OP_PRIVATE | WEFT_OP_SYNC };
	int rc = post_receive(comm, trade);

	return rc < 0 ? rc
		      : weft_isend(comm, own, sizeof(*own), trade->rank, OFFER_TAG, &options,
				   &trade->send);
}

static bool was_retracted(struct weft_comm *comm, const struct trade *trade)
{
	struct weft_request *receive;

	return weft_irecv(comm, NULL, 0, trade->rank, load64(trade->theirs.serial), &privately,
			  &receive) == 0 &&
	       request_abandon(&receive);
}

static void forget(const struct weft_status *status)
{
}

/* Without a connection the offer has never left, and a retraction would only hold up a close. */
static void give_up(struct weft_comm *comm, const struct offer *own, struct trade *trade)
{
	struct weft_peer_info peer = WEFT_PEER_INFO_INIT;
	struct weft_op_options options = privately;
	bool is_answered = request_abandon(&trade->receive);

	request_abandon(&trade->send);
	options.callback = forget;
	if (!is_answered && weft_comm_info(comm, trade->rank, &peer) == 0 && !peer.error)
		weft_isend(comm, NULL, 0, trade->rank, load64(own->serial), &options, NULL);
}

static HcclResult finish_trade(struct weft_comm *comm, struct trade *trade, int64_t deadline)
{
	int rc = weft_wait(&trade->receive, runtime_time_left(deadline), NULL);

	if (rc == 0)
		rc = weft_wait(&trade->send, runtime_time_left(deadline), NULL);
	while (rc == 0 && was_retracted(comm, trade)) {
		rc = post_receive(comm, trade);
		if (rc == 0)
			rc = weft_wait(&trade->receive, runtime_time_left(deadline), NULL);
	}
	trade->is_done = rc == 0;
	if (rc == -ETIMEDOUT)
		return refuse(HCCL_E_TIMEOUT,
			      "rank %d did not list this one in time (engine.start_timeout)",
			      trade->rank);
	return translate_meeting(rc);
}

/*
 * Posts under the lock, so that the sends and the receives of two threads' calls are in one order.
 * Then pauses the communicator, for the caller to resume. Returns the first failure.
 */
static HcclResult run_trades(struct comm *comm, struct card card, struct trade *trades, int count)
{
	struct weft_comm *native = comm->native;
	struct offer own = { .card = card };
	int64_t deadline = runtime_start_deadline();
	HcclResult result = HCCL_SUCCESS;
	int started = 0;

	store64(own.serial, ++comm->exchanges);
	while (started < count && result == HCCL_SUCCESS) {
		result = translate(start_trade(native, &own, &trades[started]));
		started += result == HCCL_SUCCESS;
	}
	owner_pause(&comm->owner);
	for (int i = 0; i < count; i++) {
		HcclResult outcome =
			i < started ? finish_trade(native, &trades[i], deadline) : result;

		if (outcome != HCCL_SUCCESS)
			give_up(native, &own, &trades[i]);
		if (result == HCCL_SUCCESS)
			result = outcome;
	}
	return result;
}

static HcclResult find_window(const struct comm *comm, void *handle, struct window **window)
{
	*window = object_find(&comm->owner, handle, KIND_WINDOW);
	return *window ? HCCL_SUCCESS
		       : refuse(HCCL_E_NOT_FOUND, "%p is no window of this communicator", handle);
}

static HcclResult exchange(struct comm *comm, void *handle, struct trade *trades, int count)
{
	struct window *window;
	HcclResult traded, result = find_window(comm, handle, &window);

	if (result != HCCL_SUCCESS)
		return result;
	traded = run_trades(comm, window->own, trades, count);
	result = owner_resume(&comm->owner);
	if (result == HCCL_SUCCESS)
		result = find_window(comm, handle, &window);
	for (int i = 0; i < count && result == HCCL_SUCCESS; i++) {
		if (trades[i].is_done)
			result = window_link(window, trades[i].rank, &trades[i].theirs.card);
	}
	return result == HCCL_SUCCESS ? traded : result;
}

HcclResult HcclCommExchangeMem(HcclComm comm, void *windowHandle, uint32_t *peerRanks,
			       uint32_t peerRankNum)
{
	struct trade *trades = NULL;
	struct comm *found;
	HcclResult result;
	int count;

	BEGIN_CALL();
	if (!windowHandle || !peerRanks)
		return refuse_null("windowHandle or peerRanks");
	result = comm_enter_started(comm, &found);
	if (result != HCCL_SUCCESS)
		return result;
	if (!peerRankNum || peerRankNum > min_u64(EXCHANGE_PEERS_MAX, (uint64_t)found->size))
		result =
			refuse(HCCL_E_PARA, "%u ranks are listed, of %d; a call takes from 1 to %d",
			       peerRankNum, found->size, EXCHANGE_PEERS_MAX);
	else if (!(trades = calloc(peerRankNum, sizeof(*trades))))
		result = refuse_memory();
	else
		result = list_trades(found, peerRanks, peerRankNum, trades, &count);
	if (result == HCCL_SUCCESS)
		result = exchange(found, windowHandle, trades, count);
	owner_leave(&found->owner);
	free(trades);
	return result;
}

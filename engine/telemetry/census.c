#include "engine/telemetry/census.h"

#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "engine/setup/party.h"

#include <stdlib.h>

#define ANSWER_NAP (200 * MICROSECOND)

/* One lane's part. Of the lane and the reader, the second to set `is_let_go` frees it. */
struct form {
	struct work work;
	enum census_kind kind;
	struct fifo handles; /* of the lane's endpoints */
	atomic_bool *is_asked;
	atomic_bool is_let_go;
	struct census part;
};

struct walk {
	struct census *census;
	const struct endpoint *endpoint;
};

void census_free(struct census *census)
{
	fifo_free(&census->connections);
}

static void free_form(struct form *form)
{
	fifo_free(&form->handles);
	census_free(&form->part);
	free(form);
}

static void append(struct census *census, struct fifo *fifo, const void *bytes, size_t length)
{
	void *room = length ? fifo_extend(fifo, length) : NULL;

	if (room)
		memcpy(room, bytes, length);
	census->lacks_memory |= length && !room;
}

static struct census_place place_of(const struct endpoint *endpoint, int32_t peer)
{
	return (struct census_place){ endpoint->lane->number, handle_index(endpoint->handle),
				      endpoint_has_ranks(endpoint) ? peer : ANY_PEER };
}

static void note_connection(struct census *census, const struct conn *conn)
{
	struct connection_record record = {
		.place = place_of(conn->endpoint, conn->peer),
		.pending_sends = conn->pending_sends,
		.incoming_transfers = conn->inbound.count,
		.backlog_bytes = fifo_length(&conn->backlog),
		.silence = conn->silence,
	};

	if (conn->state == CONN_OPEN)
		record.unreceived_bytes =
			conn->endpoint->receive_credit - conn->peer_credit - conn->credit_owed;
	query_describe(conn, &record.snapshot);
	append(census, &census->connections, &record, sizeof(record));
}

/* Makes room among the oldest, in order. Returns NULL for one that is too young. */
static struct request_record *place_by_age(struct census *census, uint64_t started_at)
{
	unsigned int at = census->oldest_count;

	while (at && census->oldest[at - 1].started_at > started_at)
		at--;
	if (at == CENSUS_OLDEST_MAX)
		return NULL;
	census->oldest_count += census->oldest_count < CENSUS_OLDEST_MAX;
	memmove(&census->oldest[at + 1], &census->oldest[at],
		(census->oldest_count - 1 - at) * sizeof(*census->oldest));
	return &census->oldest[at];
}

static void note_request(const struct walk *walk, const struct request *request)
{
	const struct endpoint *endpoint = walk->endpoint;
	struct request_record *record = place_by_age(walk->census, request->started_at);
	int32_t peer = endpoint_has_ranks(endpoint) ? request->peer : 0;
	const struct conn *conn = peer == ANY_PEER ? NULL : endpoint->peers[peer].conn;

	walk->census->pending++;
	if (!record)
		return;
	*record = (struct request_record){ .place = place_of(endpoint, peer),
					   .started_at = request->started_at,
					   .tag = request->tag,
					   .length = request->buffer.length,
					   .context = request->context & CONTEXT_MAX,
					   .operation = request->operation,
					   .stage = request->stage };
	if (conn)
		memcpy(record->address, conn->terms.address, sizeof(record->address));
}

static void note_posted(struct keyed_node *node, void *walk)
{
	note_request(walk, container_of(node, struct request, posted.node));
}

/* One-sided operations are on a list of their own as well, and the peer's are no requests of ours.
 */
static void note_message(const struct walk *walk, const struct request *request)
{
	if (request && !request->is_one_sided && !request_is_served(request))
		note_request(walk, request);
}

static void note_transfers(const struct walk *walk, const struct transfers *table)
{
	for (uint32_t i = 0; i < table->used; i++) {
		if (table->entries[i].id)
			note_message(walk, table->entries[i].request);
	}
}

static void note_requests(const struct walk *walk, struct conn *conn)
{
	list_for_each(node, &conn->queue)
		note_message(walk, container_of(node, struct request, node));
	note_transfers(walk, &conn->outbound);
	note_transfers(walk, &conn->inbound);
	list_for_each(node, &conn->one_sided)
		note_request(walk, container_of(node, struct access, posted.in_order)->request);
}

static void note_endpoint(struct form *form, struct endpoint *endpoint)
{
	struct walk walk = { &form->part, endpoint };

	if (form->kind == CENSUS_PENDING)
		keyed_queue_visit(&endpoint->matcher.posted, note_posted, &walk);
	for (int32_t peer = 0; peer < endpoint->size; peer++) {
		struct conn *conn = endpoint->peers[peer].conn;

		if (conn && form->kind == CENSUS_PENDING)
			note_requests(&walk, conn);
		else if (conn)
			note_connection(&form->part, conn);
	}
}

static void fill_in(struct lane *lane, struct work *work)
{
	struct form *form = container_of(work, struct form, work);

	for (size_t at = 0; at < fifo_length(&form->handles); at += sizeof(uint64_t)) {
		uint64_t handle = *(uint64_t *)fifo_at(&form->handles, at);
		struct endpoint *endpoint = handle_on_lane(handle, handle_kind(handle), lane);

		if (endpoint)
			note_endpoint(form, endpoint);
	}
	atomic_store(form->is_asked, false);
	/* Publishes the part to collect(). */
	if (atomic_exchange(&form->is_let_go, true))
		free_form(form);
}

/* A lane that is stuck gets no second form, or they would pile up in its inbox. */
static struct form *make_form(struct census *census, struct engine *engine, unsigned int index,
			      enum census_kind kind)
{
	atomic_bool *is_asked = &engine->telemetry.is_asked[index];
	struct form *form;

	if (atomic_load(is_asked)) {
		census->silent_lanes |= UINT64_C(1) << engine->lanes[index]->number;
		return NULL;
	}
	form = calloc(1, sizeof(*form));
	census->lacks_memory |= !form;
	if (!form)
		return NULL;
	form->work.run = fill_in;
	form->kind = kind;
	form->is_asked = is_asked;
	atomic_store(is_asked, true);
	return form;
}

static void list_endpoints(struct census *census, struct setup *setup, struct form *const *forms)
{
	if (setup_enter(setup) < 0)
		return;
	list_for_each(node, &setup->parties) {
		const struct endpoint *endpoint = container_of(node, struct party, node)->endpoint;
		struct form *form = forms[endpoint->lane->index];

		if (form)
			append(census, &form->handles, &endpoint->handle, sizeof(endpoint->handle));
	}
	setup_leave(setup);
}

static void merge(struct census *census, const struct census *part)
{
	if (fifo_length(&part->connections))
		append(census, &census->connections, fifo_at(&part->connections, 0),
		       fifo_length(&part->connections));
	for (unsigned int i = 0; i < part->oldest_count; i++) {
		struct request_record *record = place_by_age(census, part->oldest[i].started_at);

		if (record)
			*record = part->oldest[i];
	}
	census->pending += part->pending;
	census->lacks_memory |= part->lacks_memory;
}

static void collect(struct census *census, struct form *form, const struct lane *lane,
		    uint64_t deadline)
{
	while (!atomic_load(&form->is_let_go) && clock_now() < deadline)
		fd_sleep(-1, -1, clock_now() + ANSWER_NAP);
	if (atomic_exchange(&form->is_let_go, true)) {
		merge(census, &form->part);
		free_form(form);
	} else {
		census->silent_lanes |= UINT64_C(1) << lane->number;
	}
}

void census_take(struct census *census, struct engine *engine, enum census_kind kind,
		 uint64_t deadline)
{
	const unsigned int count = engine->lane_count;
	struct form *forms[LANES_MAX] = { 0 };

	for (unsigned int i = 0; i < count; i++)
		forms[i] = make_form(census, engine, i, kind);
	list_endpoints(census, &engine->setup, forms);
	for (unsigned int i = 0; i < count; i++) {
		if (forms[i])
			lane_post(engine->lanes[i], &forms[i]->work);
	}
	for (unsigned int i = 0; i < count; i++) {
		if (forms[i])
			collect(census, forms[i], engine->lanes[i], deadline);
	}
}

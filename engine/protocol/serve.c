#include "engine/protocol/serve.h"

#include "engine/protocol/bulk.h"
#include "engine/protocol/errands.h"
#include "engine/protocol/payload.h"
#include "engine/protocol/receive.h"
#include "engine/protocol/refusal.h"
#include "engine/protocol/staging.h"
#include "engine/protocol/transmit.h"

/* What the steps of an operation return, besides a negative errno for a doomed connection. */
enum outcome {
	REFUSED,
	PASSED
};

static uint64_t id_of(const struct request *request)
{
	return request->transfer.id & ~TRANSFER_REVERSED;
}

static void leave_region(struct request *request)
{
	list_remove(&request->access->served.in_region.node);
	list_remove(&request->access->served.in_parent.node);
	request_free(this_caller, request);
}

/* Every CANCEL before it has been acted on. A peer asks again only after giving up on the last. */
void serve_on_flush(struct conn *conn, uint64_t id)
{
	conn->held_flush = conn->draining_puts ? id : 0;
	if (!conn->draining_puts)
		transmit_control(conn, &(struct frame){ FRAME_FINISH, 0, { id } });
}

static void end_put_on_gpu(struct request *request)
{
	struct conn *conn = request->access->served.conn;

	leave_region(request);
	if (!--conn->draining_puts && conn->held_flush)
		serve_on_flush(conn, conn->held_flush);
}

static void end(struct request *request, bool finished)
{
	struct access *access = request->access;
	struct conn *conn = access->served.conn;

	errands_recall(conn, request);
	if (request->operation == OP_SERVE_GET && request->transfer.moved)
		bulk_withdraw(conn, request, finished);
	list_remove(&request->node);
	conn->pages_served -= access->pages_open;
	transfers_forget(&conn->inbound, transfers_find(&conn->inbound, id_of(request)));
	if (!request_is_on_gpu(request)) {
		leave_region(request);
		return;
	}
	conn->draining_puts += request->operation == OP_SERVE_PUT;
	staging_end(request, request->operation == OP_SERVE_PUT ? end_put_on_gpu : leave_region);
}

void serve_abandon(struct request *request)
{
	end(request, false);
}

static void refuse(struct request *request, enum refusal refusal, const struct page *page)
{
	const struct access *access = request->access;

	/* First, while the initiator still keeps open what is being read. */
	errands_recall(access->served.conn, request);
	refusal_send(access->served.conn, id_of(request), refusal, page, access->served.region);
	end(request, false);
}

void serve_cut_short(struct request *request, enum refusal refusal)
{
	refuse(request, refusal, NULL);
}

bool serve_finish_put(struct request *request)
{
	if (request_is_on_gpu(request) && staging_settle(request) < 0) {
		staging_give_up(request);
		return false;
	}
	transmit_control(request->access->served.conn,
			 &(struct frame){ FRAME_FINISH, FINISH_RECEIVED, { id_of(request) } });
	end(request, true);
	return true;
}

void serve_on_got(struct conn *conn, uint64_t id)
{
	struct request *request = payload_source(conn, id | TRANSFER_REVERSED);

	if (request)
		end(request, true);
}

/* Every first frame starts with the transfer's id, the key's id and the seal. */
static enum refusal check_key(struct conn *conn, const struct frame *frame, enum right right,
			      struct region **found)
{
	struct endpoint *endpoint = conn->endpoint;
	enum refusal refusal = conn->discarding
				       ? REFUSAL_CLOSED
				       : region_find(endpoint->registry, conn->lane,
						     frame->fields[1], frame->fields[2], found);
	const struct region *region = *found;

	if (refusal)
		return refusal;
	if (region->parent &&
	    (region->grantee.endpoint != endpoint->handle || region->grantee.peer != conn->peer))
		return REFUSAL_OTHER_PEER;
	return region->rights & right ? REFUSAL_NONE : REFUSAL_NO_RIGHT;
}

/* The last check, so that an operation which fails another does not use up a grant. */
static enum refusal let_in(struct conn *conn, struct region *region)
{
	if (region->rights & RIGHT_ONCE) {
		if (region->used)
			return REFUSAL_USED;
		region->used = true;
	}
	conn->counters.one_sided_served++;
	return REFUSAL_NONE;
}

static struct request *new_request(enum operation operation, uint32_t page_count,
				   const struct region *region)
{
	struct request *request = request_new(this_caller, operation);

	if (!request ||
	    (request_access(request) && pages_start(&request->access->pages, page_count) == 0 &&
	     (region->path == REGION_ON_HOST || staging_attach(request, NULL, 0) == 0)))
		return request;
	request_free(this_caller, request);
	return NULL;
}

static uint32_t page_count_of(const struct frame *frame)
{
	return frame->type == FRAME_GET ? frame->argument & ~GET_IS_PACED : frame->argument;
}

static void enrol(struct conn *conn, struct request *request, struct region *region,
		  const struct frame *frame)
{
	struct access *access = request->access;

	bulk_reset(request, frame->fields[0] | (frame->type == FRAME_GET ? TRANSFER_REVERSED : 0));
	request->transfer.is_paced = frame->argument & GET_IS_PACED;
	list_init(&request->node);
	conn->pages_served += access->pages_open = page_count_of(frame);
	access->served.conn = conn;
	access->served.region = region;
	access->served.in_region.request = access->served.in_parent.request = request;
	list_append(region_served_on(region, conn->lane), &access->served.in_region.node);
	list_init(&access->served.in_parent.node);
	if (region->parent)
		list_append(region_served_on(region->parent, conn->lane),
			    &access->served.in_parent.node);
	if (request_is_on_gpu(request))
		staging_start_served(request, region);
}

/* Sets `*request` only if it has passed. */
static int begin(struct conn *conn, const struct frame *frame, struct request **request)
{
	bool is_get = frame->type == FRAME_GET;
	uint32_t pages = page_count_of(frame);
	struct region *region = NULL;
	struct transfer *transfer;
	struct request *serving;
	enum refusal refusal;
	int rc;

	if (!pages || pages > PAGES_MAX || pages > PAGES_OPEN_MAX - conn->pages_served)
		return conn_doom_protocol(conn, "it listed no pages, or more than it may");
	refusal = check_key(conn, frame, is_get ? RIGHT_READ : RIGHT_WRITE, &region);
	serving = refusal ? NULL : new_request(is_get ? OP_SERVE_GET : OP_SERVE_PUT, pages, region);
	if (!serving) {
		refusal_send(conn, frame->fields[0], refusal ? refusal : REFUSAL_NO_MEMORY, NULL,
			     NULL);
		return REFUSED;
	}
	rc = receive_learn(conn, frame->fields[0], &transfer);
	if (rc < 0) {
		request_free(this_caller, serving);
		return rc;
	}
	*request = transfer->request = serving;
	enrol(conn, serving, region, frame);
	return PASSED;
}

static bool is_listed(const struct access *access)
{
	return access->pages.count == access->pages_open;
}

static int add_pages(struct request *request, const char *list, size_t count)
{
	struct access *access = request->access;
	struct conn *conn = access->served.conn;
	enum refusal refusal;

	for (size_t i = 0; i < count; i++, list += PAGE_BYTES) {
		struct page page = { load64(list), load64(list + 8) };

		atomic_signal_fence(memory_order_seq_cst); /* it is read once, and then checked */
		refusal = region_check_page(access->served.region, page);
		if (unlikely(refusal)) {
			refuse(request, refusal, &page);
			return REFUSED;
		}
		if (unlikely(page.length > INT64_MAX - access->pages.length ||
			     (!page.length && access->pages_open > 1)))
			return conn_doom_protocol(conn, "a list of pages is impossible");
		pages_append(&access->pages, page);
	}
	refusal = is_listed(access) ? let_in(conn, access->served.region) : REFUSAL_NONE;
	if (refusal)
		refuse(request, refusal, NULL);
	return refusal ? REFUSED : PASSED;
}

/* The word at `offset`, which is in the region; or NULL if it is not an aligned one. */
static _Atomic uint64_t *word_at(const struct region *region, uint64_t offset)
{
	uint64_t length = sizeof(uint64_t);
	struct iovec span;

	buffer_spans(&region->memory, offset, &length, &span, 1);
	return length == sizeof(uint64_t) && (uintptr_t)span.iov_base % length == 0 ? span.iov_base
										    : NULL;
}

static void write_whole(struct request *request, const char *bytes, uint64_t length)
{
	const struct access *access = request->access;
	_Atomic uint64_t *word = NULL;
	uint64_t value;

	if (length == sizeof(value) && access->pages.count == 1 && !request_is_on_gpu(request))
		word = word_at(access->served.region, pages_at(&access->pages, 0).offset);
	if (!word) {
		payload_write(request, 0, bytes, length);
		return;
	}
	/* The application may be watching it, and may change it as soon as it sees it. */
	memcpy(&value, bytes, sizeof(value));
	atomic_store_explicit(word, value, memory_order_release);
}

static bool answer_get_at_once(struct conn *conn, struct request *request)
{
	uint64_t length = request->access->pages.length;
	size_t size = frame_header_size(FRAME_RESULT) + length;
	struct frame frame = { FRAME_RESULT, 0, { id_of(request) } };
	void *room;

	if (!length) {
		transmit_control(conn, &frame);
		return true;
	}
	if (length > conn_payload_max(conn, FRAME_RESULT) || request->transfer.is_paced ||
	    request_is_on_gpu(request))
		return false;
	room = transmit_reserve(conn, size);
	if (!room)
		return false;
	payload_read(request, 0, frame_encode(room, &frame), length);
	transmit_commit(conn, size);
	return true;
}

static void start_moving(struct conn *conn, struct request *request)
{
	uint64_t length = request->access->pages.length;

	if (request->operation == OP_SERVE_GET) {
		if (answer_get_at_once(conn, request))
			end(request, true);
		else
			bulk_start(conn, request, length);
		return;
	}
	request->transfer.wanted = length;
	if (!length)
		serve_finish_put(request);
	else if (conn->replays)
		transmit_control(conn,
				 &(struct frame){ FRAME_ACCEPT, 0, { id_of(request), length } });
}

static int take_listed(struct conn *conn, struct request *request, const char *list, size_t length)
{
	const struct access *access = request->access;
	int rc;

	if (length % PAGE_BYTES || is_listed(access) ||
	    length / PAGE_BYTES > access->pages_open - access->pages.count)
		return conn_doom_protocol(conn, "it listed more pages than it had announced");
	rc = add_pages(request, list, length / PAGE_BYTES);
	if (rc == PASSED && is_listed(access))
		start_moving(conn, request);
	return rc;
}

static int take_whole(struct conn *conn, struct request *request, const char *payload,
		      size_t length)
{
	size_t list_length = (size_t)request->access->pages_open * PAGE_BYTES;
	int rc = list_length <= length ? add_pages(request, payload, list_length / PAGE_BYTES)
				       : PASSED;

	if (rc != PASSED)
		return rc;
	if (list_length + request->access->pages.length != length)
		return conn_doom_protocol(conn, "a put's payload does not match its pages");
	if (request_is_staged(request))
		return conn_doom_protocol(conn, "it ignored that a key is paced");
	write_whole(request, payload + list_length, length - list_length);
	return serve_finish_put(request) ? PASSED : REFUSED;
}

/* The peer has spent credit on the notification, whether or not it is to be delivered. */
static int notify(struct conn *conn, uint64_t tag, bool has_landed)
{
	if (!has_landed)
		return receive_refund(conn, 0);
	return receive_on_message(
		conn, &(struct incoming){ .envelope = { 0, conn->peer, tag }, .payload = "" });
}

int serve_on_transfer(struct conn *conn, const struct frame *frame, const char *payload,
		      size_t length)
{
	struct request *request = NULL;
	int rc = begin(conn, frame, &request);

	if (request)
		rc = frame->type == FRAME_PUT || frame->type == FRAME_GET
			     ? take_listed(conn, request, payload, length)
			     : take_whole(conn, request, payload, length);
	if (rc < 0)
		return rc;
	return frame->type == FRAME_PUT_NOTIFY ? notify(conn, frame->fields[3], rc == PASSED) : 0;
}

int serve_on_pages(struct conn *conn, uint64_t id, const char *payload, size_t length)
{
	struct request *request = transfers_request(&conn->inbound, id);
	int rc;

	if (!request)
		return 0; /* refused meanwhile */
	if (!request_is_served(request))
		return conn_doom_protocol(conn, "it listed pages for a message");
	rc = take_listed(conn, request, payload, length);
	return rc < 0 ? rc : 0;
}

static enum refusal apply(const struct registry *registry, const struct frame *frame,
			  _Atomic uint64_t *word, uint64_t *value)
{
	enum errand_kind kind =
		frame->type == FRAME_FETCH_ADD ? ERRAND_FETCH_ADD : ERRAND_COMPARE_SWAP;
	struct fabric *fabric = registry->fabric;

	if (!fabric)
		atomic_by_cpu(kind, word, frame->fields[4], value);
	else if (fabric->driver->rdma->apply(fabric, kind, word, frame->fields[4], value) < 0)
		return REFUSAL_DEVICE_FAILED;
	return REFUSAL_NONE;
}

void serve_on_atomic(struct conn *conn, const struct frame *frame)
{
	struct page page = { frame->fields[3], sizeof(uint64_t) };
	uint64_t value = frame->fields[5];
	struct region *region = NULL;
	enum refusal refusal = check_key(conn, frame, RIGHT_ATOMIC, &region);
	const struct page *culprit = refusal ? NULL : &page;
	_Atomic uint64_t *word = NULL;

	if (!refusal)
		refusal = region_check_page(region, page);
	if (!refusal) {
		word = word_at(region, page.offset);
		refusal = word ? let_in(conn, region) : REFUSAL_MISALIGNED;
	}
	if (!refusal)
		refusal = apply(conn->endpoint->registry, frame, word, &value);
	if (refusal) {
		refusal_send(conn, frame->fields[0], refusal, culprit, region);
		return;
	}
	transmit_control(conn, &(struct frame){ FRAME_VALUE, 0, { frame->fields[0], value } });
}

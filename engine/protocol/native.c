#include "engine/protocol/native.h"

#include "engine/memory/access.h"
#include "engine/protocol/bulk.h"
#include "engine/protocol/endpoint.h"
#include "engine/protocol/errands.h"
#include "engine/protocol/one_sided.h"
#include "engine/protocol/paths.h"
#include "engine/protocol/send.h"
#include "engine/protocol/staging.h"

#include <errno.h>

enum {
	WORD = sizeof(uint64_t),
	/* Pages that average less share frames, where each would take a work request. */
	PAGE_BYTES_MIN = 512,
};

static bool is_in_reach(const struct access *access)
{
	for (uint32_t i = 0; i < access->pages.count; i++) {
		struct page page = pages_at(&access->pages, i);

		if (page.length > access->posted.key.length ||
		    page.offset > access->posted.key.length - page.length)
			return false;
	}
	return true;
}

static bool can_carry(const struct path *path, const struct request *request)
{
	const struct link *link = path->source.link;
	const struct device_keys *keys = &request->access->posted.key.devices;
	unsigned int usable = keys->devices;

	if (path->state != PATH_UP || path->awaits_peer || !link->driver->rdma)
		return false;
	if (operation_is_atomic(request->operation))
		usable &= link->does_atomics ? keys->atomic_devices : 0;
	if (request_is_on_gpu(request) && !link->driver->rdma->reaches(link, staging_pin(request)))
		return false;
	return usable >> link->peer_device & 1;
}

static struct path *first_usable(const struct conn *conn, const struct request *request)
{
	if (can_carry(conn->primary, request))
		return conn->primary;
	for (unsigned int i = 0; i < conn->terms.links; i++) {
		const struct path *path = &conn->paths[i];

		if (can_carry(path, request))
			return (struct path *)path;
	}
	return NULL;
}

static bool is_aligned_word(const struct access *access)
{
	return access->pages.count == 1 && access->pages.length == WORD &&
	       (access->posted.key.devices.address + pages_at(&access->pages, 0).offset) % WORD ==
		       0;
}

/* Doing it twice could show, so one that is lost cannot be done again. */
static bool is_single_store(const struct request *request)
{
	return request->operation != OP_GET && is_aligned_word(request->access);
}

bool native_suits(const struct conn *conn, const struct request *request)
{
	const struct access *access = request->access;
	enum right right = request->operation == OP_PUT	  ? RIGHT_WRITE
			   : request->operation == OP_GET ? RIGHT_READ
							  : RIGHT_ATOMIC;

	if (!(access->posted.key.rights & right) || access->posted.has_fallen_back ||
	    request_is_staged(request) || !access->pages.length ||
	    (right == RIGHT_ATOMIC && !is_aligned_word(access)))
		return false;
	if (access->pages.count > 1 && access->pages.length / access->pages.count < PAGE_BYTES_MIN)
		return false;
	/* One frame then does it all, and sooner. */
	if (access->posted.notifies && access->pages.length <= conn->eager_max / 2)
		return false;
	/* Frames are replayed exactly once when a link fails. */
	if (conn->replays && is_single_store(request) &&
	    (right != RIGHT_ATOMIC || !conn->endpoint->risks_atomics))
		return false;
	return first_usable(conn, request) && is_in_reach(access);
}

static enum errand_kind kind_of(enum operation operation)
{
	if (operation_is_atomic(operation))
		return operation == OP_FETCH_ADD ? ERRAND_FETCH_ADD : ERRAND_COMPARE_SWAP;
	return operation == OP_PUT ? ERRAND_WRITE : ERRAND_READ;
}

static uint64_t start_on(struct path *path, struct request *request, struct errand *errand)
{
	errand->key = request->access->posted.key.devices.keys[path->source.link->peer_device];
	return errand_start(path, request, errand);
}

static uint64_t start_striped(struct conn *conn, struct path *first, struct request *request,
			      struct errand *errand)
{
	uint64_t whole = request->transfer.wanted;
	bool has_tried = false;

	/* Short ones keep to one link, where a burst of them shares a doorbell. */
	for (unsigned int turn = 0; whole > conn->eager_max && turn < conn->terms.links; turn++) {
		struct path *path = paths_stripe(conn, turn, whole);
		uint64_t taken;

		if (!path || !can_carry(path, request))
			continue;
		has_tried = true;
		taken = start_on(path, request, errand);
		if (taken) {
			paths_took_stripe(path);
			return taken;
		}
	}
	return has_tried ? 0 : start_on(first, request, errand);
}

static void settle(struct conn *conn, struct request *request)
{
	struct access *access = request->access;

	if (request->errands || list_is_linked(&request->node))
		return;
	if (access->posted.outcome == ERRAND_DONE) {
		conn->counters.one_sided_native++;
		one_sided_finish(conn, request);
	} else if (access->posted.outcome == ERRAND_LOST && is_single_store(request)) {
		one_sided_fail(conn, request, -EIO,
			       conn_reason(conn,
					   "may or may not have got an atomic or one-word put: "
					   "its RDMA path failed on the way; see the log"));
	} else {
		access->posted.has_fallen_back = true;
		conn->counters.one_sided_started--;
		send_requeue(conn, request);
	}
}

static void note_failure(struct request *request, enum errand_outcome outcome)
{
	if (outcome > request->access->posted.outcome)
		request->access->posted.outcome = (uint8_t)outcome;
	list_remove(&request->node);
}

void native_on_errand(struct conn *conn, struct request *request, enum errand_outcome outcome)
{
	if (outcome != ERRAND_DONE)
		note_failure(request, outcome);
	settle(conn, request);
}

/* Returns false if it has started nothing. */
static bool start_next(struct conn *conn, struct path *first, struct request *request)
{
	const struct access *access = request->access;
	uint64_t offset = request->transfer.moved, whole = request->transfer.wanted, taken;
	struct remote_span remote[LINK_SPANS_MAX];
	struct iovec local[LINK_SPANS_MAX];
	struct errand errand = {
		.kind = kind_of(request->operation),
		.local = local,
		.remote = remote,
		.length = min_u64(whole - offset, paths_stripe_length(conn, whole)),
		.operand = access->posted.operand,
		.expected = access->posted.expected,
		.label = { request->transfer.id | TRANSFER_REVERSED, COOKIE_NATIVE, offset },
	};

	errand.remote_count = pages_remote_spans(&access->pages, access->posted.key.devices.address,
						 offset, &errand.length, remote, LINK_SPANS_MAX);
	if (!operation_is_atomic(request->operation))
		errand.local_count = buffer_spans(&request->buffer, offset, &errand.length, local,
						  LINK_SPANS_MAX);
	taken = start_striped(conn, first, request, &errand);
	request->transfer.moved += taken;
	return taken;
}

bool native_advance(struct conn *conn, struct request *request)
{
	struct path *first = first_usable(conn, request);

	if (!first) {
		note_failure(request, ERRAND_REFUSED);
		settle(conn, request);
		return true;
	}
	if (!start_next(conn, first, request))
		return false;
	if (request->transfer.moved == request->transfer.wanted)
		list_remove(&request->node);
	return true;
}

bool native_start(struct conn *conn, struct request *request)
{
	uint64_t length = request->access->pages.length;

	if (!send_open_unannounced(conn, request))
		return false;
	list_remove(&request->node);
	request->is_native = true;
	request->access->posted.outcome = ERRAND_DONE;
	request->transfer.wanted = length;
	if (!bulk_is_waiting(conn))
		start_next(conn, first_usable(conn, request), request);
	if (request->transfer.moved < length)
		bulk_start(conn, request, length);
	return true;
}

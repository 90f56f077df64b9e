/* An endpoint's own life: creation, closing and freeing. */
#include "engine/protocol/endpoint.h"

#include "engine/base/token.h"
#include "engine/memory/region.h"
#include "engine/progress/wait.h"
#include "engine/protocol/receive.h"

#include <errno.h>
#include <stdlib.h>

static void destroy(void *object)
{
	struct endpoint *endpoint = object;

	for (int peer = 0; endpoint->peers && peer < endpoint->size; peer++) {
		conn_free(endpoint->peers[peer].conn);
		reason_put(endpoint->peers[peer].unreported_reason);
	}
	request_unreserve(endpoint->spare_closer);
	matcher_destroy(&endpoint->matcher);
	collectives_destroy(&endpoint->collectives);
	free(endpoint->peer_memory);
	free(endpoint);
}

int endpoint_create(const struct endpoint_spec *spec, struct endpoint **created)
{
	struct endpoint *endpoint;
	struct token seed;
	int rc = token_random(&seed);

	if (rc < 0)
		return rc;
	endpoint = aligned_alloc(CACHE_LINE, sizeof(*endpoint));
	if (!endpoint)
		return fail(-ENOMEM, "no memory for a connection");
	*endpoint = (struct endpoint){
		.lane = spec->lane,
		.peer_memory = calloc((size_t)spec->size + 1, sizeof(struct peer)),
		.size = spec->size,
		.rank = spec->rank,
		.engine = spec->registry->engine,
		.is_ordered = spec->is_ordered,
		.keeper = spec->keeper,
		.registry = spec->registry,
		.peer_timeout = spec->settings->engine.peer_timeout,
		.failover_time = spec->settings->engine.failover_time,
		.receive_credit = spec->settings->engine.receive_credit,
		.risks_atomics = spec->settings->verbs.atomics == AGENT_DEVICE,
		.queue = spec->queue,
		.user_data = spec->user_data,
		.reports_connect = spec->reports_connect,
		.spare_closer = request_reserve(OP_CALL),
	};
	/* Aligned by hand, since only calloc() leaves the pages of unused ranks untouched. */
	endpoint->peers = (struct peer *)round_up((uintptr_t)endpoint->peer_memory, CACHE_LINE);
	matcher_init(&endpoint->matcher, load64(seed.bytes));
	list_init(&endpoint->claims);
	list_init(&endpoint->held_flushes);
	collectives_init(&endpoint->collectives);
	if (endpoint->peers && endpoint->spare_closer)
		endpoint->handle = handle_create(spec->rank < 0 ? HANDLE_CONN : HANDLE_COMM,
						 endpoint, spec->lane, destroy);
	if (!endpoint->handle) {
		destroy(endpoint);
		return fail(-ENOMEM, "no memory for a table of %d peers", spec->size);
	}
	*created = endpoint;
	return 0;
}

static void release_closer(struct endpoint *endpoint, const struct conn *failed)
{
	endpoint->keeper->stop(endpoint->keeper);
	if (endpoint->closer)
		request_fail(endpoint->lane, endpoint->closer, failed ? failed->error : 0,
			     failed ? failed->reason : NULL);
	endpoint->closer = NULL;
}

static void linger_less(struct endpoint *endpoint)
{
	if (--endpoint->lingering || !endpoint->closing)
		return;
	release_closer(endpoint, endpoint->unacknowledged);
	endpoint->keeper->retire(endpoint->keeper);
}

/* A close that is not graceful waits for no connection. */
static void release_hasty_closer(struct endpoint *endpoint)
{
	if (endpoint->closing && endpoint->close_mode != CLOSE_GRACEFUL && !endpoint->draining)
		release_closer(endpoint, NULL);
}

void endpoint_begin_drain(struct endpoint *endpoint)
{
	endpoint->draining++;
	endpoint->lingering++;
}

void endpoint_end_drain(struct endpoint *endpoint)
{
	endpoint->draining--;
	release_hasty_closer(endpoint);
	linger_less(endpoint);
}

void endpoint_conn_ended(struct conn *conn)
{
	struct endpoint *endpoint = conn->endpoint;
	const struct reason *unreported = endpoint->peers[conn->peer].unreported_reason;
	bool in_good_order = conn->error == -EPIPE || conn->error == -ECANCELED;

	if (unreported)
		log_write(LOG_WARN, "no flush reported that %s", unreported->text);
	if (!in_good_order &&
	    (conn->counters.messages_sent || conn->lost_unreported || conn->error == -ETIMEDOUT) &&
	    !endpoint->unacknowledged)
		endpoint->unacknowledged = conn;
	linger_less(endpoint);
}

static void close_on_lane(struct lane *lane, struct work *work)
{
	struct endpoint *endpoint = container_of(work, struct endpoint, close_work);

	breakdown_on_close(endpoint);
	endpoint->closing = true;
	endpoint->lingering++; /* until every connection has been told */
	for (int peer = 0; endpoint->close_mode != CLOSE_GRACEFUL && peer < endpoint->size;
	     peer++) {
		struct conn *conn = endpoint->peers[peer].conn;

		if (conn && endpoint->close_mode == CLOSE_FORCE)
			conn_fall_silent(conn);
		if (conn)
			conn_halt(conn);
	}
	collectives_close(endpoint);
	receive_close(endpoint);
	for (int peer = 0; peer < endpoint->size; peer++) {
		if (endpoint->peers[peer].conn)
			conn_close(endpoint->peers[peer].conn, endpoint->close_mode);
	}
	/* The copies may be behind a CUDA stream that only this lane can let go. */
	if (endpoint->draining && endpoint->closer && endpoint->closer_holds_lane) {
		request_fail(lane, endpoint->closer, -EINPROGRESS, NULL);
		endpoint->closer = NULL;
	}
	release_hasty_closer(endpoint);
	linger_less(endpoint);
}

static void start_closing(struct endpoint *endpoint, enum close_mode mode, struct request *closer)
{
	endpoint->close_mode = mode;
	endpoint->closer = closer;
	endpoint->close_work.run = close_on_lane;
	lane_post(endpoint->lane, &endpoint->close_work);
}

void endpoint_abandon(uint64_t handle, enum close_mode mode)
{
	struct endpoint *endpoint = handle_revoke(handle, handle_kind(handle));

	if (endpoint)
		start_closing(endpoint, mode, NULL);
}

int endpoint_close(struct caller *self, uint64_t handle, enum handle_kind kind,
		   enum close_mode mode)
{
	struct endpoint *endpoint = handle_revoke(handle, kind);
	struct lane *inside = caller_lane(self), *lane;
	struct request *closer;
	uint64_t closer_handle;
	int rc;

	if (!endpoint)
		return handle_refuse(kind);
	if (inside && mode == CLOSE_GRACEFUL)
		mode = CLOSE_NOWAIT;
	lane = endpoint->lane;
	if (inside && inside != lane) {
		start_closing(endpoint, mode, NULL);
		return fail(-EINPROGRESS, "the connection's own lane will close it");
	}
	closer = endpoint->spare_closer;
	endpoint->spare_closer = NULL;
	closer_handle = request_handle(closer);
	request_publish(closer, lane);
	endpoint->closer_holds_lane = inside;
	start_closing(endpoint, mode, closer);
	rc = wait_for_work(self, closer, closer_handle, lane) ? request_explain(closer) : 0;
	if (rc == -EINPROGRESS)
		failure_set("its requests will end once their GPU copies have");
	request_free(self, closer);
	return rc;
}

static void free_on_lane(struct lane *lane, struct work *work)
{
	handle_put(container_of(work, struct endpoint, free_work)->handle);
}

/* Every thread that found the endpoint has pushed its work by now, so this comes last. */
void endpoint_dispose(struct endpoint *endpoint)
{
	endpoint->free_work.run = free_on_lane;
	lane_post(endpoint->lane, &endpoint->free_work);
}

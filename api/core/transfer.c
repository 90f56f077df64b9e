#include "api/core/transfer.h"

#include "api/core/gpu.h"
#include "engine/progress/event_queue.h"
#include "engine/protocol/query.h"
#include "engine/protocol/withdrawal.h"

#include <stdio.h>

static void run_callback(struct request *request)
{
	weft_callback callback = (weft_callback)request->report.function;
	struct weft_status status;

	status_fill(&status, request);
	if (request->error)
		request_explain(request);
	request_free(this_caller, request);
	if (!atomic_load_explicit(&process_is_exiting, memory_order_relaxed))
		callback(&status);
}

static int set_buffer(struct request *request, const struct transfer_call *call)
{
	if (!call->is_list) {
		buffer_set(&request->buffer, call->base, call->length);
		return span_is_valid(call->base, call->length)
			       ? 0
			       : fail(-EINVAL, "the buffer of %zu bytes is NULL or impossibly long",
				      call->length);
	}
	if (call->length > WEFT_SEGMENTS_MAX)
		return fail(-EINVAL, "%zu segments are more than the limit of %d", call->length,
			    WEFT_SEGMENTS_MAX);
	if (call->length && !call->base)
		return refuse_null("segments");
	return buffer_set_list(&request->buffer, call->base, call->length);
}

static int set_flags(struct request *request, uint32_t flags, uint64_t notify_tag)
{
	const uint32_t label = flags / WEFT_OP_LABEL(1);

	if (flags % WEFT_OP_LABEL(1) & ~(uint32_t)(WEFT_OP_SYNC | WEFT_OP_NOTIFY | WEFT_OP_PRIVATE))
		return fail(-EOPNOTSUPP, "weft %s lacks the flags %#x", weft_version(), flags);
	if ((flags & WEFT_OP_NOTIFY) && request->operation != OP_PUT)
		return fail(-EINVAL, "only a put takes WEFT_OP_NOTIFY");
	if (label && request->operation != OP_SEND)
		return fail(-EINVAL, "only a send takes WEFT_OP_LABEL");
	if ((flags & WEFT_OP_PRIVATE) && request->operation != OP_SEND &&
	    request->operation != OP_RECEIVE)
		return fail(-EINVAL,
			    "only a send, or a receive that matches, takes WEFT_OP_PRIVATE");

	request->context =
		(flags & WEFT_OP_PRIVATE ? CONTEXT_PRIVATE : CONTEXT_PLAIN) | label << CONTEXT_BITS;
	if ((flags & WEFT_OP_SYNC) && request->operation == OP_SEND)
		request->operation = OP_SEND_SYNC;
	if (flags & WEFT_OP_NOTIFY) {
		request->access->posted.notifies = true;
		request->tag = notify_tag;
	}
	return 0;
}

static int set_options(struct request *request, const struct weft_op_options *theirs)
{
	struct weft_op_options options;
	int rc = options_read(&options, sizeof(options), theirs);

	if (rc == 0)
		rc = set_flags(request, options.flags, options.notify_tag);
	if (rc == 0 && (options.memory || options.region))
		rc = memory_set(request, options.memory, options.region);
	if (rc < 0)
		return rc;
	if (options.callback && options.cq)
		return fail(-EINVAL, "a request has a callback or a completion queue, not both");
	if (options.cq && !event_queue_bind(request, to_handle(options.cq)))
		return handle_refuse(HANDLE_QUEUE);

	if (options.callback) {
		request->report.function = (void (*)(void))options.callback;
		request->continuation = run_callback;
	}
	request->user_data = options.user_data;
	return 0;
}

int transfer_prepare(const struct transfer_call *call, const struct weft_op_options *options,
		     struct request **prepared)
{
	struct caller *self = caller_self();
	struct request *request = self ? request_new(self, call->operation) : NULL;
	int rc;

	*prepared = request;
	if (!request)
		return -ENOMEM;
	if (operation_is_one_sided(call->operation)) {
		if (!request_access(request))
			return -ENOMEM;
		request->access->posted.notifies = false;
		request->access->pages.length = 0;
	}
	request->peer = call->peer;
	request->tag = call->tag;
	rc = set_buffer(request, call);
	if (rc == 0 && options)
		rc = set_options(request, options);
	if (rc == 0 && operation_is_outbound(call->operation) && request->tag == ANY_TAG)
		rc = fail(-EINVAL, "a send's tag cannot be WEFT_ANY_TAG");
	return rc;
}

static int leave_to_flush(struct request *request)
{
	if (!operation_is_one_sided(request->operation) || request->operation == OP_FLUSH)
		return fail(-EINVAL,
			    "request is NULL, and there is no callback or completion queue");
	if (request->operation == OP_GET && request_is_on_gpu(request))
		return fail(-EINVAL,
			    "a get into GPU memory needs a request, callback or completion queue");
	request->continuation = request_discard;
	return 0;
}

int transfer_submit(const struct transfer_call *call, struct request *request, int rc,
		    struct weft_request **opaque)
{
	if (rc == 0 && !opaque && !request->continuation)
		rc = leave_to_flush(request);
	if (rc == 0)
		rc = (call->operation == OP_WITHDRAW ? withdrawal_post : post)(
			this_caller, to_handle(call->target), call->kind, request, opaque);
	else if (request)
		request_free(this_caller, request);
	if (rc < 0 && opaque)
		*opaque = NULL;
	return rc;
}

NOINLINE int transfer_post_any(const struct transfer_call *call,
			       const struct weft_op_options *options, struct weft_request **opaque)
{
	struct request *request;
	int rc = transfer_prepare(call, options, &request);

	if (rc == 0 && !options && !call->is_list && operation_is_message(call->operation))
		request->has_extras = false;
	return transfer_submit(call, request, rc, opaque);
}

NOINLINE FLATTEN int transfer_post_afresh(const struct transfer_call *call,
					  const struct weft_op_options *options,
					  struct weft_request **opaque)
{
	const uint64_t target = to_handle(call->target);
	struct caller *self = this_caller;
	struct lane *unlent, *inside;
	struct destination *last;

	if (!transfer_is_plain(*call, options, opaque))
		return transfer_post_any(call, options, opaque);
	unlent = plain_unlent_lane(self, target, call->kind);
	if (unlent)
		return plain_hand_in(self, unlent, target, call->kind,
				     plain_new(self, call->operation, call->peer, call->tag,
					       call->base, call->length),
				     opaque);
	last = plain_destination(self, call->operation);
	inside = caller_lane(self);
	if (plain_aim(self, target, call->kind, call->peer, last) &&
	    plain_enter(self, inside, last, call->operation))
		return transfer_post_plain(self, inside, last->conn, *call, opaque);
	return transfer_post_any(call, options, opaque);
}

int transfer_wait_or_cancel(struct weft_request *request, int timeout_ms)
{
	int rc = weft_wait(&request, timeout_ms, NULL);

	if (rc != -ETIMEDOUT)
		return rc;
	weft_cancel(request);
	rc = weft_wait(&request, WEFT_FOREVER, NULL);
	return rc == -ECANCELED ? -ETIMEDOUT : rc;
}

int transfer_claim(const struct transfer_call *call, struct weft_message **message,
		   struct weft_status *status)
{
	struct patience forever = { .timeout_ms = WEFT_FOREVER };
	struct weft_request *opaque = NULL;
	struct request *request;
	uint8_t label = 0;
	int rc = transfer_may_block();

	*message = NULL;
	if (rc == 0)
		rc = transfer_post_any(call, NULL, &opaque);
	if (rc < 0)
		return rc;
	request = request_find(to_handle(opaque));
	wait_for_request(this_caller, request, to_handle(opaque), &forever);
	if (!request->error) {
		*message = to_opaque(request->subject);
		label = request->label;
	}
	rc = weft_wait(&opaque, WEFT_FOREVER, status);
	if (status)
		status->label = label;
	return rc;
}

int transfer_probe(const void *target, enum handle_kind kind, int peer, uint64_t tag,
		   struct weft_message **message, struct weft_status *status)
{
	struct probe probe = { .envelope = { 0, peer, tag }, .claim = message != NULL };
	struct caller *self = caller_self();
	int rc = self ? query_probe(self, to_handle(target), kind, &probe) : -ENOMEM;

	if (message)
		*message = to_opaque(probe.message);
	if (rc == 1 && status)
		*status = (struct weft_status){ .peer = probe.envelope.peer,
						.tag = probe.envelope.tag,
						.length = probe.length,
						.message_length = probe.length,
						.label = probe.label };
	return rc;
}

static int receive_claimed(struct weft_message **message, const void *base, size_t length,
			   bool is_list, const struct weft_op_options *options,
			   struct weft_request **request)
{
	struct transfer_call call = { message ? *message : NULL,
				      HANDLE_MESSAGE,
				      OP_RECEIVE_CLAIMED,
				      0,
				      0,
				      base,
				      length,
				      is_list };
	int rc;

	if (!message)
		return refuse_null("message");
	/* Cleared first: once the request is posted, its callback may free this variable. */
	*message = NULL;
	rc = transfer_post_any(&call, options, request);
	if (rc < 0)
		*message = to_opaque(to_handle(call.target));
	return rc;
}

int weft_imrecv(struct weft_message **message, void *buffer, size_t capacity,
		const struct weft_op_options *options, struct weft_request **request)
{
	return receive_claimed(message, buffer, capacity, false, options, request);
}

int weft_imrecvv(struct weft_message **message, const struct iovec *segments, size_t count,
		 const struct weft_op_options *options, struct weft_request **request)
{
	return receive_claimed(message, segments, count, true, options, request);
}

int weft_mrecv(struct weft_message **message, void *buffer, size_t capacity,
	       struct weft_status *status)
{
	struct weft_request *request;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = weft_imrecv(message, buffer, capacity, NULL, &request);
	return transfer_wait_if_posted(rc, &request, status);
}

int peer_describe(const void *target, enum handle_kind kind, int peer, struct weft_peer_info *info)
{
	struct caller *self = caller_self();
	struct peer_snapshot snapshot;
	struct weft_peer_info ours;
	int rc = self ? query_peer(self, to_handle(target), kind, peer, &snapshot) : -ENOMEM;

	if (rc < 0)
		return rc;
	ours = (struct weft_peer_info){ .error = snapshot.error,
					.lane = snapshot.lane,
					.links = snapshot.links,
					.standby_links = snapshot.standby_links,
					.recoveries = snapshot.counters.recoveries,
					.failovers = snapshot.counters.failovers,
					.messages_sent = snapshot.counters.messages_sent,
					.bytes_sent = snapshot.counters.bytes_sent,
					.messages_received = snapshot.counters.messages_received,
					.bytes_received = snapshot.counters.bytes_received,
					.rendezvous_sent = snapshot.counters.rendezvous_sent,
					.single_copy_bytes = snapshot.counters.single_copy_bytes,
					.replayed_frames = snapshot.counters.replayed_frames,
					.direct_copy_bytes = snapshot.counters.direct_copy_bytes,
					.one_sided_started = snapshot.counters.one_sided_started,
					.one_sided_served = snapshot.counters.one_sided_served,
					.one_sided_refused = snapshot.counters.one_sided_refused,
					.one_sided_native = snapshot.counters.one_sided_native,
					.rdma_read_bytes = snapshot.counters.rdma_read_bytes,
					.staged_bytes = snapshot.counters.staged_bytes,
					.retransmissions = snapshot.gauges.retransmissions,
					.window_bytes = snapshot.gauges.window_bytes,
					.round_trip_ns = snapshot.gauges.round_trip };
	snprintf(ours.driver, sizeof(ours.driver), "%s", snapshot.driver);
	snprintf(ours.port, sizeof(ours.port), "%s", snapshot.port);
	snprintf(ours.address, sizeof(ours.address), "%s", snapshot.address);
	snprintf(ours.local_address, sizeof(ours.local_address), "%s", snapshot.local_address);
	return info_write(info, &ours, sizeof(ours));
}

int peers_close(const void *target, enum handle_kind kind, enum weft_close_mode mode)
{
	struct caller *self = caller_self();

	if ((unsigned int)mode > WEFT_CLOSE_FORCE)
		return fail(-EINVAL, "%d is not a close mode", (int)mode);
	return self ? endpoint_close(self, to_handle(target), kind, (enum close_mode)mode)
		    : -ENOMEM;
}

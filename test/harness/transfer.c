#include "test/harness/transfer.h"

#include "test/harness/check.h"
#include "test/harness/job.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#define ENDLESS_WINDOW (2 * MIB)
#define ENDLESS_SEGMENTS (64 * GIB / ENDLESS_WINDOW)
#define ENDLESS_TAG 0xe0d1e55

uint64_t message_seed(size_t length, uint64_t tag)
{
	return next_random(&tag) + length;
}

struct transfer prepare_receive(size_t capacity)
{
	return (struct transfer){ .bytes = buffer_new(capacity), .size = capacity };
}

struct transfer prepare_send(size_t length, uint64_t tag)
{
	struct transfer send = prepare_receive(length);

	fill_pattern(send.bytes, length, message_seed(length, tag));
	return send;
}

struct transfer post_send_with(struct weft_conn *conn, size_t length, uint64_t tag,
			       const struct weft_op_options *options)
{
	struct transfer send = prepare_send(length, tag);

	CHECK_OK(weft_conn_isend(conn, send.bytes, length, tag, options, &send.request));
	return send;
}

struct transfer post_send(struct weft_conn *conn, size_t length, uint64_t tag)
{
	return post_send_with(conn, length, tag, NULL);
}

struct transfer post_sync_send(struct weft_conn *conn, size_t length, uint64_t tag)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;

	options.flags = WEFT_OP_SYNC;
	return post_send_with(conn, length, tag, &options);
}

struct transfer post_send_to(struct weft_comm *comm, int rank, size_t length, uint64_t tag)
{
	struct transfer send = prepare_send(length, tag);

	CHECK_OK(weft_isend(comm, send.bytes, length, rank, tag, NULL, &send.request));
	return send;
}

struct transfer post_receive_with(struct weft_conn *conn, size_t capacity, uint64_t tag,
				  const struct weft_op_options *options)
{
	struct transfer receive = prepare_receive(capacity);

	CHECK_OK(weft_conn_irecv(conn, receive.bytes, capacity, tag, options, &receive.request));
	return receive;
}

struct transfer post_receive(struct weft_conn *conn, size_t capacity, uint64_t tag)
{
	return post_receive_with(conn, capacity, tag, NULL);
}

struct transfer post_receive_from(struct weft_comm *comm, int rank, size_t capacity, uint64_t tag)
{
	struct transfer receive = prepare_receive(capacity);

	CHECK_OK(weft_irecv(comm, receive.bytes, capacity, rank, tag, NULL, &receive.request));
	return receive;
}

struct transfer post_claimed_receive(struct weft_message **message, size_t capacity)
{
	struct transfer receive = prepare_receive(capacity);

	CHECK_OK(weft_imrecv(message, receive.bytes, capacity, NULL, &receive.request));
	CHECK(*message == NULL);
	return receive;
}

static struct transfer post_endless(struct weft_conn *conn, uint64_t tag, struct transfer window,
				    __typeof__(weft_conn_isendv) *post)
{
	struct iovec *segments = calloc(ENDLESS_SEGMENTS, sizeof(*segments));

	CHECK(segments != NULL);
	for (size_t i = 0; i < ENDLESS_SEGMENTS; i++)
		segments[i] = (struct iovec){ window.bytes, window.size };
	CHECK_OK(post(conn, segments, ENDLESS_SEGMENTS, tag, NULL, &window.request));
	free(segments);
	return window;
}

struct transfer post_endless_send(struct weft_conn *conn, uint64_t tag)
{
	return post_endless(conn, tag, prepare_send(ENDLESS_WINDOW, tag), weft_conn_isendv);
}

struct transfer post_endless_receive(struct weft_conn *conn, uint64_t tag)
{
	return post_endless(conn, tag, prepare_receive(ENDLESS_WINDOW), weft_conn_irecvv);
}

struct transfer start_endless_transfer(struct weft_conn *conn, int sender)
{
	static int started;
	struct transfer transfer;

	if (my_rank == sender) {
		transfer = post_endless_send(conn, ENDLESS_TAG);
		await_announcement(text("endless %d flows", started));
	} else {
		transfer = post_endless_receive(conn, ENDLESS_TAG);
		AWAIT(has_begun_to_fill(transfer.bytes));
		announce(text("endless %d flows", started));
	}
	started++;
	return transfer;
}

bool is_pending(struct transfer *transfer)
{
	return weft_test(&transfer->request, &transfer->status) == 0;
}

int settle(struct transfer *transfer)
{
	int rc;

	if (!transfer->request)
		return transfer->status.error;
	rc = weft_wait(&transfer->request, PATIENCE_MS, &transfer->status);
	if (rc != -ETIMEDOUT) {
		CHECK_EQ(rc, transfer->status.error);
		CHECK(transfer->request == NULL);
	}
	return rc;
}

void release(struct transfer *transfer)
{
	buffer_free(transfer->bytes, transfer->size);
	transfer->bytes = NULL;
}

int outcome(struct transfer *transfer)
{
	int rc = settle(transfer);

	if (rc != -ETIMEDOUT)
		release(transfer);
	return rc;
}

bool was_sent(struct transfer *transfer)
{
	int rc = outcome(transfer);

	if (rc < 0 || transfer->status.length != transfer->size)
		return complain("a send of %zu bytes ended with error %d and length %" PRIu64,
				transfer->size, rc, transfer->status.length);
	return true;
}

static bool took_message(struct transfer *transfer, int error, size_t length, size_t message_length,
			 uint64_t tag)
{
	const struct weft_status *status = &transfer->status;
	int rc = settle(transfer);
	bool intact;

	if (rc != error || status->length != length || status->message_length != message_length ||
	    status->tag != tag)
		return complain("expected error %d, %zu of %zu bytes, tag %" PRIu64
				"; got error %d, %" PRIu64 " of %" PRIu64 " bytes, tag %" PRIu64,
				error, length, message_length, tag, rc, status->length,
				status->message_length, status->tag);
	intact = holds_pattern(transfer->bytes, length, message_seed(message_length, tag)) &&
		 is_blank(transfer->bytes + length, transfer->size - length);
	release(transfer);
	return intact;
}

bool was_received(struct transfer *transfer, size_t length, uint64_t tag)
{
	return took_message(transfer, 0, length, length, tag);
}

bool was_truncated(struct transfer *transfer, size_t message_length, uint64_t tag)
{
	return took_message(transfer, -EMSGSIZE, transfer->size, message_length, tag);
}

bool sends(struct weft_conn *conn, size_t length, uint64_t tag)
{
	struct transfer send = post_send(conn, length, tag);

	return was_sent(&send);
}

bool receives(struct weft_conn *conn, size_t length, uint64_t tag)
{
	struct transfer receive = post_receive(conn, length, tag);

	return was_received(&receive, length, tag);
}

static bool names_peer(const struct transfer *transfer, int rank)
{
	return transfer->status.peer == rank ||
	       complain("the status names rank %d, not %d", transfer->status.peer, rank);
}

bool sends_to(struct weft_comm *comm, int rank, size_t length, uint64_t tag)
{
	struct transfer send = post_send_to(comm, rank, length, tag);

	return was_sent(&send) && names_peer(&send, rank);
}

bool receives_from(struct weft_comm *comm, int rank, size_t length, uint64_t tag)
{
	struct transfer receive = post_receive_from(comm, rank, length, tag);

	return was_received(&receive, length, tag) && names_peer(&receive, rank);
}

void poison(struct transfer *transfer)
{
	fill_blank(transfer->bytes, transfer->size);
}

void revoke_buffer(struct transfer *transfer)
{
	poison(transfer);
	buffer_protect(transfer->bytes, transfer->size, PROT_NONE);
}

bool was_left_alone(struct transfer *transfer)
{
	bool blank;

	buffer_protect(transfer->bytes, transfer->size, PROT_READ | PROT_WRITE);
	blank = is_blank(transfer->bytes, transfer->size);
	release(transfer);
	return blank;
}

struct weft_status await_message(struct weft_conn *conn, uint64_t tag,
				 struct weft_message **message)
{
	struct weft_status status;
	int found;

	AWAIT((found = weft_conn_iprobe(conn, tag, message, &status)) != 0);
	CHECK_EQ(found, 1);
	return status;
}

static void record_completion(const struct weft_status *status)
{
	struct completion *completion = status->user_data;

	completion->status = *status;
	completion->lane = weft_lane_current();
	CHECK_EQ(++completion->calls, 1);
}

struct weft_op_options report_to(struct completion *completion)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;

	options.callback = record_completion;
	options.user_data = completion;
	return options;
}

/*
 * Sends and receives that own a guarded buffer. A message's contents follow from its tag and
 * length, so the receiver can verify them. Waits give up after PATIENCE_MS.
 */
#ifndef TEST_HARNESS_TRANSFER_H
#define TEST_HARNESS_TRANSFER_H

#include "test/harness/buffer.h"

#include <weft/weft.h>

/* Lengths that every driver sends eagerly, and by rendezvous. */
#define SMALL ((size_t)200)
#define LARGE (300 * KIB + 7)

struct transfer {
	struct weft_request *request;
	struct weft_status status;
	uint8_t *bytes;
	size_t size;
};

uint64_t message_seed(size_t length, uint64_t tag);

/* The buffer alone, for a case that posts the request itself. */
struct transfer prepare_send(size_t length, uint64_t tag);
struct transfer prepare_receive(size_t capacity);

struct transfer post_send(struct weft_conn *conn, size_t length, uint64_t tag);
struct transfer post_sync_send(struct weft_conn *conn, size_t length, uint64_t tag);
struct transfer post_send_with(struct weft_conn *conn, size_t length, uint64_t tag,
			       const struct weft_op_options *options);
struct transfer post_send_to(struct weft_comm *comm, int rank, size_t length, uint64_t tag);

struct transfer post_receive(struct weft_conn *conn, size_t capacity, uint64_t tag);
struct transfer post_receive_with(struct weft_conn *conn, size_t capacity, uint64_t tag,
				  const struct weft_op_options *options);
struct transfer post_receive_from(struct weft_comm *comm, int rank, size_t capacity, uint64_t tag);
struct transfer post_claimed_receive(struct weft_message **message, size_t capacity);

/*
 * A message of many gigabytes over one small buffer, so that a case can act in mid-transfer without
 * racing against its end.
 */
struct transfer post_endless_send(struct weft_conn *conn, uint64_t tag);
struct transfer post_endless_receive(struct weft_conn *conn, uint64_t tag);

/* Called by ranks 0 and 1. Returns this rank's end of an endless transfer, once data flows. */
struct transfer start_endless_transfer(struct weft_conn *conn, int sender);

bool is_pending(struct transfer *transfer);

/* Waits, unless the request has been reported already, and returns its error. */
int settle(struct transfer *transfer);

/* Checks the guard bytes and frees the buffer. */
void release(struct transfer *transfer);

/* Settles, releases, and returns the error. */
int outcome(struct transfer *transfer);

/* Settle and release. They hold if all went well, down to each field of the status. */
bool was_sent(struct transfer *transfer);
bool was_received(struct transfer *transfer, size_t length, uint64_t tag);
bool was_truncated(struct transfer *transfer, size_t message_length, uint64_t tag);

/* Post, then was_sent() or was_received(). */
bool sends(struct weft_conn *conn, size_t length, uint64_t tag);
bool receives(struct weft_conn *conn, size_t length, uint64_t tag);
bool sends_to(struct weft_comm *comm, int rank, size_t length, uint64_t tag);
bool receives_from(struct weft_comm *comm, int rank, size_t length, uint64_t tag);

/*
 * Take a buffer back as an application would: overwrite it, or also make any access fault.
 * was_left_alone() releases it, and holds if nothing has written there since.
 */
void poison(struct transfer *transfer);
void revoke_buffer(struct transfer *transfer);
bool was_left_alone(struct transfer *transfer);

/* Waits until a probe finds `tag`. With `message`, claims it. */
struct weft_status await_message(struct weft_conn *conn, uint64_t tag,
				 struct weft_message **message);

/* Reports its request into the `struct completion` that is its user data. */
struct completion {
	struct weft_status status;
	int lane;
	_Atomic int calls;
};
struct weft_op_options report_to(struct completion *completion);

#endif

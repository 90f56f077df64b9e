/*
 * NCCL's requests, each of up to GROUP_MAX of weft's. A comm keeps all that it has made until it
 * closes, so that a thread which deregisters can look through them while another posts and tests.
 */
#ifndef API_NCCL_REQUEST_H
#define API_NCCL_REQUEST_H

#include "api/nccl/abi.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <weft/weft.h>

enum {
	GROUP_MAX = 8,
	INLINE_BYTES_MAX = 64,
	REQUESTS_MAX = 1024, /* for each comm; NCCL needs 256 */
};

enum request_kind {
	REQUEST_SEND,
	REQUEST_RECEIVE,
	REQUEST_ACCESS,
};

struct request {
	struct requests *owner;
	struct request *next; /* among the spare ones, or in line */
	unsigned int pending; /* a bit for each part */
	int count;
	bool is_in_line;
	enum request_kind kind;
	/* One that has failed stays so, and is never used again. */
	enum nccl_result result;
	int sizes[GROUP_MAX];
	struct part {
		_Atomic(struct weft_request *) handle; /* stale once the part has finished */
		_Atomic(const void *) memory;
	} parts[GROUP_MAX];
	struct request *made_before;
	char inline_bytes[INLINE_BYTES_MAX];
};

/* All zeroes is none. */
struct requests {
	struct request *spare;
	struct request *oldest, *newest; /* the line of receives that are not known to be filled */
	_Atomic(struct request *) last_made;
	unsigned int made, failed;
};

/* Leaves the list of spare ones empty if NCCL is to try again. */
enum nccl_result requests_grow(struct requests *requests);

/* Gives NULL, and success, while all are in flight. */
static inline enum nccl_result request_take(struct requests *requests, enum request_kind kind,
					    int count, struct request **taken)
{
	enum nccl_result result = requests->spare ? NCCL_SUCCESS : requests_grow(requests);
	struct request *request = requests->spare;

	if (request) {
		requests->spare = request->next;
		request->kind = kind;
		request->count = count;
	}
	*taken = request;
	return result;
}

static inline void request_give_back(struct request *request)
{
	request->next = request->owner->spare;
	request->owner->spare = request;
}

void request_fail(struct request *request, enum nccl_result result);
/* Fails it after logging the error that weft has just explained. */
__attribute__((cold)) void request_fail_with(struct request *request, int error);

/* Records what a call that posts has returned. `memory` is NCCL's handle for the buffer. */
static inline void request_note_post(struct request *request, int part, int rc,
				     struct weft_request *handle, const void *memory)
{
	if (rc < 0) {
		request_fail_with(request, rc);
		return;
	}
	/* Both releases pair with the acquires in requests_cancel(). */
	atomic_store_explicit(&request->parts[part].memory, memory, memory_order_release);
	atomic_store_explicit(&request->parts[part].handle, handle, memory_order_release);
	request->pending |= 1U << part;
}

/* Any thread. On return no request that was posted with `memory` touches its buffer. */
void requests_cancel(struct requests *requests, const void *memory);
/* Their connection has been closed. */
void requests_free(struct requests *requests);

#endif

/*
 * NCCL fills the oldest group first, so the nth message with a tag lands in the nth buffer with
 * that tag. weft's matcher gives just that, and no tag waits for another.
 */
#include "api/nccl/transfer.h"

#include "api/nccl/comm.h"
#include "api/nccl/log.h"
#include "api/nccl/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>

enum nccl_result transfer_check(const void *data, size_t size)
{
	/* `test` reports sizes as int. */
	if (size <= INT_MAX && (data || !size))
		return NCCL_SUCCESS;
	return refuse(
		NCCL_INVALID_ARGUMENT,
		"a buffer of %zd bytes at %p is NULL, or outside the limits of 0 and %d bytes",
		(ssize_t)size, data, INT_MAX);
}

enum nccl_result transfer_send(void *comm, void *data, size_t size, int tag, void *memory,
			       void **request)
{
	struct comm *sender = comm;
	enum nccl_result result = transfer_check(data, size);
	struct weft_request *handle;
	struct request *send = NULL;
	int rc;

	if (result == NCCL_SUCCESS)
		result = request_take(&sender->requests, REQUEST_SEND, 1, &send);
	*request = send;
	if (!send)
		return result;
	rc = weft_conn_isend(sender->conn, data, size, (uint32_t)tag, memory_options(memory, size),
			     &handle);
	request_note_post(send, 0, rc, handle, memory);
	return NCCL_SUCCESS;
}

static void join_line(struct request *receive)
{
	struct requests *requests = receive->owner;

	receive->is_in_line = true;
	receive->next = NULL;
	if (requests->oldest)
		requests->newest->next = receive;
	else
		requests->oldest = receive;
	requests->newest = receive;
}

enum nccl_result transfer_receive(void *comm, int count, void *const *data, const size_t *sizes,
				  const int *tags, void *const *memories, void **request)
{
	struct comm *receiver = comm;
	enum nccl_result result = NCCL_SUCCESS;
	struct request *receive = NULL;

	if (count < 1 || count > GROUP_MAX)
		result = refuse(NCCL_INVALID_ARGUMENT, "a receive takes 1 to %d buffers, not %d",
				GROUP_MAX, count);
	for (int i = 0; result == NCCL_SUCCESS && i < count; i++)
		result = transfer_check(data[i], sizes[i]);
	if (result == NCCL_SUCCESS)
		result = request_take(&receiver->requests, REQUEST_RECEIVE, count, &receive);
	*request = receive;
	if (!receive)
		return result;
	for (int i = 0; i < count; i++) {
		const void *memory = memories ? memories[i] : NULL;
		struct weft_request *handle;
		int rc = weft_conn_irecv(receiver->conn, data[i], sizes[i], (uint32_t)tags[i],
					 memory_options(memory, sizes[i]), &handle);

		request_note_post(receive, i, rc, handle, memory);
	}
	join_line(receive);
	return NCCL_SUCCESS;
}

/* Returns NULL unless the buffer has received anything into GPU memory. */
static struct weft_region *region_to_flush(const int *sizes, void *const *memories, int index)
{
	const struct weft_op_options *options =
		memory_options(memories[index], (size_t)sizes[index]);

	return options ? options->region : NULL;
}

/* It takes one round trip to each device, and is waited for on the spot. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the table's type */
enum nccl_result transfer_flush(void *comm, int count, void **data, int *sizes, void **memories,
				void **request)
{
	const struct comm *receiver = comm;

	*request = NULL;
	if (!memories || !receiver->member.runtime->policy.flushes)
		return NCCL_SUCCESS;
	for (int i = 0; i < count; i++) {
		struct weft_region *region = region_to_flush(sizes, memories, i);
		int rc;

		for (int earlier = 0; region && earlier < i; earlier++) {
			if (region_to_flush(sizes, memories, earlier) == region)
				region = NULL;
		}
		rc = region ? weft_region_flush(region) : 0;
		if (rc < 0)
			return log_failure(rc, "flushing GPU memory");
	}
	return NCCL_SUCCESS;
}

static __attribute__((cold)) void warn_of_truncation(struct request *receive,
						     const struct weft_status *status)
{
	const struct comm *comm =
		(void *)((char *)receive->owner - offsetof(struct comm, requests));
	struct weft_peer_info peer = WEFT_PEER_INFO_INIT;

	weft_conn_info(comm->conn, &peer);
	log_warning("peer %s sent %" PRIu64
		    " bytes with tag %d, which were truncated to the buffer's %" PRIu64
		    "; do all ranks use the same counts and NCCL settings?",
		    peer.address, status->message_length, (int)status->tag, status->length);
}

static inline void finish_part(struct request *request, size_t part,
			       const struct weft_status *status)
{
	request->pending &= ~(1U << part);
	request->sizes[part] = (int)status->length;
	if (status->error == -EMSGSIZE)
		warn_of_truncation(request, status);
	else if (status->error)
		request_fail_with(request, status->error);
}

static inline struct weft_request *handle_of(struct request *request, size_t part)
{
	return atomic_load_explicit(&request->parts[part].handle, memory_order_relaxed);
}

static __attribute__((noinline)) void poll_group(struct request *request)
{
	struct weft_request *handles[GROUP_MAX];
	struct weft_status statuses[GROUP_MAX];
	size_t parts[GROUP_MAX];
	int finished;

	for (int i = 0; i < request->count; i++)
		handles[i] = request->pending >> i & 1 ? handle_of(request, i) : NULL;
	finished = weft_testsome((size_t)request->count, handles, parts, statuses);
	if (finished < 0)
		request_fail_with(request, finished);
	for (int i = 0; i < finished; i++)
		finish_part(request, parts[i], &statuses[i]);
}

/* Receives are reported in the order posted, though a later one's buffers may fill sooner. */
static inline bool leave_line(struct request *receive)
{
	struct requests *requests = receive->owner;

	while (receive->is_in_line) {
		struct request *oldest = requests->oldest;

		if (oldest->pending)
			poll_group(oldest);
		if (oldest->pending && !oldest->result)
			return false;
		requests->oldest = oldest->next;
		oldest->is_in_line = false;
	}
	return true;
}

static __attribute__((noinline)) enum nccl_result test_any(struct request *request, int *done,
							   int *sizes)
{
	if (request->pending)
		poll_group(request);
	if (request->result || request->pending || !leave_line(request))
		return request->result;
	for (int i = 0; sizes && i < request->count; i++)
		sizes[i] = request->sizes[i];
	request_give_back(request);
	*done = 1;
	return NCCL_SUCCESS;
}

/* NCCL spins here, nearly always on a send or on the oldest receive, of one buffer. */
enum nccl_result transfer_test(void *request, int *done, int *sizes)
{
	struct request *tested = request;
	struct weft_request *handle;
	struct weft_status status;
	int rc;

	*done = 0;
	if (!tested)
		return refuse(NCCL_INVALID_ARGUMENT, "a NULL request cannot be tested");
	if (!tested->pending || tested->count > 1 ||
	    (tested->is_in_line && tested->owner->oldest != tested))
		return test_any(tested, done, sizes);
	handle = handle_of(tested, 0);
	rc = weft_test(&handle, &status);
	if (rc == 0)
		return NCCL_SUCCESS;
	if (rc < 0) {
		/* If weft has refused the handle itself, the next poll says so again. */
		if (!handle)
			finish_part(tested, 0, &status);
		return test_any(tested, done, sizes);
	}
	if (sizes)
		*sizes = (int)status.length;
	if (tested->is_in_line)
		tested->owner->oldest = tested->next;
	tested->is_in_line = false;
	tested->pending = 0;
	request_give_back(tested);
	*done = 1;
	return NCCL_SUCCESS;
}

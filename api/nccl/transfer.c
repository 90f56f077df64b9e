/*
 * NCCL fills the oldest group first, so the nth message with a tag lands in the nth buffer with
 * that tag. weft's matcher gives just that, and no tag waits for another.
 */
#include "api/nccl/transfer.h"

#include "api/nccl/comm.h"
#include "api/nccl/log.h"

#include <errno.h>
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
	rc = weft_conn_isend(sender->conn, data, size, (uint32_t)tag, NULL, &handle);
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
		struct weft_request *handle;
		int rc = weft_conn_irecv(receiver->conn, data[i], sizes[i], (uint32_t)tags[i], NULL,
					 &handle);

		request_note_post(receive, i, rc, handle, memories ? memories[i] : NULL);
	}
	join_line(receive);
	return NCCL_SUCCESS;
}

/* What a finished receive has put in host memory is there for the GPU to read. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the table's type */
enum nccl_result transfer_flush(void *comm, int count, void **data, int *sizes, void **memories,
				void **request)
{
	*request = NULL;
	return NCCL_SUCCESS;
}

static inline void finish_part(struct request *request, size_t part, int error, uint64_t length)
{
	request->pending &= ~(1U << part);
	request->sizes[part] = (int)length;
	if (error == -EMSGSIZE)
		log_warning("%s; do all ranks use the same counts and NCCL settings?",
			    weft_last_error());
	else if (error < 0)
		request_fail_with(request, error);
}

static inline void poll_part(struct request *request, size_t part)
{
	struct weft_request *handle =
		atomic_load_explicit(&request->parts[part].handle, memory_order_relaxed);
	struct weft_status status;
	int rc;

	status.length = 0;
	rc = weft_test(&handle, &status);
	if (rc)
		finish_part(request, part, rc, status.length);
}

/* Each test of a pending part polls the lane, and explains its own error. */
static inline void poll_parts(struct request *request)
{
	for (unsigned int left = request->pending; left; left &= left - 1)
		poll_part(request, (size_t)__builtin_ctz(left));
}

/* Receives are reported in the order posted, though a later one's buffers may fill sooner. */
static inline bool leave_line(struct request *receive)
{
	struct requests *requests = receive->owner;

	while (receive->is_in_line) {
		struct request *oldest = requests->oldest;

		poll_parts(oldest);
		if (oldest->pending && !oldest->result)
			return false;
		requests->oldest = oldest->next;
		oldest->is_in_line = false;
	}
	return true;
}

enum nccl_result transfer_test(void *request, int *done, int *sizes)
{
	struct request *tested = request;

	*done = 0;
	if (!tested)
		return refuse(NCCL_INVALID_ARGUMENT, "a NULL request cannot be tested");
	poll_parts(tested);
	if (tested->result || tested->pending || !leave_line(tested))
		return tested->result;
	for (int i = 0; sizes && i < tested->count; i++)
		sizes[i] = tested->sizes[i];
	request_give_back(tested);
	*done = 1;
	return NCCL_SUCCESS;
}

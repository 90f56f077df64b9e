#include "api/core/transfer.h"

static ALWAYS_INLINE struct transfer_call call(struct weft_comm *comm, enum operation operation,
					       int peer, uint64_t tag, const void *base,
					       size_t length)
{
	return (struct transfer_call){
		comm, HANDLE_COMM, operation, peer, tag, base, length, false
	};
}

int weft_isend(struct weft_comm *comm, const void *buffer, size_t length, int destination,
	       uint64_t tag, const struct weft_op_options *options, struct weft_request **request)
{
	return transfer_post(call(comm, OP_SEND, destination, tag, buffer, length), options,
			     request);
}

int weft_isendv(struct weft_comm *comm, const struct iovec *segments, size_t count, int destination,
		uint64_t tag, const struct weft_op_options *options, struct weft_request **request)
{
	return transfer_post_list(call(comm, OP_SEND, destination, tag, segments, count), options,
				  request);
}

int weft_irecv(struct weft_comm *comm, void *buffer, size_t capacity, int source, uint64_t tag,
	       const struct weft_op_options *options, struct weft_request **request)
{
	return transfer_post(call(comm, OP_RECEIVE, source, tag, buffer, capacity), options,
			     request);
}

int weft_irecvv(struct weft_comm *comm, const struct iovec *segments, size_t count, int source,
		uint64_t tag, const struct weft_op_options *options, struct weft_request **request)
{
	return transfer_post_list(call(comm, OP_RECEIVE, source, tag, segments, count), options,
				  request);
}

int weft_send(struct weft_comm *comm, const void *buffer, size_t length, int destination,
	      uint64_t tag)
{
	return transfer_and_wait(call(comm, OP_SEND, destination, tag, buffer, length), NULL);
}

int weft_ssend(struct weft_comm *comm, const void *buffer, size_t length, int destination,
	       uint64_t tag)
{
	return transfer_and_wait(call(comm, OP_SEND_SYNC, destination, tag, buffer, length), NULL);
}

int weft_recv(struct weft_comm *comm, void *buffer, size_t capacity, int source, uint64_t tag,
	      struct weft_status *status)
{
	return transfer_and_wait(call(comm, OP_RECEIVE, source, tag, buffer, capacity), status);
}

int weft_iprobe(struct weft_comm *comm, int source, uint64_t tag, struct weft_status *status)
{
	return transfer_probe(comm, HANDLE_COMM, source, tag, NULL, status);
}

int weft_improbe(struct weft_comm *comm, int source, uint64_t tag, struct weft_message **message,
		 struct weft_status *status)
{
	if (!message)
		return refuse_null("message");
	return transfer_probe(comm, HANDLE_COMM, source, tag, message, status);
}

int weft_mprobe(struct weft_comm *comm, int source, uint64_t tag, struct weft_message **message,
		struct weft_status *status)
{
	struct transfer_call claim = call(comm, OP_CLAIM, source, tag, NULL, 0);

	return message ? transfer_claim(&claim, message, status) : refuse_null("message");
}

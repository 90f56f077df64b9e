/* A message's data type travels as its label, so that the receiver can count and check. */
#include "api/hccl/messages.h"

#include <inttypes.h>
#include <limits.h>

enum {
	SCATTER_BUFFERS_MAX = 64
};

/* One that a probe has claimed. Closing its owner discards it. */
struct message {
	struct object object;
	struct weft_message *native;
	uint64_t length;
	HcclDataType type;
	HcclStatus status;
};

/* Returns 0 for what is no type. */
static size_t element_size(unsigned int type)
{
	static const uint8_t sizes[] = {
		[HCCL_DATA_TYPE_INT8] = 1,    [HCCL_DATA_TYPE_INT16] = 2,
		[HCCL_DATA_TYPE_INT32] = 4,   [HCCL_DATA_TYPE_FP16] = 2,
		[HCCL_DATA_TYPE_FP32] = 4,    [HCCL_DATA_TYPE_INT64] = 8,
		[HCCL_DATA_TYPE_UINT64] = 8,  [HCCL_DATA_TYPE_UINT8] = 1,
		[HCCL_DATA_TYPE_UINT16] = 2,  [HCCL_DATA_TYPE_UINT32] = 4,
		[HCCL_DATA_TYPE_FP64] = 8,    [HCCL_DATA_TYPE_BFP16] = 2,
		[HCCL_DATA_TYPE_INT128] = 16, [HCCL_DATA_TYPE_HIF8] = 1,
		[HCCL_DATA_TYPE_FP8E4M3] = 1, [HCCL_DATA_TYPE_FP8E5M2] = 1,
		[HCCL_DATA_TYPE_FP8E8M0] = 1,
	};

	return type < ARRAY_SIZE(sizes) ? sizes[type] : 0;
}

static HcclResult check_buffer(const void *buffer, int count, HcclDataType type)
{
	if (!element_size(type))
		return refuse(HCCL_E_NOT_SUPPORT, "%d is not a data type", (int)type);
	if (count < 0)
		return refuse(HCCL_E_PARA, "the count is %d", count);
	if (count && !buffer)
		return refuse(HCCL_E_PARA, "the buffer of %d elements is NULL", count);
	return HCCL_SUCCESS;
}

HcclResult outgoing_check(const struct outgoing *outgoing)
{
	if (!outgoing->request)
		return refuse_null("request");
	return check_buffer(outgoing->buffer, outgoing->count, outgoing->type);
}

HcclResult message_send(const struct peer *peer, const struct outgoing *outgoing)
{
	const struct weft_op_options options = {
		.size = sizeof(options), .flags = WEFT_OP_SYNC | WEFT_OP_LABEL(outgoing->type)
	};
	size_t length = (size_t)outgoing->count * element_size(outgoing->type);
	struct request *request =
		request_new(peer->owner, (HcclStatus){ .srcRank = peer->own_rank,
						       .tag = (int)peer->tag,
						       .count = outgoing->count });
	int rc;

	if (!request)
		return refuse_memory();
	if (peer->comm)
		rc = weft_isend(peer->comm, outgoing->buffer, length, peer->rank, peer->tag,
				&options, &request->native);
	else
		rc = weft_conn_isend(peer->conn, outgoing->buffer, length, peer->tag, &options,
				     &request->native);
	return request_posted(request, rc, outgoing->request);
}

HcclResult findings_clear(const struct findings *findings)
{
	if (!findings->flag || !findings->message || !findings->status)
		return refuse_null("flag, msg or status");
	*findings->flag = 0;
	*findings->message = NULL;
	*findings->status = (HcclStatus){ .srcRank = -1, .tag = -1, .error = -1, .count = -1 };
	return HCCL_SUCCESS;
}

/* A program on weft's own interface may have sent any label and length. */
static void describe(struct message *message, const struct weft_status *found)
{
	size_t size = element_size(found->label);

	message->length = found->length;
	message->type = size ? (HcclDataType)found->label : HCCL_DATA_TYPE_INT8;
	size = element_size(message->type);
	message->status =
		(HcclStatus){ .srcRank = found->peer,
			      .tag = (int)found->tag,
			      .count = (int)min_u64((found->length + size - 1) / size, INT_MAX) };
}

HcclResult message_probe(const struct peer *peer, const struct findings *findings)
{
	/* Made first, since a claim cannot be undone. */
	struct message *message = object_new(peer->owner, KIND_MESSAGE, sizeof(*message), NULL);
	struct weft_status found;
	int rc;

	if (!message)
		return refuse_memory();
	rc = peer->comm ? weft_improbe(peer->comm, peer->rank, peer->tag, &message->native, &found)
			: weft_conn_iprobe(peer->conn, peer->tag, &message->native, &found);
	if (rc == 1) {
		describe(message, &found);
		*findings->flag = 1;
		*findings->message = message->object.handle;
		*findings->status = message->status;
		return HCCL_SUCCESS;
	}
	object_free(&message->object);
	if (!is_loss(rc))
		return translate(rc);
	owner_log_loss(peer->owner, peer->rank, rc);
	return HCCL_E_TCP_TRANSFER;
}

static HcclResult receive_entered(struct message *message, const struct iovec *buffers, int count,
				  HcclDataType type, HcclRequest *handle)
{
	struct request *request;
	uint64_t capacity = 0;
	int rc;

	for (int i = 0; i < count; i++)
		capacity += buffers[i].iov_len;
	if (type != message->type)
		return refuse(HCCL_E_PARA, "the message has the data type %d, not %d",
			      (int)message->type, (int)type);
	if (capacity < message->length)
		return refuse(HCCL_E_PARA,
			      "the message has %" PRIu64 " bytes, and there is room for %" PRIu64,
			      message->length, capacity);
	request = request_new(message->object.owner, message->status);
	if (!request)
		return refuse_memory();
	if (count == 1)
		rc = weft_imrecv(&message->native, buffers->iov_base, buffers->iov_len, NULL,
				 &request->native);
	else
		rc = weft_imrecvv(&message->native, buffers, (size_t)count, NULL, &request->native);
	return request_posted(request, rc, handle);
}

static HcclResult receive(const struct iovec *buffers, int count, HcclDataType type,
			  HcclMessage *handle, HcclRequest *request)
{
	struct message *message;
	struct owner *owner;
	HcclResult result;

	if (!handle || !request)
		return refuse_null("msg or request");
	result = object_enter(*handle, KIND_MESSAGE, &message);
	if (result != HCCL_SUCCESS)
		return result;
	owner = message->object.owner;
	result = receive_entered(message, buffers, count, type, request);
	if (result == HCCL_SUCCESS) {
		object_free(&message->object);
		*handle = NULL;
	}
	owner_leave(owner);
	return result;
}

static HcclResult receive_whole(void *buffer, int count, HcclDataType type, HcclMessage *message,
				HcclRequest *request)
{
	HcclResult result = check_buffer(buffer, count, type);

	if (result != HCCL_SUCCESS)
		return result;
	return receive(&(struct iovec){ buffer, (size_t)count * element_size(type) }, 1, type,
		       message, request);
}

int HcclImrecv(void *buffer, int count, HcclDataType dataType, HcclMessage *msg,
	       HcclRequest *request)
{
	BEGIN_CALL();
	return (int)receive_whole(buffer, count, dataType, msg, request);
}

HcclResult HcclRawImrecv(void *buf, int count, HcclDataType datatype, HcclMessage *msg,
			 HcclRequest *request)
{
	BEGIN_CALL();
	return receive_whole(buf, count, datatype, msg, request);
}

HcclResult HcclRawImrecvScatter(void *buf[], int count[], int bufCount, HcclDataType datatype,
				HcclMessage *msg, HcclRequest *request)
{
	struct iovec buffers[SCATTER_BUFFERS_MAX];
	HcclResult result;

	BEGIN_CALL();
	if (!buf || !count)
		return refuse_null("buf or count");
	if (bufCount < 0 || bufCount > SCATTER_BUFFERS_MAX)
		return refuse(HCCL_E_PARA,
			      "a message can be spread over at most %d buffers, not %d",
			      SCATTER_BUFFERS_MAX, bufCount);
	result = check_buffer(NULL, 0, datatype);
	for (int i = 0; i < bufCount && result == HCCL_SUCCESS; i++) {
		if (!buf[i] || count[i] < 0)
			return refuse(HCCL_E_PARA, "buffer %d is NULL, or has a negative count", i);
		buffers[i] = (struct iovec){ buf[i], (size_t)count[i] * element_size(datatype) };
	}
	return result == HCCL_SUCCESS ? receive(buffers, bufCount, datatype, msg, request) : result;
}

static HcclResult get_count(const HcclStatus *status, int *count)
{
	if (!status || !count)
		return refuse_null("status or count");
	/* Not logged: a caller that polls may well ask after every probe. */
	if (status->error)
		return HCCL_E_PARA;
	*count = status->count;
	return HCCL_SUCCESS;
}

int HcclGetCount(const HcclStatus *status, HcclDataType dataType, int *count)
{
	BEGIN_CALL();
	return (int)get_count(status, count);
}

HcclResult HcclRawGetCount(const HcclStatus *status, HcclDataType dataType, int *count)
{
	BEGIN_CALL();
	return get_count(status, count);
}

#include "api/hccl/stream.h"

#include "api/hccl/window.h"

#include <inttypes.h>

struct stream {
	struct object object;
	struct weft_stream *native;
};

struct notify {
	struct object object;
	uint64_t number;
};

static void release_stream(struct object *object)
{
	struct stream *stream = (struct stream *)object;

	if (stream->native)
		weft_stream_destroy(stream->native);
	if (comm_of(object)->stream == stream)
		comm_of(object)->stream = NULL;
}

static HcclResult new_stream(struct comm *comm, struct stream **made)
{
	struct stream *stream =
		object_new(&comm->owner, KIND_STREAM, sizeof(*stream), release_stream);
	HcclResult result;

	if (!stream)
		return refuse_memory();
	result = translate(weft_stream_create(comm->native, NULL, &stream->native));
	if (result == HCCL_SUCCESS)
		*made = stream;
	else
		object_free(&stream->object);
	return result;
}

HcclResult stream_of(struct comm *comm, rtStream_t *handle)
{
	HcclResult result = comm->stream ? HCCL_SUCCESS : new_stream(comm, &comm->stream);

	if (result == HCCL_SUCCESS)
		*handle = comm->stream->object.handle;
	return result;
}

static HcclResult list_notifies(struct comm *comm, u8 count, void **handles)
{
	for (u8 i = 0; i < count; i++) {
		if (!comm->notifies[i])
			comm->notifies[i] =
				object_new(&comm->owner, KIND_NOTIFY, sizeof(struct notify), NULL);
		if (!comm->notifies[i])
			return refuse_memory();
		comm->notifies[i]->number = i;
		handles[i] = comm->notifies[i]->object.handle;
	}
	return HCCL_SUCCESS;
}

static HcclResult get_resources(HcclComm handle, rtStream_t *stream, u8 count, void **notifies)
{
	struct comm *comm;
	HcclResult result;

	if (!stream || !notifies)
		return refuse_null("the stream's or the notifies' pointer");
	result = comm_enter_started(handle, &comm);
	if (result != HCCL_SUCCESS)
		return result;
	result = stream_of(comm, stream);
	if (result == HCCL_SUCCESS)
		result = list_notifies(comm, count, notifies);
	owner_leave(&comm->owner);
	return result;
}

HcclResult HcclGetAicpuOpStreamAndNotify(HcclComm comm, rtStream_t *opstream, u8 aicpuNotifyNum,
					 void **aicpuNotify)
{
	BEGIN_CALL();
	return get_resources(comm, opstream, aicpuNotifyNum, aicpuNotify);
}

HcclResult HcclGetAicpuOpStreamNotify(const char *commName, rtStream_t *Opstream,
				      void **aicpuNotify)
{
	HcclResult result;
	HcclComm comm;

	BEGIN_CALL();
	result = comm_by_name(commName, &comm);
	return result == HCCL_SUCCESS ? get_resources(comm, Opstream, 1, aicpuNotify) : result;
}

/* Enters a stream, and finds a window or notify of its communicator. */
static HcclResult enter_with(rtStream_t handle, struct stream **stream, void *other, enum kind kind,
			     struct object **found)
{
	const char *name = kind == KIND_WINDOW ? "window" : "notify";
	HcclResult result = other ? object_enter(handle, KIND_STREAM, stream) : refuse_null(name);

	if (result != HCCL_SUCCESS)
		return result;
	*found = object_find((*stream)->object.owner, other, kind);
	if (*found)
		return HCCL_SUCCESS;
	owner_leave((*stream)->object.owner);
	return refuse(HCCL_E_NOT_FOUND, "%p is no %s of the stream's communicator", other, name);
}

struct move {
	bool is_put;
	int rank;
	uint64_t offset, size;
	void *buffer;
};

/* Checked here, since a range that only the peer refused would stop the stream. */
static HcclResult check_range(const struct move *move, uint64_t limit)
{
	if (move->offset <= limit && move->size <= limit - move->offset)
		return HCCL_SUCCESS;
	return refuse(HCCL_E_PARA,
		      "%" PRIu64 " bytes at %" PRIu64 " are outside rank %d's window of %" PRIu64,
		      move->size, move->offset, move->rank, limit);
}

static HcclResult queue_move(rtStream_t handle, void *window, const struct move *move)
{
	const struct card *card;
	struct stream *stream;
	struct object *found;
	HcclResult result = enter_with(handle, &stream, window, KIND_WINDOW, &found);

	if (result != HCCL_SUCCESS)
		return result;
	result = window_card((struct window *)found, move->rank, &card);
	if (result == HCCL_SUCCESS)
		result = check_range(move, card_size(card));
	if (result == HCCL_SUCCESS && move->is_put)
		result = translate(weft_stream_put(stream->native, move->buffer, move->size,
						   move->rank, &card->key, move->offset));
	else if (result == HCCL_SUCCESS)
		result = translate(weft_stream_get(stream->native, move->buffer, move->size,
						   move->rank, &card->key, move->offset));
	owner_leave(stream->object.owner);
	return result;
}

HcclResult HcclWeftStreamPut(rtStream_t stream, void *window, int rank, uint64_t offset,
			     const void *buffer, uint64_t size)
{
	BEGIN_CALL();
	return queue_move(stream, window,
			  &(struct move){ true, rank, offset, size, (void *)buffer });
}

HcclResult HcclWeftStreamGet(rtStream_t stream, void *window, int rank, uint64_t offset,
			     void *buffer, uint64_t size)
{
	BEGIN_CALL();
	return queue_move(stream, window, &(struct move){ false, rank, offset, size, buffer });
}

static HcclResult queue_notify(rtStream_t handle, void *notify, int rank,
			       int (*queue)(struct weft_stream *stream, int rank, uint64_t notify))
{
	struct stream *stream;
	struct object *found;
	HcclResult result = enter_with(handle, &stream, notify, KIND_NOTIFY, &found);

	if (result != HCCL_SUCCESS)
		return result;
	result = translate(queue(stream->native, rank, ((struct notify *)found)->number));
	owner_leave(stream->object.owner);
	return result;
}

HcclResult HcclWeftStreamRecord(rtStream_t stream, void *notify, int rank)
{
	BEGIN_CALL();
	return queue_notify(stream, notify, rank, weft_stream_record);
}

HcclResult HcclWeftStreamWait(rtStream_t stream, void *notify, int rank)
{
	BEGIN_CALL();
	return queue_notify(stream, notify, rank, weft_stream_wait_notify);
}

/* These two wait after leaving. weft's own handles are checked, so a close ends them. */

HcclResult HcclWeftStreamSynchronize(rtStream_t stream, int timeoutMs)
{
	struct weft_stream *native;
	struct stream *found;
	HcclResult result;

	BEGIN_CALL();
	result = object_enter(stream, KIND_STREAM, &found);
	if (result != HCCL_SUCCESS)
		return result;
	native = found->native;
	owner_leave(found->object.owner);
	return translate(weft_stream_synchronize(native, timeoutMs));
}

HcclResult HcclWeftNotifyWait(void *notify, int rank, int timeoutMs)
{
	struct weft_comm *native;
	struct notify *found;
	uint64_t number;
	HcclResult result;

	BEGIN_CALL();
	result = object_enter(notify, KIND_NOTIFY, &found);
	if (result != HCCL_SUCCESS)
		return result;
	native = comm_of(&found->object)->native;
	number = found->number;
	owner_leave(found->object.owner);
	return translate(weft_notify_wait(native, rank, number, timeoutMs));
}

/* On a stream of its own, which a close cancels. It would wait for a plain send. */
static HcclResult record_and_wait(struct comm *comm, int rank, uint64_t number)
{
	struct weft_stream *native;
	struct stream *stream;
	HcclResult resumed, result = new_stream(comm, &stream);
	int rc;

	if (result != HCCL_SUCCESS)
		return result;
	native = stream->native;
	owner_pause(&comm->owner);
	rc = weft_stream_record(native, rank, number);
	result = translate(rc < 0 ? rc : weft_stream_synchronize(native, WEFT_FOREVER));
	resumed = owner_resume(&comm->owner);
	if (resumed != HCCL_SUCCESS)
		return resumed;
	object_free(&stream->object);
	return result;
}

HcclResult HcclWeftNotifyRecord(void *notify, int rank)
{
	struct notify *found;
	struct comm *comm;
	HcclResult result;

	BEGIN_CALL();
	result = object_enter(notify, KIND_NOTIFY, &found);
	if (result != HCCL_SUCCESS)
		return result;
	comm = comm_of(&found->object);
	result = record_and_wait(comm, rank, found->number);
	owner_leave(&comm->owner);
	return result;
}

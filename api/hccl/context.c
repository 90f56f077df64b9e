/* A communicator's context: one window that is linked with every rank, and the stream. */
#include "api/hccl/requests.h"
#include "api/hccl/stream.h"
#include "api/hccl/tiling.h"
#include "api/hccl/window.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	DEFAULT_BUFFER_MIB = 200,
	BUFFER_MIB_MAX = 1 << 20,
};

struct context {
	HcclWeftContext shown;
	HcclWeftOp ops[HCCL_WEFT_OPS_MAX];
	HcclWeftPeer peers[];
};

static HcclResult read_buffer_size(uint64_t *size)
{
	const char *text = secure_getenv("HCCL_BUFFSIZE");
	long mib = DEFAULT_BUFFER_MIB;
	char *end = "";

	if (text && *text)
		mib = strtol(text, &end, 10);
	if (*end || mib < 1 || mib > BUFFER_MIB_MAX)
		return refuse(HCCL_E_PARA,
			      "HCCL_BUFFSIZE is '%.40s', not a number of MiB from 1 to %d", text,
			      BUFFER_MIB_MAX);
	*size = (uint64_t)mib << 20;
	return HCCL_SUCCESS;
}

/* Taken on demand, since most programs touch little of it. */
static HcclResult new_buffer_window(struct comm *comm, struct window **window)
{
	const struct weft_mem_options options = { .size = sizeof(options),
						  .flags = WEFT_MEM_ON_DEMAND };
	uint64_t size;
	HcclResult result = read_buffer_size(&size);

	if (result != HCCL_SUCCESS)
		return result;
	weft_mem_free(comm->buffer);
	comm->buffer = NULL;
	result = translate(weft_mem_alloc(comm->engine, size, &options, &comm->buffer));
	return result == HCCL_SUCCESS ? window_new(comm, comm->buffer, size, window) : result;
}

static HcclResult choose_window(struct comm *comm, struct window **window)
{
	if (list_is_empty(&comm->windows))
		return new_buffer_window(comm, window);
	*window = container_of(comm->windows.next, struct window, node);
	return HCCL_SUCCESS;
}

/* An all-gather, so that a rank connects to a few others and not to all. */
static HcclResult gather_cards(struct comm *comm, struct card own, struct card *cards)
{
	struct weft_comm *native = comm->native;
	struct weft_request *request = NULL;
	HcclResult result, resumed;
	int rc;

	owner_pause(&comm->owner);
	rc = weft_iallgather(native, &own, cards, sizeof(own), NULL, &request);
	if (rc == 0)
		rc = weft_wait(&request, runtime_time_left(runtime_start_deadline()), NULL);
	if (rc == -ETIMEDOUT)
		result = refuse(HCCL_E_TIMEOUT,
				"not every rank made this call in time (engine.start_timeout)");
	else if (rc == -ECANCELED)
		result = refuse(HCCL_E_TCP_TRANSFER, "%s", weft_last_error());
	else
		result = translate_meeting(rc);
	request_abandon(&request);
	resumed = owner_resume(&comm->owner);
	return resumed == HCCL_SUCCESS ? result : resumed;
}

static HcclResult fill_context(struct comm *comm, struct context *context, void *window_handle,
			       const struct card *cards)
{
	struct window *window = object_find(&comm->owner, window_handle, KIND_WINDOW);
	HcclResult result = HCCL_SUCCESS;

	if (!window)
		return refuse(HCCL_E_NOT_FOUND, "another thread has deregistered the window");
	for (int rank = 0; rank < comm->size; rank++) {
		if (!card_size(&cards[rank]))
			return refuse(HCCL_E_REMOTE, "rank %d could not get its window", rank);
	}
	for (int rank = 0; rank < comm->size && result == HCCL_SUCCESS; rank++) {
		context->peers[rank] = (HcclWeftPeer){ .rank = (uint32_t)rank,
						       .windowSize = card_size(&cards[rank]) };
		result = window_link(window, rank, &cards[rank]);
	}
	if (result != HCCL_SUCCESS)
		return result;
	context->shown = (HcclWeftContext){ .version = HCCL_WEFT_CONTEXT_VERSION,
					    .rank = (uint32_t)comm->rank,
					    .rankSize = (uint32_t)comm->size,
					    .window = window_handle,
					    .windowBase = window->base,
					    .windowSize = card_size(&window->own),
					    .peers = context->peers,
					    .ops = context->ops,
					    .stream = context->shown.stream };
	window->context = &context->shown;
	comm->context = context;
	return HCCL_SUCCESS;
}

/* A rank that fails by itself still takes part, so that the others hear of it at once. */
static HcclResult meet(struct comm *comm, struct context *context, struct card *cards)
{
	HcclResult gathered, result = stream_of(comm, &context->shown.stream);
	bool takes_buffer = list_is_empty(&comm->windows);
	struct window *window = NULL;
	void *window_handle;

	if (result == HCCL_SUCCESS)
		result = choose_window(comm, &window);
	window_handle = window ? window->object.handle : NULL;
	gathered = gather_cards(comm, window ? window->own : (struct card){ 0 }, cards);
	if (result == HCCL_SUCCESS)
		result = gathered;
	if (result == HCCL_SUCCESS)
		result = fill_context(comm, context, window_handle, cards);
	/* Left in place, it would be older than a window that is registered for the next try. */
	window = object_find(&comm->owner, window_handle, KIND_WINDOW);
	if (result != HCCL_SUCCESS && takes_buffer && window)
		object_free(&window->object);
	return result;
}

static HcclResult make_context(struct comm *comm)
{
	struct context *context =
		calloc(1, sizeof(*context) + (size_t)comm->size * sizeof(HcclWeftPeer));
	struct card *cards = calloc((size_t)comm->size, sizeof(*cards));
	HcclResult result = context && cards ? meet(comm, context, cards) : refuse_memory();

	if (result != HCCL_SUCCESS)
		free(context);
	free(cards);
	return result;
}

static HcclResult make_context_once(struct comm *comm)
{
	HcclResult result;

	owner_pause(&comm->owner);
	pthread_mutex_lock(&comm->context_lock);
	result = owner_resume(&comm->owner);
	if (result == HCCL_SUCCESS && !comm->context)
		result = make_context(comm);
	pthread_mutex_unlock(&comm->context_lock);
	return result;
}

static HcclResult add_op(struct context *context, const HcclWeftOp *op)
{
	for (uint32_t i = 0; i < context->shown.opCount; i++) {
		if (memcmp(&context->ops[i], op, sizeof(*op)) == 0)
			return HCCL_SUCCESS;
	}
	if (context->shown.opCount == HCCL_WEFT_OPS_MAX)
		return refuse(HCCL_E_UNAVAIL, "a context holds at most %d different tiling entries",
			      HCCL_WEFT_OPS_MAX);
	context->ops[context->shown.opCount] = *op;
	context->shown.opCount++;
	return HCCL_SUCCESS;
}

/* `tiling_data` is optional. */
static HcclResult get_context(HcclComm handle, const void *tiling_data, void **shown)
{
	struct tiling tiling = { 0 };
	struct comm *comm;
	HcclResult result = shown ? comm_enter_started(handle, &comm) : refuse_null("commContext");

	if (result != HCCL_SUCCESS)
		return result;
	if (tiling_data)
		result = tiling_read(&tiling, tiling_data, comm->name);
	if (result == HCCL_SUCCESS)
		result = make_context_once(comm);
	for (unsigned int i = 0; i < tiling.count && result == HCCL_SUCCESS; i++)
		result = add_op(comm->context, &tiling.ops[i]);
	if (result == HCCL_SUCCESS)
		*shown = &comm->context->shown;
	owner_leave(&comm->owner);
	return result;
}

HcclResult HcclAllocComResource(HcclComm comm, u32 streamMode, void **commContext)
{
	BEGIN_CALL();
	return get_context(comm, NULL, commContext);
}

HcclResult HcclCreateComResource(const char *commName, u32 streamMode, void **commContext)
{
	HcclResult result;
	HcclComm comm;

	BEGIN_CALL();
	result = comm_by_name(commName, &comm);
	return result == HCCL_SUCCESS ? get_context(comm, NULL, commContext) : result;
}

HcclResult HcclAllocComResourceByTiling(HcclComm comm, void *stream, void *Mc2Tiling,
					void **commContext)
{
	BEGIN_CALL();
	if (!stream || !Mc2Tiling)
		return refuse_null("stream or Mc2Tiling");
	return get_context(comm, Mc2Tiling, commContext);
}

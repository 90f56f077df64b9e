#include "engine/progress/request.h"

#include "engine/base/log.h"

#include <errno.h>
#include <stdlib.h>

struct slab request_table;

/* Threads trade whole batches, so that one which only frees and one which only posts stay even. */
static pthread_mutex_t depot_lock = PTHREAD_MUTEX_INITIALIZER;
static struct request *depot;

static void forget_all_in_child(void)
{
	pthread_mutex_init(&depot_lock, NULL);
	slab_forget(&request_table);
	depot = NULL;
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, forget_all_in_child);
}

static struct request *make_batch(void)
{
	int first = slab_grow(&request_table, sizeof(struct request));
	struct request *batch;

	if (first < 0)
		return NULL;
	batch = slab_at(&request_table, (uint32_t)first, sizeof(*batch));
	for (int i = 0; i < REQUEST_BATCH; i++) {
		uint64_t state = HANDLE_GENERATION | (uint64_t)(first + i) << HANDLE_KIND_BITS;

		atomic_store_explicit(&batch[i].state, state, memory_order_relaxed);
		batch[i].next_free = i + 1 < REQUEST_BATCH ? &batch[i + 1] : NULL;
	}
	batch->batch.count = REQUEST_BATCH;
	return batch;
}

NOINLINE bool request_cache_fill(struct caller *self)
{
	struct request *batch = self->spare_batch;

	self->spare_batch = NULL;
	if (!batch) {
		pthread_mutex_lock(&depot_lock);
		batch = depot;
		if (batch)
			depot = batch->batch.next;
		else
			batch = make_batch();
		pthread_mutex_unlock(&depot_lock);
	}
	if (!batch) {
		failure_set("no memory for another request");
		return false;
	}
	self->free_requests = batch;
	self->free_count = batch->batch.count;
	return true;
}

NOINLINE void request_cache_spill(struct caller *self)
{
	if (self->spare_batch) {
		pthread_mutex_lock(&depot_lock);
		self->spare_batch->batch.next = depot;
		depot = self->spare_batch;
		pthread_mutex_unlock(&depot_lock);
	}
	self->spare_batch = self->free_requests;
	if (self->spare_batch)
		self->spare_batch->batch.count = self->free_count;
	self->free_requests = NULL;
	self->free_count = 0;
}

void request_cache_flush(struct caller *self)
{
	request_cache_spill(self);
	request_cache_spill(self);
}

struct request *request_reserve(enum operation operation)
{
	struct caller *self = caller_self();

	return self ? request_new(self, operation) : NULL;
}

void request_unreserve(struct request *reserved)
{
	struct caller *self = reserved ? caller_self() : NULL;

	if (self)
		request_free(self, reserved);
}

NOINLINE void request_drop_extras(struct request *request)
{
	reason_put(request->reason);
	request->reason = NULL;
	if (request_is_on_gpu(request))
		staging_detach(request);
	buffer_reset(&request->buffer);
	if (request->access)
		pages_reset(&request->access->pages);
	request->is_one_sided = false;
	atomic_store_explicit(&request->is_withdrawal, false, memory_order_release);
	request->context = 0;
	request->user_data = NULL;
	request->continuation = NULL;
	request->has_extras = false;
}

struct access *request_access(struct request *request)
{
	if (likely(request->access))
		return request->access;
	request->access = calloc(1, sizeof(*request->access));
	if (request->access)
		request->access->request = request;
	else
		failure_set("no memory for another request");
	return request->access;
}

void request_discard(struct request *request)
{
	request_free(this_caller, request);
}

/* The request may be in use again by now. Waking its new waiter for nothing is harmless. */
NOINLINE void request_wake_sleeper(struct request *request)
{
	struct caller *sleeper = atomic_load(&request->sleeper);

	if (sleeper)
		caller_wake(sleeper);
}

COLD void request_fail(struct lane *lane, struct request *request, int error, struct reason *reason)
{
	request->length = 0;
	request->message_length = 0;
	request->reason = reason_hold(reason);
	request->has_extras = true;
	if (request->operation != OP_FLUSH || !staging_holds_flush(request, error))
		request_complete(lane, request, error);
}

COLD int request_explain(const struct request *request)
{
	if (request->reason)
		return fail(request->error, "%s", request->reason->text);
	if (request->error == -ECANCELED)
		return fail(-ECANCELED, "the request was cancelled, or its connection closed here");
	return fail(request->error, "the request failed: %s", error_name(request->error));
}

struct reason *reason_new(const char *text)
{
	size_t size = strlen(text) + 1;
	struct reason *reason = malloc(sizeof(*reason) + size);

	if (reason) {
		atomic_init(&reason->references, 1);
		memcpy(reason->text, text, size);
	}
	return reason;
}

struct reason *reason_hold(struct reason *reason)
{
	if (reason)
		atomic_fetch_add(&reason->references, 1);
	return reason;
}

void reason_put(struct reason *reason)
{
	if (reason && atomic_fetch_sub(&reason->references, 1) == 1)
		free(reason);
}

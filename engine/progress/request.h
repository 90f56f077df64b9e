/*
 * A request: one operation, from posting until its outcome has been read.
 *
 * The poster fills it, its lane owns it while it is pending, and whoever reads the outcome frees
 * it. Requests come from the posting thread's own cache, so that neither the inbox nor reading an
 * outcome needs the lane.
 */
#ifndef ENGINE_PROGRESS_REQUEST_H
#define ENGINE_PROGRESS_REQUEST_H

#include "engine/base/fence.h"
#include "engine/base/keyed_queue.h"
#include "engine/memory/access.h"
#include "engine/memory/buffer.h"
#include "engine/progress/handle.h"
#include "engine/progress/lane.h"

enum operation {
	OP_SEND,
	OP_SEND_SYNC,
	OP_PUT,
	OP_GET,
	OP_FETCH_ADD,
	OP_COMPARE_SWAP,
	OP_FLUSH,
	OP_RECEIVE,
	OP_CLAIM, /* waits for a message, and claims it in place of receiving it */
	OP_RECEIVE_CLAIMED,
	OP_AWAIT_CONNECTION,
	OP_COLLECTIVE,
	OP_CALL,
	OP_EVENT,
	OP_WITHDRAW,
	OP_SERVE_PUT, /* these two are the engine's own, and never have a handle */
	OP_SERVE_GET,
};

/* Whether it goes through a connection's queue, and counts against the limit on sends. */
static inline bool operation_is_outbound(enum operation operation)
{
	return operation <= OP_FLUSH;
}

static inline bool operation_is_message(enum operation operation)
{
	return operation <= OP_SEND_SYNC || operation == OP_RECEIVE;
}

static inline bool operation_is_one_sided(enum operation operation)
{
	return operation >= OP_PUT && operation <= OP_FLUSH;
}

static inline bool operation_reads_buffer(enum operation operation)
{
	return operation <= OP_PUT;
}

static inline bool operation_is_atomic(enum operation operation)
{
	return operation == OP_FETCH_ADD || operation == OP_COMPARE_SWAP;
}

/* Where the lane keeps a pending request, which is what cancelling has to undo. */
enum stage {
	STAGE_NEW,
	STAGE_QUEUED,	 /* on a list of its connection, or among the collectives */
	STAGE_ANNOUNCED, /* a send or one-sided operation that the peer knows of */
	STAGE_IN_TURN,	 /* a flush, or a failure that is left to one, behind older operations */
	STAGE_POSTED,	 /* a receive in the matcher */
	STAGE_FILLING,	 /* a receive that is matched with an announced send */
	STAGE_DRAINING,	 /* it has ended, but for copies to or from a GPU */
};

/* Added to a request's handle to give its state. */
enum {
	REQUEST_DONE = 1,
	REQUEST_DETACHED = 2, /* it has a continuation, which frees it */
};

/* Why requests failed. Shared by all that failed together, and outlives their connection. */
struct reason {
	atomic_uint references;
	char text[];
};

/* A collective's arguments. Only its algorithm knows what they mean. */
struct collective_call {
	const struct algorithm *algorithm;
	const char *input;
	char *output;
	uint64_t length;
	struct page *layout; /* optional; freed when the request completes */
	int32_t root;
	uint8_t type, reduction;
};

/* A request's place in a stream's queue, until it runs. Only the stream knows what these mean. */
struct command {
	uint32_t place;
	int32_t timeout_ms;
	uint8_t kind, phase;
	bool releases, uses_mirror;
};

struct request {
	/* The outcome, on the line that a waiter watches. */
	_Alignas(CACHE_LINE) _Atomic uint64_t state;
	int32_t error;
	int32_t peer; /* `peer` and `tag` are as posted, until a receive is matched */
	uint64_t tag;
	uint64_t length;
	uint64_t message_length;
	void *user_data;
	_Atomic(struct caller *) sleeper;
	_Atomic(struct lane *) lane;

	uint8_t operation; /* enum operation */
	uint8_t stage;	   /* enum stage */
	bool has_extras;   /* it may differ from a free one in more than a plain transfer does */
	bool is_one_sided; /* flushes wait for it; a put may by now be its own notification */
	uint32_t context;  /* a send's has its label too, as in a frame */
	struct buffer buffer;
	union {
		struct request *next_free;
		struct endpoint *endpoint;
	};
	struct work work;

	/* A plain post through the inbox writes nothing from here on. */
	union {
		uint64_t subject;    /* the handle that a claim yields, or that an event is about */
		uint64_t started_at; /* a pending message or one-sided operation, by its lane's
					clock */
	};
	union {
		struct ordered_node posted;
		struct message *claimed;
		uint8_t label; /* of the message that a claim has yielded */
		struct collective_call collective;
		struct command command;
		struct {
			uint64_t id;	   /* the initiator's name for it, as its chunks carry it */
			uint64_t wanted;   /* bytes that the receiver takes */
			uint64_t moved;	   /* bytes sent, or arrived */
			uint64_t offered;  /* bytes that the receiver was told to read for itself */
			uint64_t unlanded; /* a source's share of STAGING_WINDOW */
			bool is_paced;	   /* its sink is staged */
		} transfer;
		struct {
			int (*function)(struct lane *lane, void *arg);
			void *arg;
		} call;
		struct {
			unsigned int type;
			uint64_t listener;
		} event;
		struct {
			struct region *region;
			uint64_t lanes; /* still to be visited, by index */
		} withdrawal;
		struct {
			struct request *next;
			unsigned int count;
		} batch;
	};

	/* Runs on the lane once the request is done. It may post, and it frees the request. */
	void (*continuation)(struct request *request);
	struct reason *reason;
	struct access *access;	   /* made when first needed, and kept for later uses */
	struct staging *staging;   /* the same */
	atomic_bool is_withdrawal; /* for a canceller, who may not read `operation` */
	bool is_native;		   /* a one-sided operation that the devices are doing */
	uint32_t errands;	   /* open on its connection's links */

	struct list node;
	union { /* for the continuation */
		void (*function)(void);
		uint64_t queue;
		void *object;
	} report;
};

_Static_assert(offsetof(struct request, started_at) == 2 * (size_t)CACHE_LINE,
	       "a post through the inbox moves two lines");

extern __attribute__((visibility("hidden"))) struct slab request_table;

enum {
	REQUEST_BATCH = SLAB_CHUNK_OBJECTS
};

bool request_cache_fill(struct caller *self);
void request_cache_spill(struct caller *self);
void request_cache_flush(struct caller *self);
void request_drop_extras(struct request *request);

/* For a request that must not fail for memory when it is needed. The first may return NULL. */
struct request *request_reserve(enum operation operation);
void request_unreserve(struct request *reserved);

/* Sets `request->access` if need be, and returns it; or NULL without memory. */
struct access *request_access(struct request *request);

static inline bool request_is_served(const struct request *request)
{
	return request->operation >= OP_SERVE_PUT;
}

/* Whether its payload is in GPU memory. Such a one ends through the two functions that follow. */
static ALWAYS_INLINE bool request_is_on_gpu(const struct request *request)
{
	return unlikely(request->buffer.type != MEMORY_HOST);
}

void staging_complete(struct request *request, int error);
void staging_detach(struct request *request);
/* Returns whether it will complete a flush later, once the puts before it have left the GPU alone.
 */
bool staging_holds_flush(struct request *flush, int error);

/* The continuation of a one-sided operation that has nobody to report to but the next flush. */
void request_discard(struct request *request);

static inline bool request_is_silent(const struct request *request)
{
	return request->continuation == request_discard;
}

/* The cache is not empty. Only `state` and the fields that request_free() resets are set. */
static ALWAYS_INLINE struct request *request_pop(struct caller *self)
{
	struct request *request = self->free_requests;

	self->free_requests = request->next_free;
	self->free_count--;
	return request;
}

/* Returns NULL without memory. The request belongs to no lane yet. */
static inline struct request *request_new(struct caller *self, enum operation operation)
{
	struct request *request;

	if (unlikely(!self->free_requests) && !request_cache_fill(self))
		return NULL;
	request = request_pop(self);
	request->operation = (uint8_t)operation;
	request->stage = STAGE_NEW;
	request->has_extras = true;
	return request;
}

/* For the request's present owner. */
static ALWAYS_INLINE uint64_t request_handle(struct request *request)
{
	uint64_t state = atomic_load_explicit(&request->state, memory_order_relaxed);

	return (state & ~(uint64_t)HANDLE_KIND_MASK) | HANDLE_REQUEST;
}

/* Makes a new request's handle valid, with the REQUEST_* flags of `progress`, and returns it. */
static ALWAYS_INLINE uint64_t request_publish_as(struct request *request, struct lane *lane,
						 uint64_t progress)
{
	uint64_t handle =
		atomic_load_explicit(&request->state, memory_order_relaxed) + HANDLE_REQUEST;

	atomic_store_explicit(&request->lane, lane, memory_order_release);
	atomic_store_explicit(&request->state, handle + progress, memory_order_release);
	return handle;
}

/* Call it once the request is filled, just before it goes to `lane`. */
static inline void request_publish(struct request *request, struct lane *lane)
{
	request_publish_as(request, lane, request->continuation ? REQUEST_DETACHED : 0);
}

static ALWAYS_INLINE void request_free(struct caller *self, struct request *request)
{
	uint64_t state = atomic_load_explicit(&request->state, memory_order_relaxed);

	atomic_store_explicit(&request->state,
			      (state & ~(uint64_t)HANDLE_KIND_MASK) + HANDLE_GENERATION,
			      memory_order_relaxed);
	if (unlikely(request->has_extras))
		request_drop_extras(request);
	if (unlikely(self->free_count == REQUEST_BATCH))
		request_cache_spill(self);
	request->next_free = self->free_requests;
	self->free_requests = request;
	self->free_count++;
}

/* The memory behind a handle, or NULL. request_progress() tells whether it is still that request.
 */
static ALWAYS_INLINE struct request *request_find(uint64_t handle)
{
	if (unlikely(handle_kind(handle) != HANDLE_REQUEST))
		return NULL;
	return slab_at(&request_table, handle_index(handle), sizeof(struct request));
}

/* Starts taking the lines that reading its outcome and freeing it will touch. */
static ALWAYS_INLINE void request_prefetch(uint64_t handle)
{
	struct request *request = request_find(handle);

	if (request) {
		prefetch_for_write(&request->state);
		prefetch_for_write(&request->next_free);
	}
}

/* 0 while pending, else REQUEST_* flags; above those if the handle is stale. */
static ALWAYS_INLINE uint64_t request_progress(struct request *request, uint64_t handle)
{
	/* Pairs with the release in request_mark_done(). */
	return atomic_load_explicit(&request->state, memory_order_acquire) - handle;
}

void request_wake_sleeper(struct request *request);

static ALWAYS_INLINE void request_mark_done(struct request *request, int error)
{
	uint64_t state = atomic_load_explicit(&request->state, memory_order_relaxed);

	request->error = error;
	atomic_store_explicit(&request->state, state + REQUEST_DONE, memory_order_release);
	fence_light(); /* pairs with fence_heavy() in a waiter that is going to sleep */
}

/* After request_mark_done(), which is all that a request without extras needs besides. */
static ALWAYS_INLINE bool request_has_sleeper(struct request *request)
{
	return unlikely(atomic_load_explicit(&request->sleeper, memory_order_relaxed));
}

/* The lane's last touch, apart from running a continuation. Set the lengths first. */
static ALWAYS_INLINE void request_complete(struct lane *lane, struct request *request, int error)
{
	if (request_is_on_gpu(request)) {
		staging_complete(request, error);
		return;
	}
	if (unlikely(atomic_load_explicit(&request->state, memory_order_relaxed) &
		     REQUEST_DETACHED))
		list_append(&lane->continuations, &request->node);
	request_mark_done(request, error);
	if (request_has_sleeper(request))
		request_wake_sleeper(request);
}

/* Completes a request that moved nothing. `reason` may be NULL. */
void request_fail(struct lane *lane, struct request *request, int error, struct reason *reason);

/* Makes this thread's failure text explain a completed request's error, and returns that. */
int request_explain(const struct request *request);

/* Returns NULL without memory, which the other functions accept. */
struct reason *reason_new(const char *text);
struct reason *reason_hold(struct reason *reason);
void reason_put(struct reason *reason);

#endif

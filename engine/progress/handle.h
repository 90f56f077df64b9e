/*
 * The process-wide table behind the public handles. A handle is a generation, an index and a kind,
 * so a stale, foreign or made-up one is recognised rather than dereferenced.
 *
 * There are three ways to keep an object alive after finding it: a reference (handle_get), an RCU
 * read section if its owner waits for readers before freeing it, or holding the lane that frees it.
 */
#ifndef ENGINE_PROGRESS_HANDLE_H
#define ENGINE_PROGRESS_HANDLE_H

#include "engine/base/slab.h"

#include <stdbool.h>
#include <string.h>

struct lane;

enum handle_kind {
	HANDLE_ENGINE = 1,
	HANDLE_CONFIG,
	HANDLE_LISTENER,
	HANDLE_CONN,
	HANDLE_COMM,
	HANDLE_QUEUE,
	HANDLE_POLLER,
	HANDLE_MESSAGE,
	HANDLE_REGION,
	HANDLE_GRANT,
	HANDLE_WINDOW,
	HANDLE_RANK_TABLE,
	HANDLE_STREAM,
	HANDLE_TRANSFER,
	HANDLE_REQUEST = 28, /* these have a table of their own, and use 29 to 31 as well */
};

enum {
	HANDLE_KIND_BITS = 5,
	HANDLE_KIND_MASK = 31
};
#define HANDLE_GENERATION (UINT64_C(1) << (HANDLE_KIND_BITS + SLAB_INDEX_BITS))

struct handle_slot {
	_Alignas(CACHE_LINE) _Atomic uint64_t handle; /* 0 unless published */
	_Atomic(void *) object;
	_Atomic(struct lane *) lane;
	atomic_uint references;
	uint64_t last_handle;
	void (*release)(void *object);
	struct handle_slot *next_free;
};

extern __attribute__((visibility("hidden"))) struct slab handle_table;

static ALWAYS_INLINE enum handle_kind handle_kind(uint64_t handle)
{
	return (enum handle_kind)(handle & HANDLE_KIND_MASK);
}

static ALWAYS_INLINE uint32_t handle_index(uint64_t handle)
{
	return (uint32_t)(handle % HANDLE_GENERATION >> HANDLE_KIND_BITS);
}

/* Stores a handle in a variable of the caller's, whatever its 64-bit type. */
static ALWAYS_INLINE void handle_store(void *variable, uint64_t handle)
{
	memcpy(variable, &handle, sizeof(handle));
}

static ALWAYS_INLINE bool handle_is_live(struct handle_slot *slot, uint64_t handle)
{
	/* Pairs with the release in handle_create(). */
	return atomic_load_explicit(&slot->handle, memory_order_acquire) == handle;
}

/* Returns NULL unless the handle is published. It may be revoked at any moment after. */
static ALWAYS_INLINE struct handle_slot *handle_find(uint64_t handle, enum handle_kind kind)
{
	struct handle_slot *slot = slab_at(&handle_table, handle_index(handle), sizeof(*slot));

	return likely(handle_kind(handle) == kind && slot && handle_is_live(slot, handle)) ? slot
											   : NULL;
}

/* Takes no reference. Returns NULL if the handle has been revoked since it was found. */
static ALWAYS_INLINE void *handle_peek(struct handle_slot *slot, uint64_t handle)
{
	/* The acquire keeps the check below after this load. */
	void *object = atomic_load_explicit(&slot->object, memory_order_acquire);

	return likely(handle_is_live(slot, handle)) ? object : NULL;
}

/*
 * Publishes an object, with one reference that belongs to whoever revokes the handle. `release`
 * (optional) runs when the last reference goes. Returns 0 without memory.
 */
uint64_t handle_create(enum handle_kind kind, void *object, struct lane *lane,
		       void (*release)(void *object));

/* Returns the object with a reference, or NULL. */
void *handle_get(uint64_t handle, enum handle_kind kind);
/* Takes a further reference, for one who has one. The handle may have been revoked. */
void handle_hold(uint64_t handle);
void handle_put(uint64_t handle);

/* Unpublishes a handle. Only one caller gets the object, with the first reference; others NULL. */
void *handle_revoke(uint64_t handle, enum handle_kind kind);

/* The lane named at creation, or NULL if the handle is not published. */
struct lane *handle_lane(uint64_t handle, enum handle_kind kind);
/* The object behind a handle of `lane`, which the caller holds; or NULL. */
void *handle_on_lane(uint64_t handle, enum handle_kind kind, struct lane *lane);

/* Explains that a handle is bad and returns -EBADF. */
int handle_refuse(enum handle_kind kind);

#endif

#include "engine/progress/handle.h"

#include "engine/base/log.h"

#include <errno.h>
#include <pthread.h>

struct slab handle_table;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct handle_slot *free_slots;

static void forget_all_in_child(void)
{
	pthread_mutex_init(&lock, NULL);
	slab_forget(&handle_table);
	free_slots = NULL;
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, forget_all_in_child);
}

static struct handle_slot *slot_at(uint32_t index)
{
	return slab_at(&handle_table, index, sizeof(struct handle_slot));
}

static void grow(void)
{
	int first = slab_grow(&handle_table, sizeof(struct handle_slot));

	for (int i = SLAB_CHUNK_OBJECTS - 1; first >= 0 && i >= 0; i--) {
		struct handle_slot *slot = slot_at((uint32_t)(first + i));

		slot->last_handle = (uint64_t)(first + i) << HANDLE_KIND_BITS;
		slot->next_free = free_slots;
		free_slots = slot;
	}
}

uint64_t handle_create(enum handle_kind kind, void *object, struct lane *lane,
		       void (*release)(void *object))
{
	struct handle_slot *slot;
	uint64_t handle;

	pthread_mutex_lock(&lock);
	if (!free_slots)
		grow();
	slot = free_slots;
	if (slot)
		free_slots = slot->next_free;
	pthread_mutex_unlock(&lock);
	if (!slot)
		return 0;

	slot->last_handle += HANDLE_GENERATION;
	handle = slot->last_handle | kind;
	slot->release = release;
	/* Releases, so that a late reader who sees these also sees the old handle revoked. */
	atomic_store_explicit(&slot->object, object, memory_order_release);
	atomic_store_explicit(&slot->lane, lane, memory_order_release);
	atomic_store_explicit(&slot->references, 1, memory_order_release);
	atomic_store_explicit(&slot->handle, handle, memory_order_release);
	return handle;
}

void *handle_get(uint64_t handle, enum handle_kind kind)
{
	struct handle_slot *slot = handle_find(handle, kind);
	unsigned int references;
	void *object;

	if (!slot)
		return NULL;
	references = atomic_load(&slot->references);
	do {
		if (!references)
			return NULL;
	} while (!atomic_compare_exchange_weak(&slot->references, &references, references + 1));

	object = handle_peek(slot, handle);
	if (!object)
		handle_put(handle);
	return object;
}

void handle_hold(uint64_t handle)
{
	atomic_fetch_add(&slot_at(handle_index(handle))->references, 1);
}

void handle_put(uint64_t handle)
{
	struct handle_slot *slot = slot_at(handle_index(handle));

	if (atomic_fetch_sub(&slot->references, 1) != 1)
		return;
	if (slot->release)
		slot->release(atomic_load(&slot->object));

	pthread_mutex_lock(&lock);
	slot->next_free = free_slots;
	free_slots = slot;
	pthread_mutex_unlock(&lock);
}

void *handle_revoke(uint64_t handle, enum handle_kind kind)
{
	struct handle_slot *slot = handle_find(handle, kind);

	if (!slot || !atomic_compare_exchange_strong(&slot->handle, &handle, 0))
		return NULL;
	return atomic_load(&slot->object);
}

struct lane *handle_lane(uint64_t handle, enum handle_kind kind)
{
	struct handle_slot *slot = handle_find(handle, kind);
	struct lane *lane = slot ? atomic_load_explicit(&slot->lane, memory_order_acquire) : NULL;

	return lane && handle_is_live(slot, handle) ? lane : NULL;
}

void *handle_on_lane(uint64_t handle, enum handle_kind kind, struct lane *lane)
{
	struct handle_slot *slot = handle_find(handle, kind);

	if (!slot || atomic_load_explicit(&slot->lane, memory_order_acquire) != lane)
		return NULL;
	return handle_peek(slot, handle);
}

int handle_refuse(enum handle_kind kind)
{
	static const char *const names[] = {
		[HANDLE_ENGINE] = "engine",	[HANDLE_CONFIG] = "config",
		[HANDLE_LISTENER] = "listener", [HANDLE_CONN] = "connection",
		[HANDLE_COMM] = "communicator", [HANDLE_QUEUE] = "completion queue",
		[HANDLE_POLLER] = "poller",	[HANDLE_MESSAGE] = "message",
		[HANDLE_REGION] = "region",	[HANDLE_GRANT] = "grant",
		[HANDLE_WINDOW] = "window",	[HANDLE_RANK_TABLE] = "rank table",
		[HANDLE_STREAM] = "stream",	[HANDLE_TRANSFER] = "transfer",
		[HANDLE_REQUEST] = "request",
	};

	return fail(-EBADF,
		    "not a live %s handle: it is NULL, finished with, of another kind, or from "
		    "before a fork",
		    names[kind]);
}

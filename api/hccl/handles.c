#include "api/hccl/handles.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A handle is a mark that no pointer has, then a serial number, then an index into the table. */
enum {
	INDEX_BITS = 24,
	MARK_SHIFT = 60,
	FIRST_CAPACITY = 256,
};
#define MARK (UINT64_C(0xc) << MARK_SHIFT)
#define INDEX_MASK ((UINT64_C(1) << INDEX_BITS) - 1)
#define SERIAL_MASK ((UINT64_C(1) << (MARK_SHIFT - INDEX_BITS)) - 1)

struct slot {
	struct object *object;
	uint32_t next_free; /* `capacity` ends the chain */
};

/* Its lock is taken inside an owner's, never around one. */
static struct {
	pthread_mutex_t lock;
	struct slot *slots;
	uint32_t capacity, first_free;
	uint64_t serial;
} table = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void forget_in_child(void)
{
	pthread_mutex_init(&table.lock, NULL);
	table.slots = NULL;
	table.capacity = table.first_free = 0;
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

static bool grow(void)
{
	uint32_t capacity = table.capacity ? 2 * table.capacity : FIRST_CAPACITY;
	struct slot *slots =
		capacity <= INDEX_MASK + 1 ? realloc(table.slots, capacity * sizeof(*slots)) : NULL;

	if (!slots)
		return false;
	for (uint32_t i = table.capacity; i < capacity; i++)
		slots[i] = (struct slot){ .next_free = i + 1 };
	table.slots = slots;
	table.capacity = capacity;
	return true;
}

static bool publish(struct object *object)
{
	bool has_room;

	pthread_mutex_lock(&table.lock);
	has_room = table.first_free < table.capacity || grow();
	if (has_room) {
		uint32_t index = table.first_free;

		object->handle =
			(void *)(uintptr_t)(MARK | (++table.serial & SERIAL_MASK) << INDEX_BITS |
					    index);
		table.first_free = table.slots[index].next_free;
		table.slots[index].object = object;
	}
	pthread_mutex_unlock(&table.lock);
	return has_room;
}

static void unpublish(const struct object *object)
{
	uint32_t index = (uintptr_t)object->handle & INDEX_MASK;

	pthread_mutex_lock(&table.lock);
	table.slots[index] = (struct slot){ .next_free = table.first_free };
	table.first_free = index;
	pthread_mutex_unlock(&table.lock);
}

/* Needs the table's lock. */
static struct object *look_up(const void *handle, enum kind kind)
{
	uint32_t index = (uintptr_t)handle & INDEX_MASK;
	struct object *object = index < table.capacity ? table.slots[index].object : NULL;

	return object && object->handle == handle && object->kind == kind ? object : NULL;
}

void *object_find(const struct owner *owner, const void *handle, enum kind kind)
{
	struct object *object;

	pthread_mutex_lock(&table.lock);
	object = look_up(handle, kind);
	if (object && object->owner != owner)
		object = NULL;
	pthread_mutex_unlock(&table.lock);
	return object;
}

void *object_try_enter(const void *handle, enum kind kind)
{
	struct object *object;
	struct owner *owner;

	pthread_mutex_lock(&table.lock);
	object = look_up(handle, kind);
	owner = object ? object->owner : NULL;
	if (owner)
		atomic_fetch_add(&owner->references, 1);
	pthread_mutex_unlock(&table.lock);
	if (!owner)
		return NULL;

	/* Whoever had the lock meanwhile may have freed the object. */
	pthread_mutex_lock(&owner->lock);
	object = object_find(owner, handle, kind);
	if (!object)
		owner_leave(owner);
	return object;
}

static HcclResult refuse_handle(const void *handle, enum kind kind)
{
	static const char *const names[] = {
		[KIND_COMM] = "the communicator", [KIND_CONN] = "the connection",
		[KIND_REQUEST] = "a request",	  [KIND_MESSAGE] = "the message",
		[KIND_WINDOW] = "the window",	  [KIND_STREAM] = "the stream",
		[KIND_NOTIFY] = "the notify",
	};

	if (!handle)
		return refuse_null(names[kind]);
	return refuse(HCCL_E_NOT_FOUND,
		      "%s %p is finished with, of another kind, or from before a fork", names[kind],
		      handle);
}

HcclResult object_enter(const void *handle, enum kind kind, void *object_out)
{
	HcclResult result = runtime_may_lock();
	void *object = result == HCCL_SUCCESS ? object_try_enter(handle, kind) : NULL;

	memcpy(object_out, &object, sizeof(object));
	return object || result != HCCL_SUCCESS ? result : refuse_handle(handle, kind);
}

HcclResult objects_check(void *const handles[], int count, enum kind kind)
{
	int good = 0;

	pthread_mutex_lock(&table.lock);
	while (good < count && (!handles[good] || look_up(handles[good], kind)))
		good++;
	pthread_mutex_unlock(&table.lock);
	return good == count ? runtime_may_lock() : refuse_handle(handles[good], kind);
}

void owner_leave(struct owner *owner)
{
	pthread_mutex_unlock(&owner->lock);
	if (atomic_fetch_sub(&owner->references, 1) != 1)
		return;
	if (owner->object.release)
		owner->object.release(&owner->object);
	pthread_mutex_destroy(&owner->lock);
	free(owner->loss_was_logged);
	free(owner);
}

void owner_pause(struct owner *owner)
{
	pthread_mutex_unlock(&owner->lock);
}

HcclResult owner_resume(struct owner *owner)
{
	pthread_mutex_lock(&owner->lock);
	return owner->is_closed ? refuse(HCCL_E_NOT_FOUND, "another thread has closed the handle")
				: HCCL_SUCCESS;
}

HcclResult owner_open(struct owner *owner, enum kind kind, int peers,
		      void (*release)(struct object *object))
{
	*owner = (struct owner){ .object = { .kind = kind, .owner = owner, .release = release },
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .references = 2, /* the handle's and the caller's */
				 .peers = peers,
				 .loss_was_logged = calloc((size_t)peers + 1, sizeof(bool)) };
	list_init(&owner->objects);
	pthread_mutex_lock(&owner->lock);
	if (owner->loss_was_logged && publish(&owner->object))
		return HCCL_SUCCESS;
	pthread_mutex_unlock(&owner->lock);
	free(owner->loss_was_logged);
	return refuse_memory();
}

void owner_close(struct owner *owner)
{
	owner->is_closed = true;
	unpublish(&owner->object);
	/* Newest first, so that a peer can receive no send that came after a cancelled one. */
	for (struct list *node = owner->objects.prev, *older; node != &owner->objects;
	     node = older) {
		older = node->prev;
		object_free(container_of(node, struct object, node));
	}
	atomic_fetch_sub(&owner->references, 1);
}

void *object_new(struct owner *owner, enum kind kind, size_t size,
		 void (*release)(struct object *object))
{
	struct object *object = calloc(1, size);

	if (!object)
		return NULL;
	*object = (struct object){ .kind = kind, .owner = owner, .release = release };
	if (!publish(object)) {
		free(object);
		return NULL;
	}
	list_append(&owner->objects, &object->node);
	return object;
}

void object_free(struct object *object)
{
	unpublish(object);
	list_remove(&object->node);
	if (object->release)
		object->release(object);
	free(object);
}

void owner_log_loss(struct owner *owner, int peer, int rc)
{
	bool *logged =
		&owner->loss_was_logged[peer >= 0 && peer < owner->peers ? peer : owner->peers];

	if (!*logged)
		log_call(rc == -EPIPE ? WEFT_LOG_INFO : WEFT_LOG_ERROR, "%s", weft_last_error());
	*logged = true;
}

int objects_search(enum kind kind, bool (*fits)(const struct object *object, const void *arg),
		   const void *arg, void **handle)
{
	int count = 0;

	pthread_mutex_lock(&table.lock);
	for (uint32_t i = 0; i < table.capacity; i++) {
		const struct object *object = table.slots[i].object;

		if (object && object->kind == kind && fits(object, arg)) {
			*handle = object->handle;
			count++;
		}
	}
	pthread_mutex_unlock(&table.lock);
	return count;
}

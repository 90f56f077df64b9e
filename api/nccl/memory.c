#include "api/nccl/memory.h"

#include "api/nccl/lock.h"
#include "api/nccl/log.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Compared as bytes, so it has no padding. */
struct range {
	const struct runtime *runtime;
	const struct device *pinned_for; /* or NULL */
	void *base;
	size_t length;
	uint32_t is_one_sided;
	uint32_t type; /* one of NCCL's pointer types */
};

struct registration {
	struct range range;
	struct weft_region *region;
	struct weft_op_options options; /* name the region */
	/* Under the lock. */
	unsigned int handles;
	struct key_entry *entry; /* once its key has been asked for */
};

/* Stays NCCL's. */
struct dma_buf {
	int fd;
	uint64_t offset;
};

/* Trees of tsearch(), under the lock. */
static void *by_range, *by_key;

static int range_compare(const void *first, const void *second)
{
	return memcmp(first, second, sizeof(struct range));
}

int key_compare(const void *first, const void *second)
{
	return memcmp(first, second, sizeof(uint64_t));
}

static int open_region(struct registration *registration, struct dma_buf dma_buf)
{
	const struct range *range = &registration->range;
	struct weft_region_options options = WEFT_REGION_OPTIONS_INIT;
	unsigned int rights = range->is_one_sided ? WEFT_RIGHT_READ | WEFT_RIGHT_WRITE : 0;
	int rc;

	if (range->pinned_for)
		options.ports = range->pinned_for->ports;
	else
		options.flags = WEFT_REGION_UNPINNED;
	/* NCCL knows which receives need a flush, and asks for it. */
	if (range->type != NCCL_POINTER_HOST) {
		options.memory = WEFT_MEMORY_CUDA;
		options.flags = WEFT_REGION_PINNED | WEFT_REGION_UNFLUSHED;
	}
	if (range->type == NCCL_POINTER_DMA_BUF) {
		options.flags |= WEFT_REGION_DMA_BUF;
		options.dma_buf_fd = dma_buf.fd;
		options.dma_buf_offset = dma_buf.offset;
	}
	rc = weft_region_register(range->runtime->engine, range->base, range->length, rights,
				  &options, &registration->region);
	if (rc == -EFAULT && rights)
		rc = weft_region_register(range->runtime->engine, range->base, range->length,
					  WEFT_RIGHT_READ, &options, &registration->region);
	return rc;
}

static void discard(struct registration *registration)
{
	weft_region_deregister(registration->region);
	free(registration->entry);
	free(registration);
}

/* Holds the registration of a range. If there is none, `fresh` (optional) becomes it. */
static struct registration *hold(const struct range *range, struct registration *fresh)
{
	struct registration **found, *held = NULL;

	plugin_lock();
	found = fresh ? tsearch(fresh, &by_range, range_compare)
		      : tfind(range, &by_range, range_compare);
	if (found) {
		held = *found;
		held->handles++;
	}
	plugin_unlock();
	return held;
}

/* Pinning is slow, so it is done without the lock, and another thread may get there first. */
static enum nccl_result hold_afresh(const struct range *range, struct dma_buf dma_buf,
				    struct registration **held)
{
	struct registration *fresh = calloc(1, sizeof(*fresh));
	int rc;

	if (!fresh)
		return refuse_memory();
	fresh->range = *range;
	rc = open_region(fresh, dma_buf);
	if (rc < 0) {
		free(fresh);
		return log_failure(rc, "registering memory");
	}
	fresh->options = (struct weft_op_options)WEFT_OP_OPTIONS_INIT;
	fresh->options.region = fresh->region;
	*held = hold(range, fresh);
	if (*held != fresh)
		discard(fresh);
	return *held ? NCCL_SUCCESS : refuse_memory();
}

static enum nccl_result open_handle(struct comm *owner, const struct range *range,
				    struct dma_buf dma_buf, void **memory)
{
	struct memory *handle = malloc(sizeof(*handle));
	enum nccl_result result = NCCL_SUCCESS;

	if (!handle)
		return refuse_memory();
	*handle = (struct memory){ .comm = owner, .registration = hold(range, NULL) };
	if (!handle->registration)
		result = hold_afresh(range, dma_buf, &handle->registration);
	if (result) {
		free(handle);
		return result;
	}
	if (range->type != NCCL_POINTER_HOST)
		handle->options = &handle->registration->options;
	plugin_lock();
	LIST_INSERT_HEAD(&owner->memories, handle, node);
	plugin_unlock();
	*memory = handle;
	return NCCL_SUCCESS;
}

/* As NCCL's own transport does, it takes a descriptor of -1 for none. */
enum nccl_result memory_register_dma_buf(void *comm, void *data, size_t size, int type,
					 uint64_t offset, int fd, void **memory)
{
	struct comm *owner = comm;
	const struct device *device = owner->device;
	struct range range = { .runtime = owner->member.runtime,
			       .pinned_for = owner->pins ? device : NULL,
			       .base = data,
			       .length = size,
			       .is_one_sided = owner->member.context->is_one_sided,
			       .type = NCCL_POINTER_HOST };

	*memory = NULL;
	if (type != NCCL_POINTER_HOST && device->pointer_types == NCCL_POINTER_HOST)
		return refuse(NCCL_INVALID_ARGUMENT,
			      "cannot register memory of type %d: %s serves host memory only", type,
			      device->name);
	if (type != NCCL_POINTER_HOST && type != NCCL_POINTER_CUDA)
		return refuse(NCCL_INVALID_ARGUMENT,
			      "cannot register memory of type %d: it is neither host nor CUDA",
			      type);
	/* Over shm and tcp too: staging could wait behind the kernel that waits for its bytes. */
	if (type == NCCL_POINTER_CUDA) {
		range.pinned_for = device;
		range.type = fd == -1 ? NCCL_POINTER_CUDA : NCCL_POINTER_DMA_BUF;
	}
	return open_handle(owner, &range, (struct dma_buf){ fd, offset }, memory);
}

enum nccl_result memory_register(void *comm, void *data, size_t size, int type, void **memory)
{
	return memory_register_dma_buf(comm, data, size, type, 0, -1, memory);
}

static void release(struct memory *handle)
{
	struct registration *registration = handle->registration;
	bool is_last;

	plugin_lock();
	LIST_REMOVE(handle, node);
	is_last = !--registration->handles;
	if (is_last)
		tdelete(registration, &by_range, range_compare);
	if (is_last && registration->entry)
		tdelete(registration->entry, &by_key, key_compare);
	plugin_unlock();
	if (is_last)
		discard(registration);
	free(handle);
}

enum nccl_result memory_deregister(void *comm, void *memory)
{
	struct memory *handle = memory;

	if (handle) {
		requests_cancel(&handle->comm->requests, handle);
		release(handle);
	}
	return NCCL_SUCCESS;
}

void memory_deregister_all(struct comm *comm)
{
	for (struct memory *handle = LIST_FIRST(&comm->memories), *next; handle; handle = next) {
		next = LIST_NEXT(handle, node);
		release(handle);
	}
}

/* Needs the lock. Returns whether the registration has taken `entry`. */
static bool publish(struct registration *registration, struct key_entry *entry)
{
	struct key_entry **found;

	if (registration->entry)
		return false;
	found = tsearch(entry, &by_key, key_compare);
	if (found && *found == entry)
		registration->entry = entry;
	return registration->entry;
}

enum nccl_result memory_key(void *memory, uint64_t *key)
{
	struct registration *registration = memory ? ((struct memory *)memory)->registration : NULL;
	struct key_entry fresh = { 0 }, *entry;
	bool has_key;
	int rc;

	if (!registration)
		return refuse(NCCL_INVALID_ARGUMENT, "a NULL registration has no key");
	rc = weft_region_key(registration->region, &fresh.region);
	if (rc < 0)
		return log_failure(rc, "making a key");
	if (getentropy(&fresh.key, sizeof(fresh.key)) < 0)
		return refuse(NCCL_SYSTEM_ERROR, "the kernel gives no random bytes for a key");
	fresh.base = (uintptr_t)registration->range.base;
	entry = malloc(sizeof(*entry));
	if (!entry)
		return refuse_memory();
	*entry = fresh;

	plugin_lock();
	if (!publish(registration, entry))
		free(entry);
	has_key = registration->entry;
	if (has_key)
		*key = registration->entry->key;
	plugin_unlock();
	return has_key ? NCCL_SUCCESS : refuse_memory();
}

bool memory_find_key(uint64_t key, struct key_entry *entry)
{
	struct key_entry **found;

	plugin_lock();
	found = tfind(&key, &by_key, key_compare);
	if (found)
		*entry = **found;
	plugin_unlock();
	return found;
}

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
	uint64_t is_one_sided;
};

struct registration {
	struct range range;
	struct weft_region *region;
	/* Under the lock. */
	unsigned int handles;
	struct key_entry *entry; /* once its key has been asked for */
};

/* NCCL's handle. Each is its own, so that deregistering one cancels no other's requests. */
struct memory {
	LIST_ENTRY(memory) node;
	struct comm *comm;
	struct registration *registration;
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

static int open_region(struct registration *registration)
{
	const struct range *range = &registration->range;
	struct weft_region_options options = WEFT_REGION_OPTIONS_INIT;
	unsigned int rights = range->is_one_sided ? WEFT_RIGHT_READ | WEFT_RIGHT_WRITE : 0;
	int rc;

	if (range->pinned_for)
		options.ports = range->pinned_for->ports;
	else
		options.flags = WEFT_REGION_UNPINNED;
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
static enum nccl_result hold_afresh(const struct range *range, struct registration **held)
{
	struct registration *fresh = calloc(1, sizeof(*fresh));
	int rc;

	if (!fresh)
		return refuse_memory();
	fresh->range = *range;
	rc = open_region(fresh);
	if (rc < 0) {
		free(fresh);
		return log_failure(rc, "registering memory");
	}
	*held = hold(range, fresh);
	if (*held != fresh)
		discard(fresh);
	return *held ? NCCL_SUCCESS : refuse_memory();
}

enum nccl_result memory_register(void *comm, void *data, size_t size, int type, void **memory)
{
	struct comm *owner = comm;
	struct range range = { owner->member.runtime, owner->pins ? owner->device : NULL, data,
			       size, owner->member.context->is_one_sided };
	enum nccl_result result = NCCL_SUCCESS;
	struct memory *handle;

	*memory = NULL;
	if (type != NCCL_POINTER_HOST)
		return refuse(NCCL_INVALID_ARGUMENT,
			      "cannot register memory of type %d: %s serves host memory only", type,
			      owner->device->name);
	handle = malloc(sizeof(*handle));
	if (!handle)
		return refuse_memory();
	*handle = (struct memory){ .comm = owner, .registration = hold(&range, NULL) };
	if (!handle->registration)
		result = hold_afresh(&range, &handle->registration);
	if (result) {
		free(handle);
		return result;
	}
	plugin_lock();
	LIST_INSERT_HEAD(&owner->memories, handle, node);
	plugin_unlock();
	*memory = handle;
	return NCCL_SUCCESS;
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

#include "api/hccl/memory.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

/* How far back "undone once too often" can be told from "never registered". */
enum {
	UNDONE_MAX = 4096
};

/* The tree holds the newest at each address. */
struct registration {
	void *address;
	uint64_t size, repeats;
	struct weft_region *region;
	struct registration *older;
};

static pthread_mutex_t global_lock = PTHREAD_MUTEX_INITIALIZER;
static struct registry global;

static void forget_in_child(void)
{
	pthread_mutex_init(&global_lock, NULL);
	global = (struct registry){ 0 };
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

static int by_address(const void *a, const void *b)
{
	uintptr_t left = (uintptr_t)((const struct registration *)a)->address;
	uintptr_t right = (uintptr_t)((const struct registration *)b)->address;

	return (left > right) - (left < right);
}

static struct registration **find(struct registry *registry, void *address)
{
	return tfind(&(struct registration){ .address = address }, &registry->addresses,
		     by_address);
}

/* Frees the older ones too. */
static void free_registrations(void *newest)
{
	for (struct registration *one = newest, *older; one; one = older) {
		older = one->older;
		if (one->region)
			weft_region_deregister(one->region);
		free(one);
	}
}

static HcclResult push(struct registry *registry, struct registration *added)
{
	struct registration **newest;
	struct weft_engine *engine;
	HcclResult result = runtime_engine(&engine);

	/* Without rights: it is for this side's transfers, and no peer gets a key. */
	if (result == HCCL_SUCCESS)
		result = translate(weft_region_register(engine, added->address, added->size, 0,
							NULL, &added->region));
	if (result != HCCL_SUCCESS)
		return result;
	newest = tsearch(added, &registry->addresses, by_address);
	if (!newest)
		return refuse_memory();
	if (*newest != added)
		added->older = *newest;
	*newest = added;
	return HCCL_SUCCESS;
}

HcclResult registry_add(struct registry *registry, void *address, uint64_t size)
{
	struct registration **newest = find(registry, address), *added;
	HcclResult result;

	if (!address)
		return refuse_null("the address");
	if (!size)
		return refuse(HCCL_E_PARA, "the size is 0");
	if (newest && (*newest)->size == size) {
		(*newest)->repeats++;
		return HCCL_SUCCESS;
	}
	if (!registry->undone)
		registry->undone = calloc(UNDONE_MAX, sizeof(void *));
	added = registry->undone ? malloc(sizeof(*added)) : NULL;
	if (!added)
		return refuse_memory();
	*added = (struct registration){ .address = address, .size = size };
	result = push(registry, added);
	if (result != HCCL_SUCCESS)
		free_registrations(added);
	return result;
}

static HcclResult refuse_unregistered(const struct registry *registry, void *address)
{
	for (size_t i = 0; i < min_u64(registry->undone_count, UNDONE_MAX); i++) {
		if (registry->undone[i] == address)
			return refuse(HCCL_E_MEMORY, "%p has been unregistered already", address);
	}
	return refuse(HCCL_E_PARA, "no registration starts at %p", address);
}

HcclResult registry_remove(struct registry *registry, void *address)
{
	struct registration **newest = find(registry, address), *removed;

	if (!address)
		return refuse_null("the address");
	if (!newest)
		return refuse_unregistered(registry, address);
	removed = *newest;
	if (removed->repeats) {
		removed->repeats--;
		return HCCL_SUCCESS;
	}
	if (removed->older) {
		*newest = removed->older;
	} else {
		tdelete(removed, &registry->addresses, by_address);
		registry->undone[registry->undone_count++ % UNDONE_MAX] = address;
	}
	removed->older = NULL;
	free_registrations(removed);
	return HCCL_SUCCESS;
}

void registry_clear(struct registry *registry)
{
	tdestroy(registry->addresses, free_registrations);
	free(registry->undone);
	*registry = (struct registry){ 0 };
}

HcclResult HcclRegisterGlobalMemory(void *addr, u64 size)
{
	HcclResult result;

	BEGIN_CALL();
	result = runtime_may_lock();
	if (result != HCCL_SUCCESS)
		return result;
	pthread_mutex_lock(&global_lock);
	result = registry_add(&global, addr, size);
	pthread_mutex_unlock(&global_lock);
	return result;
}

HcclResult HcclUnregisterGlobalMemory(void *addr)
{
	HcclResult result;

	BEGIN_CALL();
	result = runtime_may_lock();
	if (result != HCCL_SUCCESS)
		return result;
	pthread_mutex_lock(&global_lock);
	result = registry_remove(&global, addr);
	pthread_mutex_unlock(&global_lock);
	return result;
}

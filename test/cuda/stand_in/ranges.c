/* The memory that the driver knows, and the addresses at which kernels see it. */
#include "test/cuda/stand_in/internal.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define ARENA_SIZE ((size_t)16 << 30)

/* Device addresses come from here, and nothing is ever mapped over it. */
static CUdeviceptr arena;
/* Those with addresses in the arena are in the order of those. */
static struct list ranges = { &ranges, &ranges };

size_t whole_pages(size_t length)
{
	size_t page = getpagesize();

	return (length + page - 1) / page * page;
}

bool is_pinned(const struct range *range)
{
	return range->kind == RANGE_HOST_ALLOCATED || range->kind == RANGE_HOST_REGISTERED;
}

bool is_device_address(CUdeviceptr address)
{
	return arena && address - arena < ARENA_SIZE;
}

static void reserve_arena(void)
{
	void *start = mmap(NULL, ARENA_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
			   -1, 0);

	if (start == MAP_FAILED)
		die("cannot reserve device addresses");
	arena = (uintptr_t)start;
}

/* Takes the lowest gap, so that freed addresses recur at once. */
static bool place_in_arena(struct range *range)
{
	size_t page = getpagesize(), skew = (uintptr_t)range->backing % page;
	struct list *successor = &ranges;
	CUdeviceptr start;

	if (!arena)
		reserve_arena();
	start = arena;
	list_for_each(node, &ranges) {
		const struct range *other = container_of(node, struct range, link);

		if (!is_device_address(other->address))
			continue;
		if (start + whole_pages(skew + range->length) + page <= other->address) {
			successor = node;
			break;
		}
		start = whole_pages(other->address + other->length) + page;
	}
	if (!is_device_address(start + skew + range->length))
		return false;
	range->address = start + skew;
	list_append(successor, &range->link);
	return true;
}

struct range *range_add(enum range_kind kind, void *backing, size_t length, bool mapped)
{
	struct range *range = allocate_zeroed(sizeof(*range));

	range->kind = kind;
	range->id = next_id();
	range->context = current_context();
	range->backing = backing;
	range->length = length;
	if (kind == RANGE_MANAGED)
		range->address = (uintptr_t)backing;
	if (kind == RANGE_MANAGED || !mapped) {
		list_append(&ranges, &range->link);
	} else if (!place_in_arena(range)) {
		free(range);
		return NULL;
	}
	if (is_pinned(range))
		totals.pinned_bytes += length;
	return range;
}

void range_remove(struct range *range)
{
	if (range->users > 0)
		die("memory at %p is released while queued work uses it", (void *)range->backing);
	if (is_pinned(range))
		totals.pinned_bytes -= range->length;
	if (range->kind != RANGE_HOST_REGISTERED)
		munmap(range->backing, range->length);
	list_remove(&range->link);
	free(range);
}

void ranges_remove_all(CUcontext context)
{
	list_for_each(node, &ranges) {
		struct range *range = container_of(node, struct range, link);

		if (range->context == context)
			range_remove(range);
	}
}

struct range *range_on_device(CUdeviceptr address)
{
	list_for_each(node, &ranges) {
		struct range *range = container_of(node, struct range, link);

		if (range->address && address - range->address < range->length)
			return range;
	}
	return NULL;
}

struct range *range_on_host(uintptr_t address, size_t length)
{
	list_for_each(node, &ranges) {
		struct range *range = container_of(node, struct range, link);
		uintptr_t start = (uintptr_t)range->backing;

		if (range->kind == RANGE_DEVICE)
			continue;
		if (address - start < range->length || start - address < length)
			return range;
	}
	return NULL;
}

struct range *range_of(CUdeviceptr address)
{
	return is_device_address(address) ? range_on_device(address) : range_on_host(address, 1);
}

size_t range_offset(const struct range *range, CUdeviceptr address)
{
	return address - (is_device_address(address) ? range->address : (uintptr_t)range->backing);
}

void *backing_of(CUdeviceptr address, size_t length)
{
	const struct range *range = range_on_device(address);

	if (!range || length > whole_pages(range->address + range->length) - address)
		return NULL;
	return range->backing + range_offset(range, address);
}

void *cuda_stand_in_backing(CUdeviceptr address, size_t length)
{
	void *backing;

	pthread_mutex_lock(&big_lock);
	backing = backing_of(address, length);
	pthread_mutex_unlock(&big_lock);
	return backing;
}

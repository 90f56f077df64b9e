#include "engine/memory/region.h"

#include "engine/base/fence.h"
#include "engine/memory/allocation.h"
#include "engine/memory/gpu_region.h"
#include "engine/memory/mirror.h"
#include "engine/memory/pinning.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void registry_init(struct registry *registry, uint64_t engine, struct lane *const *lanes,
		   const struct settings *settings)
{
	registry->staging_bytes = settings->cuda.staging;
	registry->uses_copier = settings->cuda.copy_kernel;
	registry->engine = engine;
	registry->lanes = lanes;
	pthread_mutex_init(&registry->lock, NULL);
	list_init(&registry->regions);
}

int registry_open(struct registry *registry, unsigned int lane_count,
		  const struct token *incarnation, struct fabric *fabric)
{
	registry->lane_count = lane_count;
	registry->incarnation = *incarnation;
	registry->fabric = fabric;
	return token_random(&registry->secret);
}

static void retract(struct region *region)
{
	if (region->pin)
		region->pin->ops->retract(region->pin);
}

void registry_close(struct registry *registry)
{
	struct list *node;

	pthread_mutex_lock(&registry->lock);
	registry->closed = true;
	while ((node = list_pop(&registry->regions))) {
		uint64_t handle = container_of(node, struct region, node)->handle;
		struct region *region = handle_revoke(handle, handle_kind(handle));

		if (region) {
			gpu_region_unlist(region);
			retract(region);
			region_retire(region);
		}
	}
	pthread_mutex_unlock(&registry->lock);
}

static void release(void *object)
{
	struct region *region = object;
	uint64_t owner = region->parent ? region->parent->handle : region->registry->engine;

	if (region->pin)
		region->pin->ops->release(region->pin);
	mirror_put(region->mirror);
	segments_free(region->memory.segments);
	free(region);
	handle_put(owner);
}

static struct region *region_new(struct registry *registry, unsigned int rights, unsigned int lists)
{
	struct region *region = malloc(sizeof(*region) + lists * sizeof(*region->served));

	if (!region) {
		failure_set("no memory for a region");
		return NULL;
	}
	*region = (struct region){ .registry = registry, .rights = rights };
	for (unsigned int i = 0; i < lists; i++)
		list_init(&region->served[i]);
	return region;
}

static void discard(struct region *region)
{
	retract(region);
	allocation_let_go(region->allocation);
	release(region);
}

/* Discards the region if it fails. */
static int publish(struct region *region, enum handle_kind kind, uint64_t *handle)
{
	struct registry *registry = region->registry;
	int rc = 0;

	pthread_mutex_lock(&registry->lock);
	if (!registry->closed)
		region->handle = handle_create(kind, region, NULL, release);
	*handle = region->handle;
	if (region->handle) {
		list_append(&registry->regions, &region->node);
		gpu_region_list(region);
	} else if (registry->closed) {
		rc = fail(-EBADF, "the engine has been closed");
	} else {
		rc = fail(-ENOMEM, "no memory for a region");
	}
	pthread_mutex_unlock(&registry->lock);
	if (rc < 0)
		discard(region);
	return rc;
}

/*
 * A peer's operation would otherwise be the one to find out, by a fault in a progress thread.
 * Probing every page would commit all of a sparse pool.
 */
static int check_mapping(const struct buffer *memory, unsigned int rights)
{
	bool writes = rights & (RIGHT_WRITE | RIGHT_ATOMIC);
	int probe = writes ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *first = memory->base - (uintptr_t)memory->base % page;
	size_t length = round_up((size_t)(memory->base - first) + memory->length, page);

	if (msync(first, length, MS_ASYNC) < 0 && errno == ENOMEM)
		return fail(-EFAULT, "part of the %" PRIu64 " bytes at %p is not mapped",
			    memory->length, (void *)memory->base);
	/* Before Linux 5.14 the advice itself is unknown. */
	if (!rights || madvise(first, 0, probe) < 0 ||
	    (madvise(first, page, probe) == 0 && madvise(first + length - page, page, probe) == 0))
		return 0;
	return fail(-EFAULT, "the %" PRIu64 " bytes at %p are not %s, as the rights require",
		    memory->length, (void *)memory->base, writes ? "writable" : "readable");
}

static int open_on_host(struct region *region, const struct region_spec *spec)
{
	const struct buffer *memory = &region->memory;
	int rc = allocation_hold(memory->base, memory->length, &region->allocation);

	if (rc == 0)
		rc = check_mapping(memory, spec->rights);
	return rc < 0 ? rc : pinning_pin_region(region, spec->ports);
}

int region_register(struct registry *registry, const struct region_spec *spec, uint64_t *handle)
{
	struct region *region = region_new(registry, spec->rights, registry->lane_count);
	const struct buffer *memory = &spec->memory;
	int rc = 0;

	if (!region)
		return -ENOMEM;
	if (!handle_get(registry->engine, HANDLE_ENGINE)) {
		free(region);
		return handle_refuse(HANDLE_ENGINE);
	}
	region->memory = *memory;
	region->pinning = spec->pinning;
	if (!memory->length)
		region->memory.type = MEMORY_HOST;
	else
		rc = (memory->type == MEMORY_HOST ? open_on_host : gpu_region_open)(region, spec);
	if (rc == 0)
		return publish(region, HANDLE_REGION, handle);
	discard(region);
	return rc;
}

static int check_grant(const struct region *parent, const struct grantee *grantee,
		       unsigned int rights)
{
	const struct registry *registry = parent->registry;
	unsigned int lane = 0;

	while (lane < registry->lane_count && registry->lanes[lane] != grantee->lane)
		lane++;
	if (lane == registry->lane_count)
		return fail(-EINVAL, "the region is registered with another engine");
	if (rights & ~(parent->rights | RIGHT_ONCE))
		return fail(-EACCES, "a grant cannot give rights %#x to a region with only %#x",
			    rights, parent->rights);
	return 0;
}

static int set_granted_memory(struct region *grant, const struct page *list, size_t count)
{
	const struct region *parent = grant->parent;
	int rc = buffer_start_list(&grant->memory, count);

	for (size_t i = 0; rc == 0 && i < count; i++) {
		enum refusal refusal = region_check_page(parent, list[i]);

		if (refusal)
			return fail(refusal == REFUSAL_OVERFLOW ? -EOVERFLOW : -ERANGE,
				    "page %zu, of %" PRIu64 " bytes at offset %" PRIu64
				    ", is not inside the region's %" PRIu64,
				    i, list[i].length, list[i].offset, parent->memory.length);
		if (list[i].length &&
		    !buffer_append(&grant->memory, parent->memory.base + list[i].offset,
				   list[i].length))
			return fail(-EINVAL, "the pages up to %zu are impossibly long", i);
	}
	buffer_end_list(&grant->memory);
	grant->memory.type = parent->memory.type;
	return rc;
}

int region_grant(uint64_t parent_handle, const struct grantee *grantee, const struct page *list,
		 size_t count, unsigned int rights, uint64_t *handle)
{
	struct region *parent = handle_get(parent_handle, HANDLE_REGION), *grant;
	int rc;

	if (!parent)
		return handle_refuse(HANDLE_REGION);
	rc = check_grant(parent, grantee, rights);
	grant = rc == 0 ? region_new(parent->registry, rights, 1) : NULL;
	if (!grant) {
		handle_put(parent_handle);
		return rc < 0 ? rc : -ENOMEM;
	}
	grant->parent = parent;
	grant->grantee = *grantee;
	grant->path = parent->path;
	rc = set_granted_memory(grant, list, count);
	if (rc == 0)
		return publish(grant, HANDLE_GRANT, handle);
	discard(grant);
	return rc;
}

int region_key(uint64_t handle, enum handle_kind kind, struct key *key)
{
	struct region *region = handle_get(handle, kind);
	int rc;

	if (!region)
		return handle_refuse(kind);
	*key = (struct key){ .incarnation = region->registry->incarnation,
			     .id = handle,
			     .seal = token_seal(&region->registry->secret, handle),
			     .is_paced = region->path == REGION_STAGED };
	rc = pinning_publish(region, key);
	handle_put(handle);
	return rc;
}

struct region *region_revoke(uint64_t handle, enum handle_kind kind, uint64_t *lanes)
{
	struct region *region = handle_revoke(handle, kind);

	if (!region)
		return NULL;
	/* Sequentially consistent, as the revoking was; pairs with the fence in mark(). */
	*lanes = region->parent ? UINT64_C(1) << region->grantee.lane->index
				: atomic_load(&region->lanes);
	pthread_mutex_lock(&region->registry->lock);
	list_remove(&region->node);
	gpu_region_unlist(region);
	pthread_mutex_unlock(&region->registry->lock);
	/* Here, since it can take long, and the rest of a withdrawal runs on lanes. */
	retract(region);
	return region;
}

void region_retire(struct region *region)
{
	allocation_let_go(region->allocation);
	handle_put(region->handle);
}

/* Returns whether a withdrawal that begins later will visit this lane. */
static bool mark(struct region *region, const struct lane *lane)
{
	uint64_t bit = UINT64_C(1) << lane->index;

	if (!(atomic_load_explicit(&region->lanes, memory_order_relaxed) & bit)) {
		atomic_fetch_or(&region->lanes, bit);
		fence_full();
	}
	return handle_find(region->handle, HANDLE_REGION) != NULL;
}

static NOINLINE enum refusal find_afresh(struct registry *registry, struct lane *lane, uint64_t id,
					 uint64_t seal)
{
	enum refusal refusal = REFUSAL_NONE;
	struct region *region;

	/* This also proves that the id is a handle of this engine's, and of one of the two kinds.
	 */
	if (token_seal(&registry->secret, id) != seal)
		return REFUSAL_WRONG_KEY;
	region = handle_get(id, handle_kind(id) == HANDLE_GRANT ? HANDLE_GRANT : HANDLE_REGION);
	if (!region)
		return handle_kind(id) == HANDLE_GRANT ? REFUSAL_REVOKED : REFUSAL_DEREGISTERED;
	if (region->parent && region->grantee.lane != lane)
		refusal = REFUSAL_OTHER_PEER;
	else if (!mark(region->parent ? region->parent : region, lane))
		refusal = REFUSAL_DEREGISTERED;
	else
		registry->recent[lane->index] = (struct recent_region){ region, id, seal };
	handle_put(id);
	return refusal;
}

enum refusal region_find(struct registry *registry, struct lane *lane, uint64_t id, uint64_t seal,
			 struct region **found)
{
	const struct recent_region *recent = &registry->recent[lane->index];
	enum refusal refusal = REFUSAL_NONE;

	if (unlikely(!recent->region || recent->id != id || recent->seal != seal))
		refusal = find_afresh(registry, lane, id, seal);
	*found = refusal ? NULL : recent->region;
	return refusal;
}

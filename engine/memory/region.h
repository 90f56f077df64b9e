/*
 * An engine's regions and grants. A grant is a region with a parent: some of the parent's pages,
 * for one peer. A key's id is the region's handle.
 *
 * A lane marks a region before it first touches its memory, and then checks that the handle is
 * still live. Withdrawing revokes the handle, and then visits the lanes that are marked. So a lane
 * that has found a region may use it, without a reference, until that visit.
 */
#ifndef ENGINE_MEMORY_REGION_H
#define ENGINE_MEMORY_REGION_H

#include "engine/base/intervals.h"
#include "engine/driver_gpu.h"
#include "engine/memory/key.h"
#include "engine/memory/pages.h"
#include "engine/progress/handle.h"
#include "engine/progress/lane.h"

enum pinning {
	PINNING_IF_POSSIBLE,
	PINNING_REQUIRED,
	PINNING_NEVER,
};

/* As enum weft_region_path. */
enum region_path {
	REGION_ON_HOST,
	REGION_STAGED,
	REGION_BY_DMA_BUF,
	REGION_BY_PEER_MEMORY,
};

/* Why a target refuses an operation. The numbers travel on the wire. */
enum refusal {
	REFUSAL_NONE,
	REFUSAL_WRONG_KEY,
	REFUSAL_OTHER_PEER,
	REFUSAL_DEREGISTERED,
	REFUSAL_REVOKED,
	REFUSAL_USED,
	REFUSAL_NO_RIGHT,
	REFUSAL_PAST_END,
	REFUSAL_OVERFLOW,
	REFUSAL_MISALIGNED,
	REFUSAL_NO_MEMORY,
	REFUSAL_CLOSED,
	REFUSAL_DEVICE_FAILED,
	REFUSAL_GPU_FAILED,
	REFUSALS,
};

/* Who a grant is for. */
struct grantee {
	struct lane *lane;
	uint64_t endpoint; /* its handle */
	int peer;
};

struct region {
	/* Fixed. */
	uint64_t handle;
	struct registry *registry;
	struct buffer memory;
	unsigned int rights;
	struct region *parent; /* with a reference; NULL unless this is a grant */
	struct grantee grantee;
	uint64_t allocation; /* the name of the one that it keeps from being freed, or 0 */
	enum pinning pinning;
	struct pin *pin; /* NULL unless RDMA devices know it */

	/* Fixed too, and for GPU memory. Of these a grant has only the first. */
	enum region_path path;
	bool needs_flush, is_streamed;
	struct mirror *mirror; /* if it is streamed and staged */

	_Atomic uint64_t lanes; /* the marks, by index */

	/* Under the registry's lock. */
	struct list node;
	struct interval among_gpu_regions;
	uint64_t gpu_allocation; /* 0 unless it is among those */

	/* The lanes'. */
	bool used;
	struct list served[]; /* operations under way: by lane, or a grant's single list */
};

struct registry {
	/* Fixed. */
	uint64_t engine; /* its handle, on which each region holds a reference */
	struct lane *const *lanes;
	unsigned int lane_count;
	struct token incarnation, secret;
	struct fabric *fabric; /* the one with RDMA, or NULL */
	uint64_t staging_bytes;
	bool uses_copier; /* cuda.copy_kernel */

	atomic_bool has_warned; /* of memory that its devices refused */

	pthread_mutex_t lock;
	struct list regions;
	struct intervals gpu_regions; /* the pinned ones */
	bool closed;

	/* Each lane's last find, which saves the next operation a hash and two atomics. */
	struct recent_region {
		_Alignas(CACHE_LINE) struct region *region;
		uint64_t id, seal;
	} recent[LANES_MAX];
};

/* Any thread. */

void registry_init(struct registry *registry, uint64_t engine, struct lane *const *lanes,
		   const struct settings *settings);
int registry_open(struct registry *registry, unsigned int lane_count,
		  const struct token *incarnation, struct fabric *fabric);
/* Frees every region and grant. The lanes have finished. */
void registry_close(struct registry *registry);

struct region_spec {
	struct buffer memory;
	unsigned int rights;
	enum pinning pinning;
	uint16_t ports; /* of the registry's fabric: those whose devices get it */

	/* For GPU memory. */
	bool is_streamed, is_unflushed;
	int dma_buf; /* or -1 */
	uint64_t dma_buf_offset;
};

int region_register(struct registry *registry, const struct region_spec *spec, uint64_t *handle);
int region_grant(uint64_t parent_handle, const struct grantee *grantee, const struct page *list,
		 size_t count, unsigned int rights, uint64_t *handle);
int region_key(uint64_t handle, enum handle_kind kind, struct key *key);

/* The first step of a withdrawal. Only one caller gets the region, and `*lanes` to visit. */
struct region *region_revoke(uint64_t handle, enum handle_kind kind, uint64_t *lanes);
/* The last step: no lane uses it any more. */
void region_retire(struct region *region);

static inline enum refusal region_check_page(const struct region *region, struct page page)
{
	if (unlikely(page.offset + page.length < page.offset))
		return REFUSAL_OVERFLOW;
	return page.offset + page.length > region->memory.length ? REFUSAL_PAST_END : REFUSAL_NONE;
}

/* On a lane. */

/* Finds what a peer's key names. A grant's peer and all rights are for the caller to check. */
enum refusal region_find(struct registry *registry, struct lane *lane, uint64_t id, uint64_t seal,
			 struct region **found);

static inline struct list *region_served_on(struct region *region, const struct lane *lane)
{
	return &region->served[region->parent ? 0 : lane->index];
}

/* A withdrawal is visiting. */
static inline void registry_forget_recent(struct registry *registry, const struct lane *lane)
{
	registry->recent[lane->index].region = NULL;
}

#endif

/* A communicator. Whatever is not marked as fixed needs its owner's lock. */
#ifndef API_HCCL_COMM_H
#define API_HCCL_COMM_H

#include "api/hccl/groups.h"
#include "api/hccl/handles.h"
#include "api/hccl/memory.h"

#include <limits.h>

struct comm {
	struct owner owner;

	/* Fixed. */
	struct weft_engine *engine;
	int rank, size;
	bool has_wildcards, ignores_registration;
	char name[128];

	struct weft_rank_table *table; /* until `native` is open */
	struct weft_comm *native;
	struct asked_tags asked;
	struct registry registry;

	struct list windows; /* oldest first */
	uint64_t exchanges;
	struct stream *stream;
	struct notify *notifies[UCHAR_MAX];
	pthread_mutex_t context_lock; /* lets one thread make it; taken around the owner's */
	struct context *context;      /* one block from malloc() */
	void *buffer;		      /* from weft_mem_alloc(), for want of a window */
};

static inline struct comm *comm_of(const struct object *object)
{
	return container_of(object->owner, struct comm, owner);
}

/* object_enter(), for a call that needs `native`. */
HcclResult comm_enter_started(HcclComm handle, struct comm **comm);

HcclResult comm_by_name(const char *name, HcclComm *handle);
HcclResult comm_check_rank(const struct comm *comm, int64_t rank);

#endif

/*
 * What one of NCCL's communicators has open, so that finalize can reclaim what an abort abandons.
 * The tables before v11 share standing contexts, which are never freed.
 */
#ifndef API_NCCL_CONTEXT_H
#define API_NCCL_CONTEXT_H

#include "api/nccl/runtime.h"

#include <sys/queue.h>

/* A listener or a comm. It keeps the runtime. */
struct member {
	TAILQ_ENTRY(member) node;
	struct members *list;
	struct context *context;
	struct runtime *runtime;
	nccl_close_v2 *close; /* takes the object that starts with this */
};

TAILQ_HEAD(members, member);

struct context {
	/* Fixed. */
	size_t handle_bytes;
	int traffic_class;
	bool is_one_sided;

	struct members open, connecting; /* oldest first */
	struct runtime *runtime;	 /* from init to finalize, where there is a finalize */
	unsigned int inits;
};

#define STANDING_CONTEXT(self, bytes, one_sided)                                                   \
	{                                                                                          \
		.handle_bytes = (bytes), .traffic_class = NCCL_UNSET, .is_one_sided = (one_sided), \
		.open = TAILQ_HEAD_INITIALIZER((self).open),                                       \
		.connecting = TAILQ_HEAD_INITIALIZER((self).connecting),                           \
	}

enum nccl_result context_open(nccl_logger *logger, int traffic_class, void **opened);
nccl_close_v2 context_close;

/* The same for a standing context, which counts them. */
enum nccl_result context_share(struct context *context, nccl_logger *logger);
enum nccl_result context_unshare(struct context *context);

enum nccl_result context_check_class(int traffic_class);

/* Takes over a hold on `runtime`. `list` is one of the context's. */
void member_join(struct member *member, struct context *context, struct members *list,
		 struct runtime *runtime, nccl_close_v2 *close);
/* Needs the lock. */
void member_move(struct member *member, struct members *list);
void member_leave(struct member *member);

#endif

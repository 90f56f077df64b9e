/* Communicators that are made from another. */
#include "api/comm/agree.h"
#include "api/comm/comm.h"
#include "engine/engine.h"
#include "engine/protocol/query.h"

#include <stdlib.h>

/* What each rank gives to the all-gather. */
struct wish {
	int32_t color, key, rank;
	struct token token; /* of its new listener */
};

struct split {
	struct weft_comm *parent;
	struct membership member;
	struct wish own, *wishes;
	struct member *members;
};

static int compare_wishes(const void *first, const void *second)
{
	const struct wish *a = first, *b = second;

	return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

static int open_part(struct split *split, const struct party_options *options, uint64_t *handle)
{
	struct engine *engine = engine_get(split->member.engine);
	int size = 0, rank = -1, rc;

	if (!engine)
		return -EBADF;
	for (int i = 0; i < split->member.size; i++) {
		/* Trusting its place, and not what a peer says, keeps every rank in range. */
		split->wishes[i].rank = i;
		if (split->wishes[i].color == split->own.color)
			split->wishes[size++] = split->wishes[i];
	}
	qsort(split->wishes, (size_t)size, sizeof(*split->wishes), compare_wishes);
	for (int i = 0; i < size; i++) {
		split->members[i] =
			(struct member){ split->wishes[i].rank, split->wishes[i].token };
		if (split->wishes[i].rank == split->member.rank)
			rank = i;
	}
	rc = party_open_subset(&engine->setup, to_handle(split->parent), split->members, rank, size,
			       options, handle);
	engine_put(engine);
	return rc;
}

static int divide(struct split *split, const struct party_options *options, uint64_t *handle)
{
	int rc = token_random(&split->own.token);

	if (rc == 0)
		rc = weft_allgather(split->parent, &split->own, split->wishes, sizeof(split->own));
	if (rc < 0)
		return rc;
	if (split->own.color != WEFT_NO_COLOR)
		rc = open_part(split, options, handle);
	/* This also keeps any rank from dialling one that is not listening yet. */
	return comm_agree(split->parent, rc, "open the new communicator");
}

int weft_comm_split(struct weft_comm *comm, int color, int key,
		    const struct weft_comm_options *options, struct weft_comm **part)
{
	struct split split = { .parent = comm, .own = { .color = color, .key = key } };
	struct party_options ours;
	uint64_t handle = 0;
	int rc = comm_begin_open(options, &ours, part);

	if (rc == 0)
		rc = query_membership(to_handle(comm), &split.member);
	if (rc != 0)
		return rc;
	if (color < 0 && color != WEFT_NO_COLOR)
		return fail(-EINVAL, "the color is %d; it must be 0 or more, or WEFT_NO_COLOR",
			    color);
	split.wishes = calloc((size_t)split.member.size, sizeof(*split.wishes));
	split.members = calloc((size_t)split.member.size, sizeof(*split.members));
	rc = split.wishes && split.members
		     ? divide(&split, &ours, &handle)
		     : fail(-ENOMEM, "no memory for a table of %d ranks", split.member.size);
	free(split.wishes);
	free(split.members);
	return comm_end_open(rc, handle, part);
}

int weft_comm_duplicate(struct weft_comm *comm, const struct weft_comm_options *options,
			struct weft_comm **copy)
{
	return weft_comm_split(comm, 0, 0, options, copy);
}

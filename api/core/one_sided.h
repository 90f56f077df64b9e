/* One-sided operations, which differ between the interfaces only in how they name the peer. */
#ifndef API_CORE_ONE_SIDED_H
#define API_CORE_ONE_SIDED_H

#include "api/core/transfer.h"

struct remote {
	const void *target; /* a connection or communicator */
	enum handle_kind kind;
	int peer;
};

/* These take OP_PUT or OP_GET. */
int remote_move(struct remote remote, enum operation operation, const void *buffer, size_t length,
		const struct weft_key *key, uint64_t offset, const struct weft_op_options *options,
		struct weft_request **request);
int remote_move_list(struct remote remote, enum operation operation, const struct iovec *segments,
		     size_t segment_count, const struct weft_key *key,
		     const struct weft_page *pages, size_t page_count,
		     const struct weft_op_options *options, struct weft_request **request);
/* Fills a request, as transfer_prepare() does, to be posted later. */
int remote_prepare_move(enum operation operation, int peer, const void *buffer, size_t length,
			const struct weft_key *key, uint64_t offset, struct request **request);

struct atomic_call {
	enum operation operation;
	const struct weft_key *key;
	uint64_t offset, operand, expected;
	uint64_t *previous;
};

static inline struct atomic_call fetch_add(const struct weft_key *key, uint64_t offset,
					   uint64_t addend, uint64_t *previous)
{
	return (struct atomic_call){ OP_FETCH_ADD, key, offset, addend, 0, previous };
}

static inline struct atomic_call compare_swap(const struct weft_key *key, uint64_t offset,
					      uint64_t expected, uint64_t desired,
					      uint64_t *previous)
{
	return (struct atomic_call){ OP_COMPARE_SWAP, key, offset, desired, expected, previous };
}

int remote_atomic(struct remote remote, struct atomic_call call,
		  const struct weft_op_options *options, struct weft_request **request);
int remote_flush(struct remote remote, const struct weft_op_options *options,
		 struct weft_request **request);

int remote_move_and_wait(struct remote remote, enum operation operation, const void *buffer,
			 size_t length, const struct weft_key *key, uint64_t offset);
int remote_atomic_and_wait(struct remote remote, struct atomic_call call);
int remote_flush_and_wait(struct remote remote);

int remote_grant(struct remote remote, struct weft_region *region, const struct weft_page *pages,
		 size_t page_count, unsigned int rights, struct weft_grant **grant);

/* Checks the count of a caller's list of pages, and that it is there. */
int pages_check(const struct weft_page *pages, size_t count);

#endif

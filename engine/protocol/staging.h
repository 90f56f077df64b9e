/*
 * Payloads in GPU memory, which no CPU may touch. Where a region has pinned it, the devices move
 * long transfers in place, and copy the rest on the spot. Anything else is staged: it goes through
 * blocks that the staging thread copies while the lane carries on.
 *
 * A link cannot refuse what arrives, so a staged sink has its sender keep to a window. A request
 * whose blocks are still away when it ends is draining: it waits for them, and so do its endpoint's
 * close and its region's withdrawal.
 */
#ifndef ENGINE_PROTOCOL_STAGING_H
#define ENGINE_PROTOCOL_STAGING_H

#include "engine/memory/block.h"
#include "engine/protocol/conn.h"

/* What a request holds beyond the usual while it is_on_gpu(). */
struct staging {
	/* The poster's, at first. */
	struct region *region; /* with a reference; optional */
	uint64_t allocation;   /* CUDA's id for the buffer's, or 0 */

	struct pin *pin; /* NULL if it is staged */
	bool needs_flush;
	const void *anchor;
	uint32_t blocks_away;
	int error; /* the first, which is the one that the request ends with */
	struct reason *reason;

	/* A source's. */
	struct list blocks;
	uint64_t fetched;

	/* A sink's. */
	struct block *filling;
	uint64_t written;
	bool has_arrived;

	/* While it is draining. */
	void (*then)(struct request *request);
	struct list held_work; /* requests whose `work` runs again afterwards */
};

static inline struct pin *staging_pin(const struct request *request)
{
	return request_is_on_gpu(request) ? request->staging->pin : NULL;
}

static inline bool request_is_staged(const struct request *request)
{
	return request_is_on_gpu(request) && !request->staging->pin;
}

static inline int staging_error(const struct request *request)
{
	return request_is_on_gpu(request) ? request->staging->error : 0;
}

/* Any thread. Marks a request as on a GPU, and takes over a reference to `region` if it succeeds.
 */
int staging_attach(struct request *request, struct region *region, uint64_t allocation);

/* The rest is for the lane. */

/* Chooses the path of a posted request, or of one that serves `region`. A failure is noted. */
void staging_start(struct request *request);
void staging_start_served(struct request *request, struct region *region);

/* Makes what the devices have written visible to the GPU, and returns staging_error(). */
int staging_settle(struct request *request);
/* Ends a transfer that the peer knows of, on both sides, for its staging_error(). */
void staging_give_up(struct request *request);
/* Calls `then`, which completes or frees the request, once no block is away. */
void staging_end(struct request *request, void (*then)(struct request *request));

/* The source's side. */

/* Whether a short send that heads the queue has its bytes: 1 if so, 0 not yet, or -1 to announce.
 */
int staging_poll_whole(struct conn *conn, struct request *request);
const char *staging_whole(const struct request *request);

/* Fetches ahead for the staged transfers that are sending. Returns whether the first can go on. */
bool staging_advance_sources(struct conn *conn);
/* Returns the start of `range`, and cuts that to what is there; or NULL, until a later poll. */
const char *staging_bytes(struct conn *conn, struct request *request, struct chunk *range);
/* The links have taken the bytes up to `end`. */
void staging_consume(struct conn *conn, struct request *request, uint64_t end);
void staging_drop_fetched(struct request *request);

/* The sink's side. */

void staging_write(const struct request *request, uint64_t offset, const void *from,
		   uint64_t length);
/* For a payload that came in one frame. */
void staging_write_whole(struct request *request, const void *from, uint64_t length);
/* Call when all has arrived. If it returns false, bulk_finish() follows once all has landed. */
bool staging_has_landed(struct request *request);
void staging_drop_filling(struct request *request);

/* For the two sides. */

struct conn *staging_conn(const struct request *request);
/* Keeps this thread's failure text with the error, if it is the first. */
void staging_note(struct staging *staging, int rc);
/* Whether a peer may add to blocks that cost `backlog`. Notes why not. */
bool staging_has_room(struct staging *staging, uint64_t backlog);
/* Returns NULL after noting why not. */
struct block *staging_new_block(const struct request *request, uint64_t length);
/* Appends the spans of a range of the payload. Returns false after noting why not. */
bool staging_describe(struct block *block, uint64_t offset, uint64_t length);
/* `returned` runs on the lane, and starts with staging_take_back(). */
void staging_send_away(struct block *block, void (*returned)(struct lane *lane, struct work *work));
struct block *staging_take_back(struct work *work);
/* Call once a returned block is dealt with. Returns true if the request was draining. */
bool staging_resume_end(struct request *request);

#endif

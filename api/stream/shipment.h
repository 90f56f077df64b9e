/* A shipment is what stream.h calls a transfer. This is the side of it that its lane runs. */
#ifndef API_STREAM_SHIPMENT_H
#define API_STREAM_SHIPMENT_H

#include "api/stream/command.h"

enum phase {
	PHASE_PENDING,
	PHASE_ARRIVED, /* its request has ended; its copy to or from the mirror has yet to run */
	PHASE_DONE,
};

/* Each is taken once, by an atomic operation. */
enum claim {
	CLAIM_POSTED = 1 << 0,
	CLAIM_MIRRORED = 1 << 1, /* with that: it goes through `staged` */
	CLAIM_COPY = 1 << 2,	 /* from there into a receive's buffer */
};

struct shipment {
	/* Fixed. */
	uint64_t handle, owner, comm;
	struct lane *lane;
	bool is_receive, is_streamable;
	char *buffer;
	uint64_t length;
	struct mirror *mirror; /* optional; with a reference while it has users */
	void *gpu_context;     /* the mirror's */
	char *staged;	       /* the buffer's place in that */
	int32_t peer;
	uint32_t context;
	uint64_t tag;
	weft_callback callback;

	atomic_uint claims;
	atomic_uint mirror_users;   /* itself until it is done, and its commands */
	_Atomic uint64_t copier;    /* the stream that has taken CLAIM_COPY, or 0 */
	_Atomic uint64_t copied_at; /* 1 more than that one's place after the copy, or 0 */
	/* Under its owner's ledger's lock. */
	struct list in_ledger;
	uint64_t serial;

	/* The lane's. */
	struct request *request; /* NULL once that has ended */
	bool is_under_way;	 /* the request has been posted, or failed in place of that */
	bool has_had_turn;	 /* the stream that posted it has got that far */
	int abort_error;
	struct stream *poster; /* with a reference, while it is among that one's started */
	struct list among_started;
	uint64_t start_serial;
	struct list waiters; /* commands */

	/* The lane publishes these with the phase. Only the error changes after PHASE_ARRIVED. */
	_Atomic(enum phase) phase;
	struct weft_status status;
	struct reason *reason;
};

static inline enum phase shipment_phase(const struct shipment *shipment)
{
	/* Pairs with the release in enter_phase(). */
	return atomic_load_explicit(&shipment->phase, memory_order_acquire);
}

static inline bool shipment_needs_copy(const struct shipment *shipment)
{
	return shipment->is_receive && (atomic_load(&shipment->claims) & CLAIM_MIRRORED);
}

/*
 * Any thread. A shipment is remembered long after its region may have gone, and must not keep all
 * that memory pinned. The first returns false if the mirror has been let go.
 */
bool shipment_use_mirror(struct shipment *shipment);
void shipment_leave_mirror(struct shipment *shipment);

/* The rest is for the lane. */

/* Posts it; or, if it has been aborted, what tells the peer so. `poster` is optional. */
void shipment_start(struct shipment *shipment, struct stream *poster);
/* Makes it fail, unless it has ended. This thread's failure text explains `error`. */
void shipment_abort(struct shipment *shipment, int error);
/* Completes a published COMMAND_AWAIT, now or later, with no error of its own. */
void shipment_await(struct request *command);
/* Its copy has run, or `is_given_up`. */
void shipment_land(struct shipment *shipment, bool is_given_up);

#endif

/*
 * A pipe carries errands. One that fails, as any with a stale key does, takes both ends of its
 * queue pair with it. So errands stay off the packets' queue pair, each direction has its own, and
 * a broken pipe is renewed over the link.
 *
 * What a break cut short is reported only once the peer has replaced its end, so that no late
 * packet of it can land after the engine has done the same again.
 */
#ifndef DRIVERS_VERBS_PIPE_H
#define DRIVERS_VERBS_PIPE_H

#include "drivers/verbs/hub.h"
#include "drivers/verbs/pins.h"

enum {
	PIPE_ERRANDS = 64
};

/* Its address is the id of its work requests. */
struct verbs_errand {
	struct verbs_pipe *pipe;
	struct errand_label label;
	uint32_t length;
	uint16_t requests;
	uint8_t kind, outcome;
	struct verbs_pin *pin; /* while the device may touch the engine's memory */
	struct verbs_queue bounce;
};

enum pipe_state {
	PIPE_UP,
	PIPE_BROKEN,   /* on its hub's list */
	PIPE_RENEWING, /* waiting for the peer */
	PIPE_CLOSED,
};

struct verbs_pipe {
	struct verbs_link *link;
	struct ibv_qp *asking, *answering;
	enum pipe_state state;
	uint32_t sequence;
	unsigned int depth, inline_max, spans_max;
	unsigned int open_requests;
	uint8_t open[ERRAND_KINDS];
	bool is_fenced; /* an errand is waiting for some of those */
	enum errand_kind fenced_kind;
	uint64_t open_bytes;
	uint32_t reported, finished, started; /* in the ring; each is at most the next */
	struct list among_due, among_broken;
	struct verbs_errand errands[PIPE_ERRANDS];
};

void verbs_pipe_init(struct verbs_pipe *pipe, struct verbs_link *link);
/* Explains a failure with fail(). */
int verbs_pipe_create(struct verbs_pipe *pipe);

/* These return 0, or a negative errno for the link. */
int verbs_pipe_on_renew(struct verbs_pipe *pipe, uint32_t peer_number, uint32_t sequence);
int verbs_pipe_on_renewed(struct verbs_pipe *pipe, uint32_t peer_number);

/* Posts the hub's chain, which is not empty. */
void verbs_pipes_post(struct verbs_hub *hub);
/* Takes completions, and calls nothing of the protocol's. Returns how many. */
int verbs_pipes_reap(struct verbs_hub *hub);
int verbs_pipes_report(struct verbs_hub *hub);
void verbs_pipes_close(struct verbs_link *link, bool reporting);
void verbs_recall(struct link *base, uint64_t owner);
void verbs_halt(struct link *link);
void verbs_shut_out(struct link *base);
void verbs_drain(struct link *base);

/* errand.c */

uint64_t verbs_start(struct link *base, const struct errand *errand);
bool verbs_reaches(const struct link *link, const struct pin *pin);
void verbs_expose_gpu(struct link *link, struct pin *base, struct exposure *exposure);
bool verbs_expose(struct link *link, struct iovec span, bool widely, struct exposure *exposure);

#endif

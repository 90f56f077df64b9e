/*
 * A link: one queue pair for packets, and pipes for errands. The set-up thread makes and connects
 * it. The peer may send before the engine has handed it to its lane, so the lane owns the parts
 * that say so from the start, and holds such packets back.
 */
#ifndef DRIVERS_VERBS_LINK_H
#define DRIVERS_VERBS_LINK_H

#include "drivers/verbs/hub.h"
#include "drivers/verbs/pipe.h"
#include "drivers/verbs/qp.h"

/* Registered, and readable by the peer. */
struct verbs_words {
	_Atomic uint64_t ticket; /* starts at a random number, which a probe must find */
	_Atomic uint64_t ticket_seen;
	uint64_t unread; /* where a read lands that is made only to push writes through */
};

/* What one side of a link tells the other. */
struct verbs_end {
	uint32_t qp_number; /* 0 if that side could not be made */
	uint32_t ticket_key;
	uint64_t ticket_address, ticket;
	struct {
		uint32_t asking, answering;
	} pipes[QUEUE_PAIRS_MAX];
};

struct verbs_link {
	/* Fixed once it is connected. */
	struct link link;
	struct verbs_hub *hub;
	struct ibv_qp *qp;
	uint32_t qp_number;
	unsigned int depth, inline_max;
	struct verbs_route route;
	struct verbs_words *words;
	struct ibv_mr *words_registration;
	uint64_t peer_ticket_address;
	uint32_t peer_ticket_key;
	unsigned int pipe_count;
	bool probe_is_posted;

	/* The lane's. */
	struct verbs_credit credit;
	struct verbs_queue unsent;	       /* the last takes further records */
	struct verbs_queue sent;	       /* that the device may still read */
	struct verbs_queue held;	       /* received before the engine was ready for them */
	uint32_t posted, signalled, completed; /* serial numbers of work requests */
	bool is_attached, is_dead, is_halted;
	bool signal_owed, ticket_owed;
	uint8_t renewals_owed, answers_owed; /* a bit for each pipe */
	unsigned int next_pipe;
	int error; /* to be reported */
	char problem[256];
	struct list among_waiting, among_links;
	struct verbs_link *next_in_bucket;

	_Atomic uint64_t closed_at;
	struct verbs_pipe pipes[];
};

static ALWAYS_INLINE struct verbs_link *verbs_link(struct link *link)
{
	return container_of(link, struct verbs_link, link);
}

/* On the set-up thread. These explain a failure with fail(); the link must still be closed. */

int verbs_link_create(struct verbs_port *port, const struct site *site,
		      const struct verbs_address *peer, unsigned int pipe_count,
		      struct verbs_link **link);
void verbs_link_describe(const struct verbs_link *link, struct verbs_end *end);
int verbs_link_connect(struct verbs_link *link, const struct verbs_end *peer);
/* Reads the peer's first ticket. Call it until it returns 1, or a negative errno. */
int verbs_link_probe(struct verbs_link *link, uint64_t ticket);
/* On either thread until it is attached. Its hub frees it later. */
void verbs_link_close(struct link *base);

/* On the lane. */

void verbs_link_attach(struct link *base);
void verbs_link_destroy(struct verbs_link *link);
/* Has the next poll call verbs_link_serve(). */
void verbs_link_wake(struct verbs_link *link);
/* Does what had to wait: delivers, reports a failure, or sends. */
void verbs_link_serve(struct verbs_link *link);
/* The first failure is reported by the hub's poll. The text says what the device did. */
void verbs_link_fail(struct verbs_link *link, int error, const char *format, ...) PRINTF_LIKE(3, 4);
void verbs_link_fail_completion(struct verbs_link *link, const struct ibv_wc *completion);
void verbs_link_check_port(struct verbs_link *link);

/* send.c */

void *verbs_reserve(struct link *link, size_t length);
void verbs_commit(struct link *link, size_t length);
bool verbs_flush(struct link *base);
bool verbs_send_chunk(struct link *base, const void *head, size_t head_length,
		      const struct iovec *spans, int count, size_t length);
bool verbs_is_delivered(struct link *base);
void verbs_check_ticket(struct link *link);
/* Posts what is owed and what is unsent, as far as there is room. */
void verbs_transmit(struct verbs_link *link);
void verbs_on_sent(struct verbs_link *link, const struct ibv_wc *completion);
/* The work request that reads the peer's ticket into `landing`. */
void verbs_set_ticket_read(const struct verbs_link *link, void *landing,
			   struct ibv_send_wr *request, struct ibv_sge *span);

/* receive.c */

/* `link` is NULL if it has gone. */
void verbs_on_received(struct verbs_hub *hub, struct verbs_link *link,
		       const struct ibv_wc *completion);
void verbs_deliver_held(struct verbs_link *link);

#endif

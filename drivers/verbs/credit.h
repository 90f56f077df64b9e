/*
 * Credits keep senders within the shared receive queue. Every link has a small window of its own.
 * One that uses it up, or that carries nothing the other way, borrows more, from the half of the
 * queue that is set aside for that, and hands the loan back once it has gone quiet. Borrowers get
 * equal shares.
 */
#ifndef DRIVERS_VERBS_CREDIT_H
#define DRIVERS_VERBS_CREDIT_H

#include "drivers/verbs/packet.h"

#include <stdbool.h>

/* Both sides know these two. */
enum {
	WINDOW_MIN = 4,
	WINDOW_MAX = 64,
};

/* A receive queue's. */
struct verbs_lender {
	unsigned int lendable, lent, borrowers;
};

/* A link's. */
struct verbs_credit {
	/* For sending. */
	unsigned int available;
	unsigned int surrendered; /* and the peer has not been told */
	bool ran_out;		  /* since the last trim */

	/* For receiving. */
	unsigned int window;
	unsigned int owed; /* of the window, what the peer has used */
	bool is_wanted, is_borrower;
};

#define VERBS_CREDIT_INIT ((struct verbs_credit){ .available = WINDOW_MIN, .window = WINDOW_MIN })

/* Returns a packet's immediate data. One with records needs a credit to be available. */
uint32_t verbs_credit_spend(struct verbs_credit *credit, struct verbs_lender *lender,
			    bool has_records);
/* Takes a packet's immediate data. Returns false if the peer has broken the rules. */
bool verbs_credit_take(struct verbs_credit *credit, struct verbs_lender *lender, uint32_t immediate,
		       bool has_records);
/* Called now and then. */
void verbs_credit_trim(struct verbs_credit *credit, struct verbs_lender *lender);
void verbs_credit_close(struct verbs_credit *credit, struct verbs_lender *lender);

static inline bool verbs_credit_is_low(const struct verbs_credit *credit)
{
	return 2 * credit->owed > credit->window;
}

/* Whether the peer should hear now, even if no packet is going its way. */
static inline bool verbs_credit_is_due(const struct verbs_credit *credit)
{
	return credit->is_wanted || credit->surrendered || verbs_credit_is_low(credit);
}

#endif

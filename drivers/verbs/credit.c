#include "drivers/verbs/credit.h"

#include "engine/base/compiler.h"

enum {
	GROWTH = 4
};

static void set_window(struct verbs_credit *credit, struct verbs_lender *lender,
		       unsigned int window)
{
	lender->lent += window - credit->window;
	credit->window = window;
}

static void set_borrower(struct verbs_credit *credit, struct verbs_lender *lender, bool is_borrower)
{
	lender->borrowers += (unsigned int)is_borrower - credit->is_borrower;
	credit->is_borrower = is_borrower;
}

static void want_more(struct verbs_credit *credit, struct verbs_lender *lender)
{
	credit->is_wanted = true;
	set_borrower(credit, lender, true);
}

/* Returns the credits to give: what was used, with the window moved toward the link's share. */
static unsigned int settle(struct verbs_credit *credit, struct verbs_lender *lender)
{
	unsigned int unused = credit->window - credit->owed, window = credit->window;

	if (credit->is_borrower) {
		uint64_t share =
			min_u64(WINDOW_MAX, WINDOW_MIN + lender->lendable / lender->borrowers);

		if (window > share)
			window = max_u64(share, unused);
		else if (credit->is_wanted)
			window = min_u64(min_u64(share, GROWTH * window),
					 window + lender->lendable - lender->lent);
		set_window(credit, lender, window);
	}
	credit->owed = 0;
	credit->is_wanted = false;
	return window - unused;
}

uint32_t verbs_credit_spend(struct verbs_credit *credit, struct verbs_lender *lender,
			    bool has_records)
{
	uint32_t immediate;

	/* With no traffic to carry the credits, a wider window needs fewer bare packets. */
	if (!has_records && verbs_credit_is_low(credit))
		want_more(credit, lender);
	immediate = settle(credit, lender) | credit->surrendered << SURRENDERED_SHIFT;
	credit->surrendered = 0;
	if (has_records && !--credit->available) {
		credit->ran_out = true;
		immediate |= CREDITS_WANTED;
	}
	return immediate;
}

bool verbs_credit_take(struct verbs_credit *credit, struct verbs_lender *lender, uint32_t immediate,
		       bool has_records)
{
	unsigned int surrendered = immediate >> SURRENDERED_SHIFT & CREDITS_MASK;

	credit->available += immediate & CREDITS_MASK;
	credit->owed += has_records;
	if (unlikely(credit->available > WINDOW_MAX || credit->owed + surrendered > credit->window))
		return false;
	/* What would take the window below its own part counts as used, and so goes back. */
	if (unlikely(surrendered)) {
		unsigned int repaid = min_u64(surrendered, credit->window - WINDOW_MIN);

		set_window(credit, lender, credit->window - repaid);
		credit->owed += surrendered - repaid;
	}
	if (unlikely(immediate & CREDITS_WANTED))
		want_more(credit, lender);
	return true;
}

void verbs_credit_trim(struct verbs_credit *credit, struct verbs_lender *lender)
{
	if (!credit->ran_out && credit->available > WINDOW_MIN) {
		credit->surrendered += credit->available - WINDOW_MIN;
		credit->available = WINDOW_MIN;
	}
	credit->ran_out = false;
	/* The peer has nothing to surrender and none is due: only this side can end the loan. */
	if (credit->window - credit->owed <= WINDOW_MIN && !verbs_credit_is_low(credit)) {
		credit->owed -= credit->window - WINDOW_MIN;
		set_window(credit, lender, WINDOW_MIN);
	}
	if (credit->window == WINDOW_MIN && !credit->is_wanted)
		set_borrower(credit, lender, false);
}

void verbs_credit_close(struct verbs_credit *credit, struct verbs_lender *lender)
{
	set_window(credit, lender, WINDOW_MIN);
	set_borrower(credit, lender, false);
}

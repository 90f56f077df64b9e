/*
 * The handshake. The listener offers its ports. In each round the caller says which of the last
 * round's rails to keep and proposes others, the listener answers with its ends of those, and the
 * caller tests them. A round that proposes nothing is the last.
 *
 * Each message starts with four bytes: the version, then
 *   offer     the number of ports, of rails and of pipes; then the addresses
 *   proposal  the number of rails, the kept ones as bits, the number of pipes; then for each rail
 *             the listener's port as 32 bits, the caller's address and the caller's end
 *   answer    nothing; then an end for each rail
 */
#ifndef DRIVERS_VERBS_PARLEY_H
#define DRIVERS_VERBS_PARLEY_H

#include "drivers/verbs/link.h"
#include "drivers/verbs/pairing.h"
#include "engine/base/log.h"

enum {
	VERSION_AT,
	COUNT_AT,
	RAILS_AT,
	KEPT_AT = RAILS_AT,
	PIPES_AT,
	PARLEY_HEADER_BYTES,
	END_BYTES = 24 + 8 * QUEUE_PAIRS_MAX,
	PROPOSED_ADDRESS_AT = 4,
	PROPOSED_END_AT = PROPOSED_ADDRESS_AT + VERBS_ADDRESS_BYTES,
	PROPOSAL_BYTES = PROPOSED_END_AT + END_BYTES,
};

/* A rail of the present round. */
struct verbs_trial {
	struct verbs_link *link; /* NULL once it has failed */
	struct verbs_pair pair;
	uint64_t ticket;
	bool should_work; /* it is no guess, and has not failed lately */
};

struct verbs_parley {
	struct parley parley;
	struct verbs_fabric *fabric;
	struct site site;
	bool is_caller;
	unsigned int rails, pipes, rounds;
	uint64_t deadline; /* for starting anything further */
	unsigned int trial_count;
	struct verbs_trial trials[LINKS_MAX];
	int error;
	char obstacle[LOG_LINE_MAX / 2]; /* why the first rail failed */

	/* The caller's. */
	enum {
		AWAITING_OFFER,
		AWAITING_ANSWER,
		TESTING,
		AWAITING_VERDICT
	} stage;
	uint64_t test_deadline;
	bool was_declined; /* the first rail to fail did so at the listener */
	struct verbs_pairing pairing;
};

void verbs_offer(struct fabric *base, const struct site *site, struct driver_blob *offer);
int verbs_parley_begin(struct fabric *fabric, const struct site *site, bool is_caller,
		       struct parley **begun);
int verbs_parley_step(struct parley *base, const struct driver_blob *heard,
		      struct driver_blob *said);
void verbs_parley_end(struct parley *base);

/* For the two sides. */

int verbs_parley_call(struct verbs_parley *parley, const struct driver_blob *heard,
		      struct driver_blob *said);
int verbs_parley_listen(struct verbs_parley *parley, const struct driver_blob *heard,
			struct driver_blob *said);
/* Checks the version, and that `count` entries follow the header. */
int verbs_parley_check(const struct driver_blob *heard, size_t count, size_t entry_bytes);
/* Closes its link. The failure has been explained. */
void verbs_trial_fail(struct verbs_parley *parley, struct verbs_trial *trial, int error);
/* Moves the trials that `kept` has a bit for to the result, and closes the others. */
void verbs_parley_keep(struct verbs_parley *parley, unsigned int kept);
/* A port that the connection may not use looks like one that is down. */
struct verbs_address verbs_port_address(const struct verbs_port *port, const struct site *site);
void verbs_end_encode(const struct verbs_trial *trial, uint8_t *bytes);
void verbs_end_decode(struct verbs_end *end, const uint8_t *bytes);

#endif

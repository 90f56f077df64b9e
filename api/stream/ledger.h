/*
 * The shipments that were prepared on a stream. A program frees none, so each new one retires some
 * that are old and done. Any thread; the lane has no part in it.
 */
#ifndef API_STREAM_LEDGER_H
#define API_STREAM_LEDGER_H

#include "api/stream/shipment.h"

struct ledger {
	pthread_mutex_t lock;
	struct list shipments;
	uint64_t count, next_serial;
	bool is_closed;
};

void ledger_init(struct ledger *ledger);
/* Takes over the shipment's handle if it succeeds. */
int ledger_add(struct ledger *ledger, struct shipment *shipment);
/* Frees the handle of one that the program never got, unless it has been posted after all. */
void ledger_withdraw(struct ledger *ledger, uint64_t handle);
/* Takes no more. From then on the list is the caller's. */
void ledger_close(struct ledger *ledger);
/* Frees the handles in a closed one. */
void ledger_clear(struct ledger *ledger);

#endif

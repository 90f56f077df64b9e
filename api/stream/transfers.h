/* What a thread can do with a shipment, without a stream. */
#ifndef API_STREAM_TRANSFERS_H
#define API_STREAM_TRANSFERS_H

#include "api/stream/shipment.h"

/* Returns 0 once it is in `phase`, or as command_run_and_wait(). */
int transfers_await_phase(struct shipment *shipment, enum phase phase, int timeout_ms);

/* Explains a handle that has been retired, and returns -ESTALE. */
int transfers_refuse_forgotten(void);

#endif

/* A record is an empty message in a context of its own, so the matcher is the counter. */
#ifndef API_STREAM_NOTIFY_H
#define API_STREAM_NOTIFY_H

#include "api/core/transfer.h"

/* Fills a request as transfer_prepare() does: OP_SEND records, and OP_RECEIVE waits. */
int notify_prepare(enum operation operation, int peer, uint64_t notify, struct request **request);

#endif

/* What the adapters of weft's two interfaces share. It also supplies their peer_wait(). */
#ifndef ON_WEFT_H
#define ON_WEFT_H

#include "pair.h"
#include "peer.h"

#include <weft/weft.h>

extern struct weft_request *requests[PEER_SLOTS];
extern struct weft_engine *engine;

/* Exits on failure. */
int check(int rc);

/* peer_device_work(), given the connection's description. */
bool count_device_work(const struct weft_peer_info *peer, struct device_work *work);
/* Only the raw interface's adapter has it. */
uint64_t peer_failovers(void);

#endif

/* What peer_ucp.c shares with rma_ucp.c. */
#ifndef PEER_UCP_H
#define PEER_UCP_H

#include "pair.h"
#include "peer.h"

#include <ucp/api/ucp.h>

extern ucp_context_h context;
extern ucp_worker_h worker;
extern ucp_ep_h endpoint;

/* peer_open(), with a choice of enum ucp_feature. */
int open_with(uint64_t features);

/* Makes progress until the result of a ucp_*_nbx() call has completed. */
void finish(ucs_status_ptr_t request);

#endif

/* Requests, which unlike weft's own stay testable after they have failed. */
#ifndef API_HCCL_REQUESTS_H
#define API_HCCL_REQUESTS_H

#include "api/hccl/handles.h"

struct request {
	struct object object;
	struct weft_request *native; /* NULL once it has finished */
	HcclStatus status;	     /* all known when it is posted, but for the error */
	bool has_failed;
	bool is_in_batch; /* guards against an array that has it twice */
};

/* Needs the owner's lock. Returns NULL without memory. */
struct request *request_new(struct owner *owner, HcclStatus status);

/* `rc` is the result of posting `native`. Hands the request out, or frees it. */
HcclResult request_posted(struct request *request, int rc, HcclRequest *handle);

/* Cancels a request of weft's, which may be NULL, and frees it. Holds if it had succeeded. */
bool request_abandon(struct weft_request **native);

#endif

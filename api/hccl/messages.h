/* What communicators and raw connections share in sending and probing. */
#ifndef API_HCCL_MESSAGES_H
#define API_HCCL_MESSAGES_H

#include "api/hccl/requests.h"

/* Either a rank of a communicator, or a raw connection. The owner has been entered. */
struct peer {
	struct owner *owner;
	struct weft_comm *comm;
	struct weft_conn *conn;
	int rank, own_rank;
	uint64_t tag;
};

struct outgoing {
	const void *buffer;
	int count;
	HcclDataType type;
	HcclRequest *request;
};

HcclResult outgoing_check(const struct outgoing *outgoing);
/* Follows outgoing_check(). */
HcclResult message_send(const struct peer *peer, const struct outgoing *outgoing);

struct findings {
	int *flag;
	HcclMessage *message;
	HcclStatus *status;
};

/* Checks the pointers, and says through them that nothing was found. */
HcclResult findings_clear(const struct findings *findings);
/* Follows findings_clear(). */
HcclResult message_probe(const struct peer *peer, const struct findings *findings);

#endif

/*
 * A comm: NCCL's one-way connection, over a raw one. One thread at a time posts and tests on it,
 * while another may register and deregister. Nothing else runs on it while it closes.
 */
#ifndef API_NCCL_COMM_H
#define API_NCCL_COMM_H

#include "api/nccl/context.h"
#include "api/nccl/devices.h"
#include "api/nccl/request.h"

/* The plugin's own messages. NCCL's tags have 32 bits. */
#define TAG_CHOSEN (UINT64_C(1) << 32)
#define TAG_QUESTION (TAG_CHOSEN + 1)
#define TAG_ANSWER (TAG_CHOSEN + 2)

struct comm {
	struct member member;
	const struct device *device;
	bool pins; /* its traffic may go through the device's ports; fixed once it is handed out */

	/* The posting thread's. */
	struct weft_conn *conn;
	struct member *listener; /* while it has no `conn` */
	bool is_described;	 /* v2 to v4 hand out a sender before its path is known */
	struct requests requests;
	struct directory *directory; /* of the peer's keys, if it is one-sided */

	LIST_HEAD(, memory) memories; /* under the lock */
};

/*
 * Gives NULL until the handshake is over. Call it again with the same copy of the handle.
 *
 * Ranks that share a comm each dial a listener of their own, and on both sides NCCL keeps the
 * first that gives it one. So that both keep the same, this sends TAG_CHOSEN as it gives its comm,
 * and a listener accepts only a connection that has brought that.
 */
enum nccl_result comm_connect(struct context *context, int device, int traffic_class, void *handle,
			      void **comm);
/* For v2 to v4: sends wait for the handshake, and report it if that fails. */
enum nccl_result comm_connect_at_once(struct context *context, int device, const void *handle,
				      void **comm);
nccl_close_v2 comm_close;

/* For listeners. */

/* Takes over a hold on `runtime`, and `conn` (optional), even if it fails. Then it has warned. */
struct comm *comm_new(struct context *context, struct members *list, struct runtime *runtime,
		      const struct device *device, struct weft_conn *conn);
/* Logs the path of a comm whose handshake is over. Returns whether that uses a port. */
bool comm_describe(const struct comm *comm, const char *role);
/* Finishes such a comm, or closes it. */
enum nccl_result comm_hand_out(struct comm *comm, const char *role, void **out);

#endif

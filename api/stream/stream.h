/* A stream, of either kind, and its life. */
#ifndef API_STREAM_STREAM_H
#define API_STREAM_STREAM_H

#include "api/stream/beacon.h"
#include "api/stream/ledger.h"
#include "engine/driver_gpu.h"
#include "engine/progress/watch.h"

struct stream {
	/* Fixed. */
	uint64_t handle, comm;
	struct lane *lane;
	int size;
	bool carries_on;
	struct beacon *beacon; /* NULL for a host stream */
	uint64_t beacon_address;
	struct gpu_stream gpu;

	/* The callers'. */
	atomic_int timeout_ms;
	struct ledger ledger;
	/* Keeps CUDA's order and the lane's the same. Only threads that queue here take it. */
	pthread_mutex_t queuing;
	uint32_t last_place;
	struct list in_directory;
	uint64_t listed_for; /* the handle of its communicator, or of the stream that it helps */

	/* The lane's. */
	struct list waiting;
	struct request *running;
	struct command current; /* the running one's, which has other uses for that room */
	uint64_t deadline;	/* of the commands that hold it now, or 0 */
	struct list started;	/* its unfinished shipments, oldest first */
	struct list marks;	/* that have been reached, and wait for those */
	uint64_t start_count;
	struct watch watch;
	bool is_abandoned;
	struct list unpassed; /* dropped commands, whose copies the CUDA stream has yet to run */
	atomic_int error;
	struct reason *reason;
};

/* Makes a host stream without a handle. Only the directory turns it into a CUDA stream. */
int stream_new(uint64_t comm, const struct weft_stream_options *options, struct stream **made);
/* Gives it its handle, or frees it. */
int stream_publish(struct stream *stream);
void stream_free(struct stream *stream);

/* Returns the stream with a reference, or NULL after explaining. */
struct stream *stream_get(const struct weft_stream *opaque);

int stream_check_peer(const struct stream *stream, const struct request *request);

#endif

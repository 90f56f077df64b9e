/* Putting posts and waits on a CUDA stream. Errors are reported, and left in the statuses. */
#ifndef API_STREAM_GDS_QUEUING_H
#define API_STREAM_GDS_QUEUING_H

#include "api/stream/gds/job.h"

#include <gds_comms.h>

enum queuing {
	POST = 1 << 0,
	WAIT = 1 << 1,
};

/* `steps` is enum queuing. */
void queue(const struct job *job, unsigned int steps, uint32_t count, gds_comms_status_t *statuses,
	   cudaStream_t stream);

/* Rejects a prepared request that cannot start, and lets the peer know. */
void give_up(gds_comms_status_t *status, int error);

#endif

/* A communicator's stream and notifies. */
#ifndef API_HCCL_STREAM_H
#define API_HCCL_STREAM_H

#include "api/hccl/comm.h"

/* Makes the stream if need be. The communicator is entered and started. */
HcclResult stream_of(struct comm *comm, rtStream_t *handle);

#endif

/*
 * weft's handles for the program's CUDA streams. Nothing says when a program destroys a stream, so
 * idle handles are destroyed once there are many.
 */
#ifndef API_STREAM_GDS_STREAMS_H
#define API_STREAM_GDS_STREAMS_H

#include "api/stream/gds/job.h"

#include <gds_comms.h>

void streams_open(struct weft_comm *comm, int timeout_ms);

/* Destroys every handle, even one that another thread is using. */
void streams_close(void);

/* Keeps the handle until stream_put(). Reports its errors. */
int stream_get(const struct job *job, cudaStream_t cuda_stream, struct weft_stream **handle);
void stream_put(struct weft_stream *handle);

#endif

/* Listening and accepting. All listeners share the engine's port, and differ by their tokens. */
#ifndef API_NCCL_LISTENER_H
#define API_NCCL_LISTENER_H

#include "api/nccl/comm.h"

enum nccl_result listener_open(struct context *context, int device, void *handle, void **opened);
/* Gives NULL until a peer has its comm. One thread at a time calls it on a listener. */
nccl_accept_v2 listener_accept;
nccl_close_v2 listener_close;

/* For v2 to v4: gives a comm at once, which keeps the listener until it has its connection. */
nccl_accept_v2 listener_accept_later;
/* Gives such a comm its connection, if a peer has come. */
enum nccl_result listener_catch_up(struct comm *comm);

#endif

/* What peer_weft.c shares with rma_weft.c and matching.c. */
#ifndef PEER_WEFT_H
#define PEER_WEFT_H

#include "on_weft.h"

extern struct weft_comm *comm;
extern int other; /* the other rank */

#endif

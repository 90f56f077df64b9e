/* What the ways of opening a communicator share. */
#ifndef API_COMM_COMM_H
#define API_COMM_COMM_H

#include "api/core/transfer.h"

/* Checks the last two arguments of such a call, and clears `*comm`. */
int comm_begin_open(const struct weft_comm_options *theirs, struct party_options *ours,
		    struct weft_comm **comm);
/* Hands the communicator out, or after an error closes it, if `handle` is not 0. Returns `rc`. */
int comm_end_open(int rc, uint64_t handle, struct weft_comm **comm);
/* What weft_comm_open_list() does after comm_begin_open(). */
int comm_open_list(struct weft_engine *engine, int rank, int size, const char *const *addresses,
		   const struct party_options *options, struct weft_comm **comm);

#endif

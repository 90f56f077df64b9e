/* For collective set-up that can fail on one rank alone. */
#ifndef API_COMM_AGREE_H
#define API_COMM_AGREE_H

#include <weft/weft.h>

/*
 * A collective. Returns this rank's `rc` if that is an error, with its explanation kept; else
 * -ECONNABORTED if another rank's is, saying that it could not do `deed`.
 */
int comm_agree(struct weft_comm *comm, int rc, const char *deed);

#endif

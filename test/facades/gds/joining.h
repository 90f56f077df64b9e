/* For cases under the harness, which needs no MPI. */
#ifndef TEST_FACADES_GDS_JOINING_H
#define TEST_FACADES_GDS_JOINING_H

#include "test/harness/harness.h"

#include <gds_comms.h>

int gather_by_notices(const void *own, void *all, size_t length, void *arg);

/* With every rank as a peer, this one too. It also starts counting in `heard`. */
int join_all(void);

/* Once every rank has come here. Returns what gds_comms_finalize() does. */
int finalize_together(void);

/* What the error callback has been given. */
extern struct heard {
	atomic_int count, last_error, last_peer;
} heard;

#endif

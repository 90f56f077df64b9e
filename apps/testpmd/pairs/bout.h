/* Measures one pair of ranks. Both call it, with each other as the peer. */
#ifndef TESTPMD_PAIRS_BOUT_H
#define TESTPMD_PAIRS_BOUT_H

#include "matrix.h"

enum bout_tag {
	BOUT_WORD,
	BOUT_DATA,
	BOUT_ROW, /* the tournament's */
};

struct contestant {
	struct weft_comm *comm;
	int rank;
	struct workload workload;
	uint64_t duration;		/* of each of the three measurements */
	char *buffers;			/* for a burst */
	struct weft_request **requests; /* likewise */
	struct weft_status *statuses;
	bool is_interrupted; /* then a bout only passes that on, to a peer that is waiting for it */
};

/* Fills in this rank's cell. It explains a failure, and counts it there. */
void bout_run(struct contestant *self, int peer, struct cell *cell);

#endif

/* Joining the job and leaving it. */
#ifndef API_STREAM_GDS_LIFETIME_H
#define API_STREAM_GDS_LIFETIME_H

#include <weft/comm.h>

/* The ranks, and how they reach each other until they are connected. */
struct meeting {
	int rank;
	int size;
	weft_allgather_function allgather;
	void *arg;
};

/* `find` fills in the meeting, or reports why this rank cannot even tell the others. */
int join_job(int (*find)(struct meeting *meeting), struct meeting *meeting, const int *peers,
	     int count);

#endif

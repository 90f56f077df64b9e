/*
 * The process's one job. A call works on a copy of its handles, with no lock held. weft checks a
 * handle on every use, so a call that gds_comms_finalize() overtakes merely fails.
 */
#ifndef API_STREAM_GDS_JOB_H
#define API_STREAM_GDS_JOB_H

#include <stdbool.h>
#include <weft/types.h>

enum direction {
	SEND,
	RECEIVE,
};

struct job {
	struct weft_engine *engine;
	struct weft_comm *comm;
	/* Host streams that only own transfers, so that those outlive any CUDA stream's handle. */
	struct weft_stream *owner;
	struct weft_stream *rejects; /* apart, so that it has room when the other has none */
	int size;
};

struct peer {
	uint64_t next_number[2]; /* by enum direction */
	bool is_listed;
};

/* All of these report their errors. */

/* Begins the public function `call`. */
int job_enter(const char *call, struct job *job);

/* Takes the next place in the order. Returns whether `rank` is listed, or an error. */
int job_take_number(const struct job *job, int rank, enum direction direction, uint64_t *number);

/* Reserves the process's job for this thread, until job_publish() or job_release(). */
int job_claim(void);

/* Takes over `peers`, which has an entry for each rank. */
void job_publish(const struct job *job, struct peer *peers);

/* Ends all use of the job, and reserves it as job_claim() does. */
int job_withdraw(struct job *job);

void job_release(void);

bool job_is_open(const struct job *job);

#endif

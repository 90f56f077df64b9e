/* Waiting for the other ranks, and naming those that did not come. */
#ifndef API_COMM_JOB_WAITING_H
#define API_COMM_JOB_WAITING_H

#include "api/comm/job/job.h"

/* Sleeps until `fd` is readable, and may return early. Returns false once `deadline` has passed. */
bool job_wait(const struct job_spec *job, int fd, uint64_t deadline);

enum {
	ABSENTEES_NAMED = 16
};

struct absentees {
	int count;
	int ranks[ABSENTEES_NAMED];
	bool has_more;
};

void absentees_add(struct absentees *absentees, int rank);
/* `deed` is what they did not do. The list may be empty. Returns -ETIMEDOUT. */
int absentees_explain(const struct absentees *absentees, const struct job_spec *job,
		      const char *deed);

#endif

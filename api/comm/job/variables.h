/* A launcher's environment variables. Empty ones count as unset. */
#ifndef API_COMM_JOB_VARIABLES_H
#define API_COMM_JOB_VARIABLES_H

#include "api/comm/job/job.h"

/* Returns NULL if it is unset. */
const char *variable(const char *name);

/* These explain a variable that is unset or wrong, and return -EINVAL. */
int variable_text(const char *name, const char **text);
int variable_number(const char *name, long least, long most, int *number);
int variables_rank_and_size(struct job_spec *job, const char *rank_name, const char *size_name);

#endif

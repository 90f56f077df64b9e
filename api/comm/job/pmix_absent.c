/* Stands in for pmix.c in a build without PMIx's headers. */
#include "api/comm/job/job.h"

#include <errno.h>

int pmix_join(struct job_spec *job)
{
	return fail(-EOPNOTSUPP,
		    "this build of weft lacks it; rebuild with PMIx's headers, or start "
		    "the job with srun --mpi=pmi2 or --mpi=none");
}

#include "api/comm/agree.h"

#include "engine/base/log.h"

#include <errno.h>

int comm_agree(struct weft_comm *comm, int rc, const char *deed)
{
	int32_t first_failed = rc < 0 ? weft_comm_rank(comm) : INT32_MAX;
	char own[LOG_LINE_MAX];
	int agreed;

	failure_save(own);
	agreed = weft_allreduce(comm, &first_failed, &first_failed, 1, WEFT_INT32, WEFT_MIN);
	if (rc < 0)
		return fail(rc, "%s", own);
	if (agreed < 0 || first_failed == INT32_MAX)
		return agreed;
	return fail(-EREMOTEIO, "rank %d could not %s; its own error says why", first_failed, deed);
}

#include "api/comm/job/waiting.h"

#include "engine/base/clock.h"
#include "engine/progress/wait.h"

#include <errno.h>
#include <stdio.h>

bool job_wait(const struct job_spec *job, int fd, uint64_t deadline)
{
	struct caller *self = caller_self();

	if (!self || clock_now() >= deadline)
		return false;
	wait_idle(self, job->engine->setup.manual_engine, fd, deadline);
	return true;
}

void absentees_add(struct absentees *absentees, int rank)
{
	if (absentees->count < ABSENTEES_NAMED)
		absentees->ranks[absentees->count++] = rank;
	else
		absentees->has_more = true;
}

int absentees_explain(const struct absentees *absentees, const struct job_spec *job,
		      const char *deed)
{
	char list[ABSENTEES_NAMED * 12] = "";
	const char *subject = absentees->count > 1 ? "ranks" : "rank";

	for (int i = 0; i < absentees->count; i++)
		snprintf(list + strlen(list), sizeof(list) - strlen(list), "%s %d", i ? "," : "",
			 absentees->ranks[i]);
	return fail(
		-ETIMEDOUT,
		"%s%s%s of %d did not %s within %g s; start them, or raise engine.start_timeout",
		absentees->count ? subject : "some ranks", list,
		absentees->has_more ? " and perhaps more" : "", job->size, deed,
		clock_seconds(job->timeout));
}

#include "api/comm/job/variables.h"

#include <errno.h>
#include <stdlib.h>

const char *variable(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value ? value : NULL;
}

int variable_text(const char *name, const char **text)
{
	*text = variable(name);
	return *text ? 0 : fail(-EINVAL, "%s is not set", name);
}

int variable_number(const char *name, long least, long most, int *number)
{
	const char *text;
	char *end;
	long value;

	if (variable_text(name, &text) < 0)
		return -EINVAL;
	value = strtol(text, &end, 10);
	if (end == text || end[strspn(end, " \r\n")] || value < least || value > most)
		return fail(-EINVAL, "%s is \"%.40s\"; it must be a number from %ld to %ld", name,
			    text, least, most);
	*number = (int)value;
	return 0;
}

int variables_rank_and_size(struct job_spec *job, const char *rank_name, const char *size_name)
{
	int rc = variable_number(size_name, 1, WEFT_RANKS_MAX, &job->size);

	job->rank_source = rank_name;
	job->size_source = size_name;
	return rc < 0 ? rc : variable_number(rank_name, 0, job->size - 1, &job->rank);
}

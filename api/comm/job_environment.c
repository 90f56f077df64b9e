#include "api/comm/job.h"

#include "engine/setup/address.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

static const char *variable(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value ? value : NULL;
}

static int read_number(const char *name, long least, long most, int *number)
{
	const char *text = variable(name);
	char *end;
	long value;

	if (!text)
		return fail(-EINVAL,
			    "%s is not set; a job needs WEFT_RANK, WEFT_SIZE and WEFT_ROOT", name);
	value = strtol(text, &end, 10);
	while (end != text && (*end == ' ' || *end == '\r' || *end == '\n'))
		end++;
	if (*end || value < least || value > most)
		return fail(-EINVAL, "%s is \"%.40s\"; it must be a number from %ld to %ld", name,
			    text, least, most);
	*number = (int)value;
	return 0;
}

/* A job whose root is on loopback runs on one host, and need not be reachable from any other. */
static const char *loopback_like(const char *host)
{
	union net_address numeric;

	if (!strcasecmp(host, "localhost"))
		return "localhost:0";
	if (!net_parse_host(host, &numeric) || !net_is_loopback(&numeric))
		return NULL;
	return numeric.any.sa_family == AF_INET ? "127.0.0.1:0" : "[::1]:0";
}

int job_from_environment(struct job_spec *job)
{
	struct address root;
	int rc;

	*job = (struct job_spec){ .size = 1, .root = variable("WEFT_ROOT") };
	if (!variable("WEFT_RANK") && !variable("WEFT_SIZE") && !job->root)
		return 0;
	rc = read_number("WEFT_SIZE", 1, WEFT_RANKS_MAX, &job->size);
	if (rc == 0)
		rc = read_number("WEFT_RANK", 0, job->size - 1, &job->rank);
	if (rc < 0 || job->size == 1)
		return rc;

	if (!job->root)
		return fail(-EINVAL, "WEFT_ROOT is not set; give it rank 0's host:port");
	if (address_parse(&root, job->root) < 0)
		return fail(-EINVAL, "WEFT_ROOT: %s", failure_text());
	if (!root.port)
		return fail(-EINVAL, "WEFT_ROOT has port 0; give it one that every rank knows");
	job->listen_at = loopback_like(root.hosts[0]);
	return 0;
}

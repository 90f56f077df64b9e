/* Which launcher started this process, and what its variables say. */
#include "api/comm/job/variables.h"

#include <ctype.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

/* Below the kernel's ephemeral ports, Kubernetes' node ports and torchrun's defaults. */
enum {
	ROOT_PORT_FIRST = 21000,
	ROOT_PORT_COUNT = 8000,
	PORTS_PER_SLURM_JOB = 61,
};

static const char *or_empty(const char *text)
{
	return text ? text : "";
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

/* Unless `binds_there`, rank 0 listens everywhere: its name may not resolve yet, or not to it. */
static int set_root(struct job_spec *job, const char *source, const char *text, bool binds_there)
{
	struct address root;

	if (address_parse(&root, text) < 0)
		return fail(-EINVAL, "%s: %s", source, failure_text());
	if (!root.port)
		return fail(-EINVAL, "%s has port 0; give it one that every rank knows", source);
	job->listen_at = loopback_like(root.hosts[0]);
	snprintf(job->root, sizeof(job->root), "%s", text);
	if (binds_there || job->listen_at)
		snprintf(job->root_binding, sizeof(job->root_binding), "%s", text);
	else
		snprintf(job->root_binding, sizeof(job->root_binding), "*:%u", root.port);
	return 0;
}

/* Jobs that may share a host differ in `spread`. */
static int set_root_host(struct job_spec *job, const char *source, const char *host,
			 unsigned long spread)
{
	unsigned long port = job->engine->settings.job.root_port;
	bool needs_brackets = strchr(host, ':') && *host != '[';
	char text[ADDRESS_TEXT_MAX];

	snprintf(text, sizeof(text), "%s%s%s:%lu", needs_brackets ? "[" : "", host,
		 needs_brackets ? "]" : "",
		 port ? port : ROOT_PORT_FIRST + spread % ROOT_PORT_COUNT);
	return set_root(job, source, text, false);
}

static int find_root(struct job_spec *job, int (*from_launcher)(struct job_spec *job))
{
	if (job->size == 1)
		return 0;
	return variable("WEFT_ROOT") ? set_root(job, "WEFT_ROOT", variable("WEFT_ROOT"), false)
				     : from_launcher(job);
}

static void name_launch(struct job_spec *job, const char *first, const char *second)
{
	char text[LOG_LINE_MAX];

	snprintf(text, sizeof(text), "%s\n%s", or_empty(first), or_empty(second));
	token_from_secret(&job->launch, text);
}

/* WEFT_* */

static bool has_own_rank(void)
{
	return variable("WEFT_RANK");
}

static bool has_own_variables(void)
{
	return variable("WEFT_SIZE") || variable("WEFT_ROOT");
}

static int join_by_variables(struct job_spec *job)
{
	int rc = variables_rank_and_size(job, "WEFT_RANK", "WEFT_SIZE");

	if (rc < 0 || job->size == 1)
		return rc;
	if (!variable("WEFT_ROOT"))
		return fail(-EINVAL, "WEFT_ROOT is not set; give it rank 0's host:port");
	return set_root(job, "WEFT_ROOT", variable("WEFT_ROOT"), true);
}

/* torchrun, and whatever else sets torch.distributed's variables */

static bool is_torchrun(void)
{
	return variable("TORCHELASTIC_RUN_ID");
}

/* An operator sets these for a whole pod, and so also for any launcher that runs in it. */
static bool has_torch_variables(void)
{
	return variable("RANK") && variable("WORLD_SIZE") && variable("MASTER_ADDR");
}

/* MASTER_PORT itself belongs to torch's store, and the next one often to another job's. */
static int find_torchrun_root(struct job_spec *job)
{
	int port = 0, rc = 0;
	const char *host = NULL;

	if (!job->engine->settings.job.root_port)
		rc = variable_number("MASTER_PORT", 0, UINT16_MAX, &port);
	if (rc == 0)
		rc = variable_text("MASTER_ADDR", &host);
	return rc < 0 ? rc : set_root_host(job, "MASTER_ADDR", host, (unsigned long)port);
}

static int join_torchrun(struct job_spec *job)
{
	const char *hosts = variable("GROUP_WORLD_SIZE");
	/* Each host's agent counts only the restarts that its own workers caused. */
	bool counts_agree = !hosts || !strcmp(hosts, "1");
	int rc = variables_rank_and_size(job, "RANK", "WORLD_SIZE");

	name_launch(job, variable("TORCHELASTIC_RUN_ID"),
		    counts_agree ? variable("TORCHELASTIC_RESTART_COUNT") : NULL);
	return rc < 0 ? rc : find_root(job, find_torchrun_root);
}

/* Each of these also matches the variables of a launcher that weft could only mistake for none. */

static bool is_pmix(void)
{
	return variable("PMIX_NAMESPACE") || variable("OMPI_COMM_WORLD_SIZE");
}

static bool is_pmi(void)
{
	return variable("PMI_FD") || variable("PMI_PORT");
}

/* srun without PMI */

/* A batch script has a rank too, but is no step. */
static bool is_slurm_step(void)
{
	return variable("SLURM_STEP_NUM_TASKS");
}

/* Of a list such as "rack[1-2]n[07,09-12],login". */
static void copy_first_host(char host[HOST_NAME_BYTES], const char *list)
{
	size_t length = 0;

	while (*list && *list != ',' && length < HOST_NAME_BYTES - 1) {
		if (*list != '[' || !isdigit((unsigned char)list[1]) || !strchr(list, ']')) {
			host[length++] = *list++;
			continue;
		}
		for (list++; isdigit((unsigned char)*list) && length < HOST_NAME_BYTES - 1; list++)
			host[length++] = *list;
		list = strchr(list, ']') + 1;
	}
	host[length] = '\0';
}

static int find_slurm_root(struct job_spec *job)
{
	unsigned long id = strtoul(or_empty(variable("SLURM_JOB_ID")), NULL, 10);
	unsigned long step = strtoul(or_empty(variable("SLURM_STEP_ID")), NULL, 10);
	char host[HOST_NAME_BYTES];
	const char *list;

	if (variable_text("SLURM_STEP_NODELIST", &list) < 0)
		return -EINVAL;
	copy_first_host(host, list);
	return set_root_host(job, "SLURM_STEP_NODELIST", host, id * PORTS_PER_SLURM_JOB + step);
}

static int join_slurm(struct job_spec *job)
{
	int rc = variables_rank_and_size(job, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS");

	name_launch(job, variable("SLURM_JOB_ID"), variable("SLURM_STEP_ID"));
	return rc < 0 ? rc : find_root(job, find_slurm_root);
}

/* Kubernetes: an indexed job or a StatefulSet, whose pods are called NAME-INDEX */

static bool is_kubernetes(void)
{
	return variable("JOB_COMPLETION_INDEX") ||
	       (variable("KUBERNETES_SERVICE_HOST") && variable("WEFT_SIZE"));
}

/* Returns where the index starts in a name's first label, or NULL. */
static const char *find_pod_index(const char *name)
{
	const char *end = name + strcspn(name, "."), *digits = end;

	while (digits > name && isdigit((unsigned char)digits[-1]))
		digits--;
	return digits < end && digits > name && digits[-1] == '-' ? digits : NULL;
}

/* With a subdomain, the kubelet writes the pod's full name into its /etc/hosts. */
static int find_first_pod(struct job_spec *job)
{
	const struct addrinfo hints = { .ai_flags = AI_CANONNAME };
	char name[HOST_NAME_BYTES] = "", first[HOST_NAME_BYTES];
	struct addrinfo *found;
	const char *index;

	gethostname(name, sizeof(name) - 1);
	if (!strchr(name, '.') && getaddrinfo(name, NULL, &hints, &found) == 0) {
		snprintf(name, sizeof(name), "%s", or_empty(found->ai_canonname));
		freeaddrinfo(found);
	}
	index = find_pod_index(name);
	if (!index || !strchr(name, '.'))
		return fail(-EINVAL,
			    "this pod's name, \"%s\", does not lead to rank 0's; give the pods a "
			    "headless service as their subdomain, or set WEFT_ROOT",
			    name);
	snprintf(first, sizeof(first), "%.*s0%s", (int)(index - name), name, strchr(name, '.'));
	return set_root_host(job, "the pod's name", first, 0);
}

static int read_ordinal(struct job_spec *job)
{
	char name[HOST_NAME_BYTES] = "";
	const char *index;
	int rc = variable_number("WEFT_SIZE", 1, WEFT_RANKS_MAX, &job->size);

	job->rank_source = "the ordinal in the pod's name";
	job->size_source = "WEFT_SIZE";
	if (rc < 0 || job->size == 1)
		return rc;
	gethostname(name, sizeof(name) - 1);
	index = find_pod_index(name);
	if (!index || strtoul(index, NULL, 10) >= (unsigned long)job->size)
		return fail(
			-EINVAL,
			"neither WEFT_RANK nor JOB_COMPLETION_INDEX is set, and the pod's name, "
			"\"%s\", does not end in a number below WEFT_SIZE",
			name);
	job->rank = (int)strtoul(index, NULL, 10);
	return 0;
}

static int join_kubernetes(struct job_spec *job)
{
	int rc;

	if (!variable("WEFT_SIZE"))
		return fail(-EINVAL, "WEFT_SIZE is not set; give it the number of pods");
	rc = variable("JOB_COMPLETION_INDEX")
		     ? variables_rank_and_size(job, "JOB_COMPLETION_INDEX", "WEFT_SIZE")
		     : read_ordinal(job);
	return rc < 0 ? rc : find_root(job, find_first_pod);
}

/* An inner launcher's processes inherit an outer one's variables, so the inner ones come first. */
static const struct {
	enum launcher launcher;
	const char *name;
	bool (*is_present)(void);
	int (*join)(struct job_spec *job);
} launchers[] = {
	{ LAUNCHER_VARIABLES, "the WEFT_ variables", has_own_rank, join_by_variables },
	{ LAUNCHER_TORCHRUN, "torchrun", is_torchrun, join_torchrun },
	{ LAUNCHER_PMIX, "PMIx", is_pmix, pmix_join },
	{ LAUNCHER_PMI, "PMI", is_pmi, pmi_join },
	{ LAUNCHER_TORCHRUN, "torch's variables", has_torch_variables, join_torchrun },
	{ LAUNCHER_SLURM, "srun", is_slurm_step, join_slurm },
	{ LAUNCHER_KUBERNETES, "Kubernetes", is_kubernetes, join_kubernetes },
	/* Half a description is a mistake, and not a job of one. */
	{ LAUNCHER_VARIABLES, "the WEFT_ variables", has_own_variables, join_by_variables },
};

int job_detect(struct job_spec *job)
{
	enum launcher wanted = job->engine->settings.job.launcher;

	job->rank = 0;
	job->size = 1;
	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++) {
		int rc;

		if (wanted == LAUNCHER_AUTO ? !launchers[i].is_present()
					    : wanted != launchers[i].launcher)
			continue;
		rc = launchers[i].join(job);
		if (rc < 0)
			return fail(rc, "joining a job through %s (job.launcher): %s",
				    launchers[i].name, failure_text());
		log_write(LOG_INFO, "rank %d of %d, through %s", job->rank, job->size,
			  launchers[i].name);
		break;
	}
	return 0;
}

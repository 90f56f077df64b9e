/* Which ranks could share memory with this one. */
#include "api/core/transfer.h"
#include "engine/base/sysfs.h"
#include "engine/protocol/query.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/*
 * Programs find each other's memory by abstract sockets or in /dev/shm, so both must be shared. The
 * host's name tells apart virtual machines that were cloned after booting.
 */
static void identify_host(struct token *identity)
{
	char boot[64] = "", name[HOST_NAME_BYTES] = "", text[LOG_LINE_MAX];
	struct stat network = { 0 }, memory = { 0 };

	sysfs_read(boot, sizeof(boot), "/proc/sys/kernel/random/boot_id");
	gethostname(name, sizeof(name) - 1);
	stat("/proc/self/ns/net", &network);
	stat("/dev/shm", &memory);
	snprintf(text, sizeof(text), "%s %s %ju %ju %ju", boot, name, (uintmax_t)network.st_ino,
		 (uintmax_t)memory.st_dev, (uintmax_t)geteuid());
	token_from_secret(identity, text);
}

int weft_comm_local_ranks(struct weft_comm *comm, int *ranks, size_t capacity)
{
	struct membership member;
	struct token own, *all;
	int rc = query_membership(to_handle(comm), &member);

	if (rc < 0)
		return rc;
	if (capacity && !ranks)
		return refuse_null("ranks");
	all = calloc((size_t)member.size, sizeof(*all));
	if (!all)
		return fail(-ENOMEM, "no memory for a table of %d ranks", member.size);
	identify_host(&own);
	rc = weft_allgather(comm, &own, all, sizeof(own));
	for (int rank = 0; rc >= 0 && rank < member.size; rank++) {
		if (!token_equal(&all[rank], &own))
			continue;
		if ((size_t)rc < capacity)
			ranks[rc] = rank;
		rc++;
	}
	free(all);
	return rc;
}

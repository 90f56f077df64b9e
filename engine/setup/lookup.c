#include "engine/setup/lookup.h"

#include "engine/base/fd.h"
#include "engine/base/placement.h"

#include <stdio.h>
#include <stdlib.h>

void lookup_put(struct lookup *lookup)
{
	if (!lookup || atomic_fetch_sub(&lookup->references, 1) != 1)
		return;
	fd_close(&lookup->fd);
	free(lookup);
}

static void resolve(struct lookup *lookup)
{
	for (unsigned int i = 0; i < lookup->address.host_count; i++) {
		union net_address found[NET_ADDRESSES_MAX];
		int count = net_resolve(lookup->address.hosts[i], found);

		if (count < 0)
			snprintf(lookup->problem, sizeof(lookup->problem), "%s", failure_text());
		for (int j = 0; j < count && lookup->count < NET_ADDRESSES_MAX; j++) {
			net_set_port(&found[j], lookup->address.port);
			lookup->found[lookup->count++] = found[j];
		}
	}
	atomic_store(&lookup->done, true);
}

static void *resolve_and_signal(void *arg)
{
	struct lookup *lookup = arg;

	resolve(lookup);
	fd_signal(lookup->fd);
	lookup_put(lookup);
	return NULL;
}

static bool has_names(const struct address *address)
{
	union net_address unused;

	for (unsigned int i = 0; i < address->host_count; i++) {
		if (!net_parse_host(address->hosts[i], &unused))
			return true;
	}
	return false;
}

static bool start_thread(struct lookup *lookup)
{
	pthread_t thread;

	lookup->fd = fd_event();
	atomic_store(&lookup->references, 2);
	if (lookup->fd >= 0 && placement_start_thread(NULL, "weft-resolve", resolve_and_signal,
						      lookup, &thread) == 0) {
		pthread_detach(thread);
		return true;
	}
	fd_close(&lookup->fd);
	atomic_store(&lookup->references, 1);
	return false;
}

struct lookup *lookup_start(const struct address *address, bool may_use_thread)
{
	struct lookup *lookup = calloc(1, sizeof(*lookup));

	if (!lookup)
		return NULL;
	atomic_init(&lookup->references, 1);
	lookup->fd = -1;
	lookup->address = *address;
	if (!may_use_thread || !has_names(address) || !start_thread(lookup))
		resolve(lookup);
	return lookup;
}

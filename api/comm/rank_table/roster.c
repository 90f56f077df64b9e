#include "api/comm/rank_table/roster.h"

#include "engine/base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <weft/comm.h>

enum {
	FIRST_CAPACITY = 16,
	DEFAULT_PORT = 16666,
};

static int refuse_memory(size_t ranks)
{
	return fail(-ENOMEM, "no memory for %zu ranks", ranks);
}

int roster_add(struct roster *roster, const struct table_field *object,
	       const struct roster_entry *entry)
{
	char path[FIELD_PATH_BYTES];

	if (roster->count == WEFT_RANKS_MAX)
		return fail(-EINVAL, "%s: a job has at most %d ranks", field_path(object, path),
			    WEFT_RANKS_MAX);
	if (roster->count == roster->capacity) {
		size_t capacity = max_u64(2 * roster->capacity, FIRST_CAPACITY);
		struct roster_entry *grown = realloc(roster->entries, capacity * sizeof(*grown));

		if (!grown)
			return refuse_memory(capacity);
		roster->entries = grown;
		roster->capacity = capacity;
	}
	roster->entries[roster->count] = *entry;
	field_path(object, roster->entries[roster->count++].path);
	return 0;
}

static int compare_numbers(int64_t a, int64_t b)
{
	return (a > b) - (a < b);
}

static int compare_devices(const void *first, const void *second)
{
	const struct roster_entry *a = first, *b = second;
	int order = strcmp(a->server, b->server);

	return order ? order : compare_numbers(a->device, b->device);
}

int roster_number_by_device(struct roster *roster)
{
	qsort(roster->entries, roster->count, sizeof(*roster->entries), compare_devices);
	for (size_t i = 0; i < roster->count; i++) {
		struct roster_entry *entry = &roster->entries[i];

		if (i > 0 && compare_devices(entry - 1, entry) == 0)
			return fail(-EINVAL,
				    "%s.device_id: device %" PRId64 " of server \"%s\" is also %s",
				    entry->path, entry->device, entry->server, entry[-1].path);
		entry->rank = (int64_t)i;
	}
	return 0;
}

/* `holders` has the first entry of each rank. One that is wrong leaves a rank without any. */
static int refuse_rank(const struct roster_entry *wrong, const struct roster_entry **holders,
		       size_t count)
{
	size_t missing = 0;

	while (missing < count && holders[missing])
		missing++;
	if ((size_t)wrong->rank < count)
		return fail(-EINVAL,
			    "%s.rank_id: rank %" PRId64 " is also %s, and rank %zu is missing",
			    wrong->path, wrong->rank, holders[wrong->rank]->path, missing);
	return fail(-EINVAL,
		    "%s.rank_id: found %" PRId64
		    ", expected less than %zu, the number of ranks; rank %zu is missing",
		    wrong->path, wrong->rank, count, missing);
}

static int check_ranks(const struct roster *roster)
{
	const struct roster_entry **holders = calloc(roster->count, sizeof(*holders));
	const struct roster_entry *wrong = NULL;
	int rc;

	if (!holders)
		return refuse_memory(roster->count);
	for (size_t i = 0; i < roster->count; i++) {
		const struct roster_entry *entry = &roster->entries[i];

		if ((size_t)entry->rank < roster->count && !holders[entry->rank])
			holders[entry->rank] = entry;
		else if (!wrong)
			wrong = entry;
	}
	rc = wrong ? refuse_rank(wrong, holders, roster->count) : 0;
	free(holders);
	return rc;
}

static int fill_hosts(struct roster *roster)
{
	for (size_t i = 0; i < roster->count; i++) {
		struct roster_entry *entry = &roster->entries[i];

		if (entry->address.any.sa_family)
			continue;
		if (!roster->has_one_server)
			return fail(-EINVAL,
				    "%s.%s: rank %" PRId64 " has no address; with more than one "
				    "server, expected an IP address here or in %s",
				    entry->path, roster->host_key, entry->rank,
				    roster->server_host_keys);
		entry->address.v4 = (struct sockaddr_in){ .sin_family = AF_INET,
							  .sin_addr = { htonl(INADDR_LOOPBACK) } };
	}
	return 0;
}

static int compare_hosts(const union net_address *a, const union net_address *b)
{
	if (a->any.sa_family != b->any.sa_family)
		return compare_numbers(a->any.sa_family, b->any.sa_family);
	if (a->any.sa_family == AF_INET)
		return compare_numbers(a->v4.sin_addr.s_addr, b->v4.sin_addr.s_addr);
	return memcmp(&a->v6.sin6_addr, &b->v6.sin6_addr, sizeof(a->v6.sin6_addr));
}

static int compare_places(const struct roster_entry *a, const struct roster_entry *b)
{
	int order = compare_hosts(&a->address, &b->address);

	return order ? order : compare_numbers(a->port, b->port);
}

static int compare_places_then_ranks(const void *first, const void *second)
{
	const struct roster_entry *a = first, *b = second;
	int order = compare_places(a, b);

	return order ? order : compare_numbers(a->rank, b->rank);
}

static void sort_by_place(struct roster *roster)
{
	qsort(roster->entries, roster->count, sizeof(*roster->entries), compare_places_then_ranks);
}

static int fill_ports(struct roster *roster)
{
	char host[NET_TEXT_MAX];
	int64_t next = DEFAULT_PORT;

	sort_by_place(roster);
	for (size_t i = 0; i < roster->count; i++) {
		struct roster_entry *entry = &roster->entries[i];

		if (i > 0 && compare_hosts(&entry[-1].address, &entry->address) != 0)
			next = DEFAULT_PORT;
		if (!entry->port) {
			entry->port = next++;
			entry->port_key = NULL;
		}
		if (entry->port > UINT16_MAX)
			return fail(-EINVAL,
				    "%s: rank %" PRId64 " has no port, and other ranks on %s have "
				    "taken the default ones, %d to %d",
				    entry->path, entry->rank,
				    net_format_host(&entry->address, host), DEFAULT_PORT,
				    UINT16_MAX);
		net_set_port(&entry->address, (uint16_t)entry->port);
	}
	return 0;
}

/* Default ports never meet each other, so at least one of the two has a field to blame. */
static int refuse_place(const struct roster_entry *earlier, const struct roster_entry *later)
{
	const struct roster_entry *blamed = later->port_key ? later : earlier;
	const struct roster_entry *other = later->port_key ? earlier : later;
	char place[NET_TEXT_MAX];

	return fail(-EINVAL,
		    "%s.%s: rank %" PRId64 " would listen at %s, as rank %" PRId64
		    " (%s) does%s; give each its own port",
		    blamed->path, blamed->port_key, blamed->rank,
		    net_format(&blamed->address, place), other->rank, other->path,
		    other->port_key ? "" : " by default");
}

static int check_places(struct roster *roster)
{
	sort_by_place(roster);
	for (size_t i = 1; i < roster->count; i++) {
		if (compare_places(&roster->entries[i - 1], &roster->entries[i]) == 0)
			return refuse_place(&roster->entries[i - 1], &roster->entries[i]);
	}
	return 0;
}

int roster_settle(struct roster *roster)
{
	int rc = check_ranks(roster);

	if (rc == 0)
		rc = fill_hosts(roster);
	if (rc == 0)
		rc = fill_ports(roster);
	return rc < 0 ? rc : check_places(roster);
}

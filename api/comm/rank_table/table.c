/* The public calls of rank tables. */
#include "api/comm/comm.h"
#include "api/comm/rank_table/document.h"
#include "api/comm/rank_table/forms.h"
#include "engine/base/fd.h"

#include <fcntl.h>
#include <locale.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	SHOWN_PATH_MAX = 200,
	DIGEST_BYTES = 16,
};

/* It never changes once it has a handle. */
struct rank_table {
	int size;
	uint32_t flags;
	char name[ROSTER_NAME_BYTES];
	char digest[2 * DIGEST_BYTES + 1];
	const char **addresses;
	char texts[][NET_TEXT_MAX];
};

static void free_table(void *object)
{
	struct rank_table *table = object;

	if (table)
		free(table->addresses);
	free(table);
}

/* Each text brings its NUL, so the bytes also tell how many there are. */
static void write_digest(struct rank_table *table)
{
	crypto_generichash_state state;
	uint8_t digest[DIGEST_BYTES];

	crypto_generichash_init(&state, NULL, 0, sizeof(digest));
	crypto_generichash_update(&state, (const uint8_t *)table->name, strlen(table->name) + 1);
	for (int rank = 0; rank < table->size; rank++)
		crypto_generichash_update(&state, (const uint8_t *)table->texts[rank],
					  strlen(table->texts[rank]) + 1);
	crypto_generichash_final(&state, digest, sizeof(digest));
	sodium_bin2hex(table->digest, sizeof(table->digest), digest, sizeof(digest));
}

static struct rank_table *new_table(const struct roster *roster)
{
	struct rank_table *table = calloc(1, sizeof(*table) + roster->count * NET_TEXT_MAX);

	if (table)
		table->addresses = calloc(roster->count, sizeof(*table->addresses));
	if (!table || !table->addresses) {
		free(table);
		return NULL;
	}
	table->size = (int)roster->count;
	table->flags = roster->says_tcp ? WEFT_RANK_TABLE_TCP : 0;
	memcpy(table->name, roster->name, sizeof(table->name));
	for (size_t i = 0; i < roster->count; i++) {
		const struct roster_entry *entry = &roster->entries[i];

		table->addresses[entry->rank] =
			net_format(&entry->address, table->texts[entry->rank]);
	}
	write_digest(table);
	return table;
}

static int publish(const struct roster *roster, struct weft_rank_table **table)
{
	struct rank_table *made = new_table(roster);
	uint64_t handle = made ? handle_create(HANDLE_RANK_TABLE, made, NULL, free_table) : 0;

	if (!handle) {
		free_table(made);
		return fail(-ENOMEM, "no memory for the addresses of %zu ranks", roster->count);
	}
	*table = to_opaque(handle);
	return 0;
}

/* Bare fractions, such as a version, pass through strtod() and printf(), which heed the locale. */
static int read_roster(const char *text, size_t length, struct roster *roster)
{
	locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), callers;
	json_t *document = NULL;
	int rc;

	if (!plain)
		return fail_errno("making the C locale");
	callers = uselocale(plain);
	rc = document_parse(text, length, &document);
	if (rc == 0)
		rc = form_read(document, roster);
	json_decref(document);
	uselocale(callers);
	freelocale(plain);
	return rc;
}

static int parse(const char *source, const char *text, size_t length,
		 struct weft_rank_table **table)
{
	struct roster roster = { 0 };
	int rc = read_roster(text, length, &roster);

	if (rc == 0)
		rc = roster_settle(&roster);
	if (rc == 0)
		rc = publish(&roster, table);
	free(roster.entries);
	return rc < 0 ? fail(rc, "%s: %s", source, failure_text()) : 0;
}

int weft_rank_table_parse(const char *text, size_t length, struct weft_rank_table **table)
{
	if (!table)
		return refuse_null("table");
	*table = NULL;
	return text ? parse("rank table", text, length, table) : refuse_null("text");
}

/* A message has a fixed size, and the explanation matters more than the start of the path. */
static const char *shown_path(const char *path)
{
	size_t length = strlen(path);

	return path + length - min_u64(length, SHOWN_PATH_MAX);
}

/* Reads one byte past the limit, since pipes and devices have no size to check first. */
static ssize_t read_file(const char *path, char *text)
{
	/* Without O_NONBLOCK, opening a FIFO that nobody writes to would never return. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	ssize_t length = -1;

	if (fd >= 0 && fcntl(fd, F_SETFL, 0) == 0)
		length = fd_read_up_to(fd, text, WEFT_RANK_TABLE_MAX + 1);
	if (length < 0)
		length = fail_errno("cannot read the rank table '%s'", shown_path(path));
	if (fd >= 0)
		close(fd);
	return length;
}

int weft_rank_table_load(const char *path, struct weft_rank_table **table)
{
	ssize_t length;
	char *text;
	int rc;

	if (!table)
		return refuse_null("table");
	*table = NULL;
	if (!path)
		return refuse_null("path");
	text = malloc(WEFT_RANK_TABLE_MAX + 1);
	if (!text)
		return fail(-ENOMEM, "no memory to read the rank table '%s'", shown_path(path));
	length = read_file(path, text);
	rc = length < 0 ? (int)length : parse(shown_path(path), text, (size_t)length, table);
	free(text);
	return rc;
}

int weft_rank_table_free(struct weft_rank_table *table)
{
	if (!handle_revoke(to_handle(table), HANDLE_RANK_TABLE))
		return handle_refuse(HANDLE_RANK_TABLE);
	handle_put(to_handle(table));
	return 0;
}

int weft_rank_table_describe(struct weft_rank_table *table, struct weft_rank_table_info *info)
{
	const struct rank_table *found = handle_get(to_handle(table), HANDLE_RANK_TABLE);
	struct weft_rank_table_info ours = WEFT_RANK_TABLE_INFO_INIT;

	_Static_assert(sizeof(ours.name) == sizeof(found->name), "the longest name");
	if (!found)
		return handle_refuse(HANDLE_RANK_TABLE);
	ours.ranks = found->size;
	ours.flags = found->flags;
	memcpy(ours.name, found->name, sizeof(ours.name));
	handle_put(to_handle(table));
	return info_write(info, &ours, sizeof(ours));
}

static int check_rank(const struct rank_table *table, int rank)
{
	if (rank >= 0 && rank < table->size)
		return 0;
	return fail(-EINVAL, "there is no rank %d in a rank table of %d", rank, table->size);
}

static int copy_address(const char *text, char *address, size_t size)
{
	size_t length = strlen(text);

	if (!address)
		return refuse_null("address");
	if (length >= size)
		return fail(-ERANGE, "the address needs %zu bytes, not %zu", length + 1, size);
	memcpy(address, text, length + 1);
	return (int)length;
}

int weft_rank_table_address(struct weft_rank_table *table, int rank, char *address, size_t size)
{
	const struct rank_table *found = handle_get(to_handle(table), HANDLE_RANK_TABLE);
	int rc;

	if (!found)
		return handle_refuse(HANDLE_RANK_TABLE);
	rc = check_rank(found, rank);
	if (rc == 0)
		rc = copy_address(found->addresses[rank], address, size);
	handle_put(to_handle(table));
	return rc;
}

static int open_from_table(struct weft_engine *engine, const struct rank_table *table, int rank,
			   struct party_options options, struct weft_comm **comm)
{
	char *secret;
	int rc = check_rank(table, rank);

	if (rc < 0)
		return rc;
	if (asprintf(&secret, "%s%s", table->digest, options.secret ? options.secret : "") < 0)
		return fail(-ENOMEM, "no memory for the token");
	options.secret = secret;
	options.is_patient = true;
	rc = comm_open_list(engine, rank, table->size, table->addresses, &options, comm);
	free(secret);
	return rc;
}

int weft_comm_open_table(struct weft_engine *engine, struct weft_rank_table *table, int rank,
			 const struct weft_comm_options *options, struct weft_comm **comm)
{
	const struct rank_table *found;
	struct party_options ours;
	int rc = comm_begin_open(options, &ours, comm);

	if (rc < 0)
		return rc;
	found = handle_get(to_handle(table), HANDLE_RANK_TABLE);
	if (!found)
		return handle_refuse(HANDLE_RANK_TABLE);
	rc = open_from_table(engine, found, rank, ours, comm);
	handle_put(to_handle(table));
	return rc;
}

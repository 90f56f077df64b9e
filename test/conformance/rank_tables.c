/* Communicators that start from a rank table. */
#include "test/harness/harness.h"

enum {
	LARGE_JOB = 16384,
	TAG = 1,
};

/* The ranks are on the reserved ports. */
struct spelling {
	const char *name;
	int ranks;
	int last_port;	/* which reserved one the last rank has, if not its own */
	bool is_casual; /* as from an editor on Windows, with bare numbers and the last rank first
			 */
};

static void write_table(FILE *file, struct spelling spelling)
{
	const char *quote = spelling.is_casual ? "" : "\"";

	fprintf(file,
		"%s{\"status\": \"completed\", \"version\": %s1.1%s, \"collective_id\": \"%s\","
		"\"node_list\": [{\"node_addr\": \"127.0.0.1\", \"ranks\": [",
		spelling.is_casual ? "\xef\xbb\xbf" : "", quote, quote, spelling.name);
	for (int i = 0; i < spelling.ranks; i++) {
		int rank = spelling.is_casual ? spelling.ranks - 1 - i : i;
		bool is_moved = spelling.last_port && rank == spelling.ranks - 1;

		fprintf(file, "%s%s{\"rank_id\": %s%d%s, \"port\": %s%d%s}", i ? "," : "",
			spelling.is_casual ? "\r\n" : "\n", quote, rank, quote, quote,
			reserved_port(is_moved ? spelling.last_port : rank), quote);
	}
	fputs("]}]}", file);
}

static struct weft_rank_table *load_and_close(FILE *file)
{
	struct weft_rank_table *table;

	CHECK_OK(fflush(file));
	CHECK_OK(weft_rank_table_load(text("/dev/fd/%d", fileno(file)), &table));
	CHECK_OK(fclose(file));
	return table;
}

static struct weft_rank_table *load(struct spelling spelling)
{
	FILE *file = tmpfile();

	CHECK(file != NULL);
	write_table(file, spelling);
	return load_and_close(file);
}

static struct weft_comm *open_from(struct spelling spelling, const char *token)
{
	struct weft_comm_options options = WEFT_COMM_OPTIONS_INIT;
	struct weft_rank_table *table = load(spelling);
	struct weft_comm *comm;

	options.token = token;
	CHECK_OK(weft_comm_open_table(open_engine(NULL), table, my_rank, &options, &comm));
	CHECK_OK(weft_rank_table_free(table));
	return comm;
}

CASE(ranks_start_from_one_table_however_each_spells_it, .ranks = 3)
{
	struct weft_comm *comm =
		open_from((struct spelling){ "job", rank_count, .is_casual = my_rank == 1 }, NULL);

	CHECK_EQ(weft_comm_rank(comm), my_rank);
	CHECK_EQ(weft_comm_size(comm), rank_count);
	for (int rank = 0; rank < rank_count; rank++)
		CHECK(trades_with(comm, rank));
}

/* Rank 0 has a table of three, called "job", and no token. */
static void check_refusal(struct spelling other, const char *token)
{
	struct weft_comm *comm = my_rank == 0
					 ? open_from((struct spelling){ "job", .ranks = 3 }, NULL)
					 : open_from(other, token);

	barrier();
	CHECK_EQ(weft_recv(comm, NULL, 0, !my_rank, TAG, NULL), -EACCES);
	CHECK_CONTAINS(weft_last_error(), "the same rank table");
	barrier();
}

CASE(tables_with_different_names_refuse_each_other, .ranks = 2)
{
	check_refusal((struct spelling){ "other job", .ranks = 3 }, NULL);
}

CASE(tables_of_different_sizes_refuse_each_other, .ranks = 2)
{
	check_refusal((struct spelling){ "job", .ranks = 2 }, NULL);
}

CASE(tables_that_differ_about_a_third_rank_refuse_each_other, .ranks = 2)
{
	check_refusal((struct spelling){ "job", .ranks = 3, .last_port = 3 }, NULL);
}

CASE(equal_tables_with_different_tokens_refuse_each_other, .ranks = 2)
{
	check_refusal((struct spelling){ "job", .ranks = 3 }, "secret");
}

CASE(a_table_takes_its_token_from_the_options_or_the_environment, .ranks = 2)
{
	CHECK_OK(setenv("WEFT_TOKEN", my_rank == 0 ? "ours" : "theirs", true));
	CHECK(trades_with(
		open_from((struct spelling){ "job", .ranks = 2 }, my_rank ? "ours" : NULL),
		!my_rank));
}

CASE(a_rank_must_be_in_its_table, .ranks = 1)
{
	struct weft_rank_table *table = load((struct spelling){ "job", .ranks = 2 });
	struct weft_engine *engine = open_engine(NULL);
	struct weft_comm *comm;

	CHECK_INVALID(weft_comm_open_table(engine, table, -1, NULL, &comm));
	CHECK_INVALID(weft_comm_open_table(engine, table, 2, NULL, &comm));
	CHECK_CONTAINS(weft_last_error(), "no rank 2 in a rank table of 2");
	CHECK_INVALID(weft_comm_open_table(engine, table, 0, NULL, NULL));
	CHECK_OK(weft_rank_table_free(table));
}

CASE(opening_a_large_table_connects_to_nobody, .ranks = 1)
{
	struct weft_engine *engine = open_engine(NULL);
	int fds[DESCRIPTORS_MAX], before = list_tcp_connections(fds);
	struct weft_rank_table *table;
	FILE *file = tmpfile();
	struct weft_comm *comm;

	CHECK(file != NULL);
	fputs("{\"status\": \"completed\", \"version\": 1.0, \"server_list\": [", file);
	for (int rank = 0; rank < LARGE_JOB; rank++)
		fprintf(file,
			"%s{\"server_id\": \"127.0.%d.%d\", \"device\": "
			"[{\"rank_id\": %d, \"device_id\": 0, \"host_port\": %d}]}",
			rank ? "," : "", rank / 128, 1 + rank % 128, rank, reserved_port(0));
	fputs("]}", file);
	table = load_and_close(file);
	CHECK_OK(weft_comm_open_table(engine, table, 0, NULL, &comm));
	CHECK_EQ(weft_comm_size(comm), LARGE_JOB);
	idle_for(QUIET_MS);
	CHECK_EQ(list_tcp_connections(fds), before);
	CHECK_OK(weft_rank_table_free(table));
}

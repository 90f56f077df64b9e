#include "test/unit/comm/rank_table_support.h"

int parse_quoted(const char *json, struct weft_rank_table **table)
{
	char *text = strdup(json);
	int rc;

	assert_non_null(text);
	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	rc = weft_rank_table_parse(text, strlen(text), table);
	free(text);
	return rc;
}

void assert_table(struct weft_rank_table *table, const char *expected)
{
	struct weft_rank_table_info info = WEFT_RANK_TABLE_INFO_INIT;
	char address[WEFT_ADDRESS_MAX], *all;
	size_t length;
	FILE *out = open_memstream(&all, &length);

	assert_int_equal(weft_rank_table_describe(table, &info), 0);
	for (int rank = 0; rank < info.ranks; rank++) {
		int rc = weft_rank_table_address(table, rank, address, sizeof(address));

		assert_int_equal(rc, strlen(address));
		fprintf(out, "%s%s", rank ? " " : "", address);
	}
	fclose(out);
	assert_string_equal(all, expected);
	free(all);
	assert_int_equal(weft_rank_table_free(table), 0);
}

void assert_addresses(const char *json, const char *expected)
{
	struct weft_rank_table *table;

	if (parse_quoted(json, &table) < 0)
		fail_msg("%s, in %.2000s", weft_last_error(), json);
	assert_table(table, expected);
}

void assert_refused(const char *json, int error, const char *message)
{
	struct weft_rank_table *table;
	int rc = parse_quoted(json, &table);
	char expected[VALUE_BYTES];

	snprintf(expected, sizeof(expected), "rank table: %s", message);
	assert_string_equal(rc < 0 ? weft_last_error() : "accepted", expected);
	assert_int_equal(rc, error);
	assert_null(table);
}

char *read_sample(const char *path)
{
	char *text = calloc(1, VALUE_BYTES);
	FILE *file = fopen(path, "re");

	assert_true(text && file);
	assert_in_range(fread(text, 1, VALUE_BYTES, file), 1, VALUE_BYTES - 1);
	fclose(file);
	return text;
}

char *replace_first(const char *text, const char *old, const char *new)
{
	const char *place = strstr(text, old);
	char *result;

	assert_non_null(place);
	assert_true(asprintf(&result, "%.*s%s%s", (int)(place - text), text, new,
			     place + strlen(old)) > 0);
	return result;
}

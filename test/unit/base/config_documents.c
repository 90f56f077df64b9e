/* The example file and the reference page must agree with the table of keys. */
#include "engine/base/config_text.h"
#include "test/unit/base/support.h"

#include <stdio.h>
#include <string.h>

enum {
	DOCUMENT_BYTES = 1 << 16
};

static char *read_document(const char *path)
{
	static char text[DOCUMENT_BYTES];
	FILE *file = fopen(path, "re");
	size_t length;

	assert_non_null(file);
	length = fread(text, 1, sizeof(text) - 1, file);
	assert_true(feof(file));
	fclose(file);
	text[length] = '\0';
	return text;
}

static void check_example_key(unsigned int index, const char *section, const char *help,
			      const char *line)
{
	char expected[VALUE_BYTES], found[VALUE_BYTES];
	struct config_key_text key;

	assert_true(config_describe(index, &key));
	snprintf(expected, sizeof(expected), "%s = %s: %s", key.name, key.default_value, key.help);
	snprintf(found, sizeof(found), "%s.%s:%s", section, line, help);
	assert_string_equal(found, expected);
}

/* Prose begins with "# ", and a key that is commented out with "#" alone. */
static bool is_example_key(const char *line)
{
	return line[0] == '#' && line[1] >= 'a' && line[1] <= 'z';
}

static void the_example_shows_every_key_under_its_help(void **state)
{
	char *rest = read_document(SOURCE_ROOT "/config/weft.conf"), *line, help[1024] = "";
	struct text_buffer out = { help, sizeof(help), 0 };
	struct config_key_text extra;
	const char *section = "";
	unsigned int count = 0;

	while ((line = strsep(&rest, "\n"))) {
		if (is_example_key(line)) {
			check_example_key(count++, section, help, line + 1);
		} else if (*line == '#') {
			text_add(&out, "%s", line + 1);
			continue;
		} else if (*line) {
			assert_int_equal(*line++, '[');
			section = strsep(&line, "]");
		}
		out.length = 0;
		help[0] = '\0';
	}
	assert_false(config_describe(count, &extra));
}

static void the_uncommented_example_gives_the_defaults(void **state)
{
	struct config_sources sources = { "example.conf", .strict = true, .isolated = true };
	char *text = read_document(SOURCE_ROOT "/config/weft.conf");
	struct settings settings, defaults = default_settings();

	for (char *end = strchr(text, '\n'); end; end = strchr(end + 1, '\n')) {
		if (is_example_key(end + 1))
			end[1] = ' ';
	}
	assert_contains(text, "\n poll = adaptive\n");
	write_text(sources.path, text);
	assert_int_equal(config_load(&settings, &sources), 0);
	assert_same_settings(&settings, &defaults);
}

static void the_reference_lists_every_key_with_its_default(void **state)
{
	const char *page = read_document(SOURCE_ROOT "/docs/configuration.md");
	struct config_key_text key;
	char row[256];

	for (unsigned int i = 0; config_describe(i, &key); i++) {
		snprintf(row, sizeof(row), "\n| `%s` | `%s` |", key.name, key.default_value);
		if (!strstr(page, row))
			assert_string_equal("no such row", row + 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_example_shows_every_key_under_its_help),
		cmocka_unit_test(the_uncommented_example_gives_the_defaults),
		cmocka_unit_test(the_reference_lists_every_key_with_its_default),
	};

	return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}

/* One named file, and the environment. */
#include "engine/base/config_layers.h"
#include "engine/base/config_text.h"
#include "test/unit/base/support.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PATH "test.conf"

static struct settings settings;

static int load_path(const char *path, bool strict)
{
	capture_log();
	return config_load(&settings, &(struct config_sources){ path, strict, .isolated = true });
}

static int load_text(const char *text, bool strict)
{
	write_text(PATH, text);
	return load_path(PATH, strict);
}

static void check_layouts(void)
{
	static const char *const layouts[] = {
		"[engine]\npoll = busy\ndrivers = tcp, shm\n",
		"[engine]\r\npoll = busy\r\ndrivers = tcp, shm\r\n",
		"[engine]\rpoll = busy\rdrivers = tcp, shm\r",
		"\ufeff[engine]\npoll=busy\ndrivers=tcp shm",
		"[ Engine ]\nPOLL: BUSY\nDrivers : TCP,SHM\n",
		"  [engine]\n\tpoll = busy\n      drivers = tcp, shm\n",
		"# it's\n; a\n[engine] # b\npoll = busy ; it's\ndrivers = tcp,shm # c = d\n",
		"[engine];a\npoll = busy;b\ndrivers = tcp,shm#c\n",
		"[engine]\npoll = \"busy\" # a\ndrivers = 'tcp, shm';\n",
		"[engine]\n\u00a0poll\u00a0= \u2018busy\u2019\ndrivers\u200b = tcp,shm\n",
		"# caf\xe9\nengine.poll = busy\n[tcp]\nengine.drivers = tcp,shm\n",
		"[engine]\npoll = busy\n[shm]\n\n[engine]\ndrivers = tcp,shm\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (load_text(layouts[i], true) < 0)
			assert_string_equal(failure_text(), "");
		assert_setting(&settings, "engine.poll", "busy");
		assert_setting(&settings, "engine.drivers", "tcp,shm");
		assert_string_equal(captured_log(), "");
	}
}

static void layouts_read_as_meant(void **state)
{
	check_layouts();
}

/* Debian's build of inih has these variables; in others they are fixed. */
static void flip_inih_options(void)
{
#ifdef HAVE_INIH_GLOBALS
	ini_allow_multiline = !ini_allow_multiline;
	ini_allow_bom = !ini_allow_bom;
	ini_allow_inline_comments = !ini_allow_inline_comments;
	ini_allow_no_value = !ini_allow_no_value;
#endif
}

static void the_programs_inih_options_do_not_matter(void **state)
{
	flip_inih_options();
	check_layouts();
	assert_int_equal(load_text("[engine]\npoll\n", false), -EINVAL);
	flip_inih_options();
}

static void mistakes_name_their_place(void **state)
{
	static const char *const mistakes[][2] = {
		{ "[engine]\r\n\r\npoll = bussy\r\nlog = x", PATH ":3: engine.poll: 'bussy'" },
		{ "[engine]\r\rpoll =\r", PATH ":3: engine.poll: the value is empty" },
		{ "[engine]\npoll = # busy\n", PATH ":2: engine.poll: the value is empty" },
		{ "[engine]\npoll busy\n", PATH ":2: expected 'key = value'" },
		{ "[engine]\ndrivers = shm,\n  tcp\n",
		  PATH ":3: expected 'key = value' on one line" },
		{ "[tcp]\ninterfaces = lo\n  fd00::/64\n", PATH ":3: expected 'key = value'" },
		{ "[engine]\ndrivers = shm; tcp\n", "separate entries with commas" },
		{ "[engine\n", PATH ":1: expected [section]" },
		{ "[engine] poll = busy\n", PATH ":1: expected [section]" },
		{ "[]\n", PATH ":1: '' is not a section name" },
		{ "[engine]\n= busy\n", PATH ":2: '' is not a key" },
		{ "[engine]\np\u043ell = busy\n", "non-ASCII character, byte 0xD0" },
		{ "[engine___________________________________________]", "longer than 48 bytes" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++) {
		assert_int_equal(load_text(mistakes[i][0], false), -EINVAL);
		assert_contains(failure_text(), mistakes[i][1]);
	}
}

static void unknown_names_warn_unless_strict(void **state)
{
	static const char *const unknown[][2] = {
		{ "[engine]\nthreds = 2\ntcp.links = 2",
		  PATH ":2: unknown key 'engine.threds'; did you mean engine.threads?" },
		{ "[tcp]\nlinks = 2\npoll = busy", PATH ":3: unknown key 'tcp.poll'; did you mean "
							"engine.poll?" },
		{ "[engin]\n[tcp]\nlinks = 2", PATH ":1: unknown section [engin]; did you mean "
						    "[engine]?" },
		{ "tcp.links = 2\n[later]\ntcp.links = 3", PATH ":2: unknown section [later]" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(unknown); i++) {
		assert_int_equal(load_text(unknown[i][0], true), -EINVAL);
		assert_contains(failure_text(), unknown[i][1]);
		assert_int_equal(load_text(unknown[i][0], false), 0);
		assert_contains(captured_log(), unknown[i][1]);
		assert_int_equal(settings.tcp.links, 2);
	}
}

static void a_repeated_key_warns_and_the_later_wins(void **state)
{
	assert_int_equal(load_text("[tcp]\nlinks = 2\nLINKS = 3\n", true), 0);
	assert_int_equal(settings.tcp.links, 3);
	assert_contains(captured_log(), PATH ":3: tcp.links was already set on line 2");
}

static void warnings_are_limited(void **state)
{
	char text[1024];
	struct text_buffer out = { text, sizeof(text), 0 };

	for (int i = 0; i < 100; i++)
		text_add(&out, "x=1\n");
	assert_int_equal(load_text(text, false), 0);
	assert_contains(captured_log(), "further warnings are not shown");
	assert_null(strstr(captured_log(), PATH ":21:"));
}

static void long_lines_are_never_cut(void **state)
{
	char text[VALUE_BYTES];
	struct text_buffer out = { text, sizeof(text), 0 };

	text_add(&out, "#%500s tcp.links = 2\n[engine]\n%300scpus%300s= 0", "", "", "");
	for (int cpu = 2; cpu < 2000; cpu += 2)
		text_add(&out, ",%d", cpu);
	assert_int_equal(load_text(text, true), 0);
	assert_int_equal(settings.engine.cpus.count, 1000);
	assert_int_equal(settings.engine.cpus.cpus[999], 1998);
	assert_int_equal(settings.tcp.links, 1);
}

static void other_encodings_are_named(void **state)
{
	static const char utf16[] = "\xff\xfe[\0t\0c\0p\0]\0", nul[] = "[tcp]\r\n\0links = 2\n";

	/* Skipping bytes drops the mark, and then changes the byte order. */
	for (size_t skipped = 0; skipped < 4; skipped += skipped ? 1 : 2) {
		write_bytes(PATH, utf16 + skipped, sizeof(utf16) - 1 - skipped);
		assert_int_equal(load_path(PATH, false), -EINVAL);
		assert_contains(failure_text(), "UTF-16");
	}
	write_bytes(PATH, nul, sizeof(nul) - 1);
	assert_int_equal(load_path(PATH, false), -EINVAL);
	assert_contains(failure_text(), PATH ":2: a NUL byte");
}

static void the_size_limit_is_exact(void **state)
{
	static char blank[CONFIG_FILE_MAX + 1];

	memset(blank, '\n', sizeof(blank));
	write_bytes(PATH, blank, CONFIG_FILE_MAX);
	assert_int_equal(load_path(PATH, true), 0);
	write_bytes(PATH, blank, CONFIG_FILE_MAX + 1);
	assert_int_equal(load_path(PATH, true), -EFBIG);
	assert_contains(failure_text(), "1 MiB");
	assert_int_equal(load_path("/dev/zero", true), -EFBIG);
}

static void a_named_file_must_be_readable(void **state)
{
	assert_int_equal(load_path("missing.conf", false), -ENOENT);
	assert_contains(failure_text(), "missing.conf");
	assert_int_equal(load_path(".", false), -EISDIR);
	assert_contains(failure_text(), "directory");
	assert_int_equal(load_text("", true), 0);
}

static void damaged_files_load_or_name_a_line(void **state)
{
	static const char sound[] = "[engine] # a\ncpus = '2,4-7'\nspin = 1.5ms ; b\n[tcp]\n"
				    "interfaces = eth0, fd00::/64\nadvertise = [::1]\n";
	static const char damage[] = "[]=:#;\"' \r\n.,-/9\xc2\xa0";

	for (int round = 0; round < 2000; round++) {
		char text[sizeof(sound)];
		int rc;

		memcpy(text, sound, sizeof(sound));
		for (uint32_t count = 1 + random_below(3); count > 0; count--)
			text[random_below(sizeof(text) - 1)] = damage[random_below(sizeof(damage))];
		write_bytes(PATH, text, sizeof(text) - 1);
		rc = load_path(PATH, round % 2);
		if (rc != 0) {
			assert_int_equal(rc, -EINVAL);
			assert_contains(failure_text(), PATH ":");
			assert_in_range(failure_text()[strlen(PATH ":")], '1', '9');
		}
	}
}

static void variables_override_only_their_keys(void **state)
{
	unset_variables("WEFT_");
	setenv("WEFT_ENGINE_PEER_TIMEOUT", "3s", 1);
	setenv("WEFT_TCP_LINKS", "", 1);
	setenv("WEFT_PORT", "tcp://10.0.0.1:80", 1);
	setenv("WEFT_TCP_PORT", "tcp://10.0.0.1:80", 1);
	setenv("WEFT_CONFIG", "missing.conf", 1);

	assert_int_equal(load_path(NULL, true), 0);
	assert_int_equal(load_text("tcp.links = 2", true), 0);
	assert_setting(&settings, "engine.peer_timeout", "10s");
	assert_int_equal(config_apply_environment(&settings, NULL), 0);
	assert_setting(&settings, "engine.peer_timeout", "3s");
	assert_setting(&settings, "tcp.links", "2");
	assert_string_equal(captured_log(), "");

	setenv("WEFT_ENGINE_POLL", "bussy", 1);
	assert_int_equal(config_apply_environment(&settings, NULL), -EINVAL);
	assert_contains(failure_text(), "WEFT_ENGINE_POLL: engine.poll: 'bussy'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(layouts_read_as_meant),
		cmocka_unit_test(the_programs_inih_options_do_not_matter),
		cmocka_unit_test(mistakes_name_their_place),
		cmocka_unit_test(unknown_names_warn_unless_strict),
		cmocka_unit_test(a_repeated_key_warns_and_the_later_wins),
		cmocka_unit_test(warnings_are_limited),
		cmocka_unit_test(long_lines_are_never_cut),
		cmocka_unit_test(other_encodings_are_named),
		cmocka_unit_test(the_size_limit_is_exact),
		cmocka_unit_test(a_named_file_must_be_readable),
		cmocka_unit_test(damaged_files_load_or_name_a_line),
		cmocka_unit_test(variables_override_only_their_keys),
	};

	return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}

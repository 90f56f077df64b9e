/* The standard files, in a mount namespace whose /etc is an empty tmpfs. */
#include "test/unit/base/support.h"

#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HOME "/etc/home"
#define SYSTEM_FILE "/etc/weft/weft.conf"
#define USER_FILE HOME "/.config/weft/weft.conf"

static struct settings settings;

static int load(const char *path)
{
	capture_log();
	return config_load(&settings, &(struct config_sources){ .path = path });
}

static int start_afresh(void **state)
{
	remove(SYSTEM_FILE);
	remove(USER_FILE);
	unset_variables("WEFT_");
	return setenv("HOME", HOME, 1);
}

static void no_file_is_needed(void **state)
{
	struct settings defaults = default_settings();

	setenv("WEFT_CONFIG", "", 1);
	assert_int_equal(load(NULL), 0);
	assert_same_settings(&settings, &defaults);
	setenv("HOME", "/dev/null", 1);
	assert_int_equal(load(NULL), 0);
	assert_string_equal(captured_log(), "");
	unsetenv("HOME");
	assert_int_equal(load(NULL), 0);
}

static void later_sources_win_key_by_key(void **state)
{
	write_text(SYSTEM_FILE, "[engine]\nthreads = 1\ncpus = 1\nspin = 1us\npeer_timeout = 1s");
	write_text(USER_FILE, "[engine]\ncpus = 2\nspin = 2us\npeer_timeout = 2s");
	write_text("/etc/named.conf", "[engine]\nspin = 3us\npeer_timeout = 3s");
	setenv("WEFT_CONFIG", "/etc/named.conf", 1);
	setenv("WEFT_ENGINE_PEER_TIMEOUT", "4s", 1);

	assert_int_equal(load(NULL), 0);
	assert_setting(&settings, "engine.threads", "1");
	assert_setting(&settings, "engine.cpus", "2");
	assert_setting(&settings, "engine.spin", "3us");
	assert_setting(&settings, "engine.peer_timeout", "4s");
	assert_string_equal(captured_log(), "");

	settings = default_settings();
	assert_setting(&settings, "engine.threads", "auto");
	assert_setting(&settings, "engine.cpus", "auto");
}

static void a_path_replaces_the_variable(void **state)
{
	setenv("WEFT_CONFIG", "/etc/missing.conf", 1);
	assert_int_equal(load(NULL), -ENOENT);
	assert_contains(failure_text(), "/etc/missing.conf");
	assert_contains(failure_text(), "WEFT_CONFIG");
	assert_int_equal(load("/dev/null"), 0);
}

static void an_unreadable_standard_file_is_an_error(void **state)
{
	write_text(USER_FILE, "");
	assert_int_equal(chmod(USER_FILE, 0), 0);
	assert_int_equal(load(NULL), -EACCES);
	assert_contains(failure_text(), USER_FILE "': Permission denied");

	assert_int_equal(mkdir(SYSTEM_FILE, 0700), 0);
	assert_int_equal(load(NULL), -EISDIR);
	assert_contains(failure_text(), SYSTEM_FILE);
}

static void a_closed_home_folder_only_warns(void **state)
{
	assert_int_equal(mkdir("/etc/closed", 0), 0);
	setenv("HOME", "/etc/closed", 1);
	assert_int_equal(load(NULL), 0);
	assert_contains(captured_log(), "/etc/closed/.config/weft/weft.conf: Permission denied");
}

/* Root would otherwise read files whatever their mode. */
static bool drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return syscall(SYS_capset, &header, none) == 0;
}

static bool make_private_etc(void)
{
	static const char *const folders[] = { "/etc/weft", HOME, (HOME "/.config"),
					       (HOME "/.config/weft") };

	if (!enter_namespaces(CLONE_NEWNS) ||
	    mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("none", "/etc", "tmpfs", 0, NULL) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		if (mkdir(folders[i], 0700) < 0)
			return false;
	}
	return drop_capabilities();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(no_file_is_needed, start_afresh),
		cmocka_unit_test_setup(later_sources_win_key_by_key, start_afresh),
		cmocka_unit_test_setup(a_path_replaces_the_variable, start_afresh),
		cmocka_unit_test_setup(an_unreadable_standard_file_is_an_error, start_afresh),
		cmocka_unit_test_setup(a_closed_home_folder_only_warns, start_afresh),
	};

	/* cmocka 1.1.5 reports a skipped case as "not ok", so the whole program is skipped. */
	if (!make_private_etc()) {
		puts("1..0 # SKIP user and mount namespaces are not available");
		return 0;
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}

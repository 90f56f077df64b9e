#include "test/unit/base/support.h"

#include "engine/base/config_text.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

static char log_bytes[1 << 15];
static struct text_buffer log_text;
static char scratch_folder[PATH_MAX];

void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		assert_string_equal(text, part);
}

void assert_setting(const struct settings *settings, const char *key, const char *expected)
{
	char value[VALUE_BYTES];
	int length = config_get(settings, key, value, sizeof(value));

	assert_true(length >= 0);
	assert_string_equal(value, expected);
	assert_int_equal(length, strlen(expected));
}

void assert_same_settings(const struct settings *a, const struct settings *b)
{
	assert_memory_equal(a, b, sizeof(*a));
}

struct settings default_settings(void)
{
	struct settings settings;

	assert_int_equal(config_load(&settings, &(struct config_sources){ .isolated = true }), 0);
	return settings;
}

static void keep_line(enum log_level level, const char *line, void *arg)
{
	text_add(&log_text, "%s\n", line);
}

void capture_log(void)
{
	log_bytes[0] = '\0';
	log_text = (struct text_buffer){ log_bytes, sizeof(log_bytes), 0 };
	log_set_sink(keep_line, NULL);
}

const char *captured_log(void)
{
	return log_bytes;
}

int enter_scratch_folder(void **state)
{
	const char *parent = getenv("TMPDIR");

	snprintf(scratch_folder, sizeof(scratch_folder), "%s/weft-test-XXXXXX",
		 parent ? parent : "/tmp");
	return mkdtemp(scratch_folder) ? chdir(scratch_folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

int leave_scratch_folder(void **state)
{
	return nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void unset_variables(const char *prefix)
{
	for (size_t i = 0; environ[i];) {
		char *name = strndup(environ[i], strcspn(environ[i], "="));

		assert_non_null(name);
		if (strncmp(name, prefix, strlen(prefix)) == 0)
			unsetenv(name);
		else
			i++;
		free(name);
	}
}

static bool try_write(const char *path, const void *bytes, size_t length)
{
	FILE *file = fopen(path, "we");
	bool written = file && fwrite(bytes, 1, length, file) == length;

	return file && fclose(file) == 0 && written;
}

void write_bytes(const char *path, const void *bytes, size_t length)
{
	/* Some file systems flush to disk when a file is truncated and rewritten. */
	unlink(path);
	assert_true(try_write(path, bytes, length));
}

void write_text(const char *path, const char *text)
{
	write_bytes(path, text, strlen(text));
}

bool enter_namespaces(int flags)
{
	char users[32], groups[32];

	snprintf(users, sizeof(users), "0 %u 1", geteuid());
	snprintf(groups, sizeof(groups), "0 %u 1", getegid());
	/* qemu-user has a second thread, which rules out a user namespace; it is started in one. */
	if (unshare(CLONE_NEWUSER | flags) < 0)
		return errno == EINVAL && unshare(flags | CLONE_NEWNS) == 0 &&
		       mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
	return try_write("/proc/self/setgroups", "deny", strlen("deny")) &&
	       try_write("/proc/self/uid_map", users, strlen(users)) &&
	       try_write("/proc/self/gid_map", groups, strlen(groups));
}

uint32_t random_below(uint32_t limit)
{
	static unsigned short seed[3] = { 1, 2, 3 };

	return (uint32_t)nrand48(seed) % limit;
}

/* Settings as a program reaches them. The unit tests cover the file's syntax in depth. */
#include "test/harness/harness.h"

#include <sys/mman.h>

/* Returns a path that reads as `contents` while this process lives. */
static const char *file_with(const char *contents)
{
	int fd = memfd_create("weft.conf", MFD_CLOEXEC);

	CHECK_EQ(write(fd, contents, strlen(contents)), strlen(contents));
	return text("/proc/self/fd/%d", fd);
}

static bool has_value(struct weft_config *config, const char *key, const char *expected)
{
	char value[256];

	CHECK_RANGE(weft_config_get(config, key, value, sizeof(value)), 0, sizeof(value) - 1);
	return strcmp(value, expected) == 0 || complain("%s is \"%s\"", key, value);
}

static bool has_origin(struct weft_config *config, const char *key, const char *expected)
{
	char origin[WEFT_ORIGIN_MAX];

	CHECK_EQ(weft_config_get_origin(config, key, origin, strlen(expected)), -ERANGE);
	CHECK_EQ(weft_config_get_origin(config, key, origin, sizeof(origin)), strlen(expected));
	return strcmp(origin, expected) == 0 || complain("%s is from \"%s\"", key, origin);
}

CASE(the_environment_beats_the_file_and_the_program_beats_both, .ranks = 1, .polls = ADAPTIVE)
{
	const char *path = file_with("\xef\xbb\xbf[Engine]\r\nThreads = \"2\" ; two\r\n"
				     "[tcp]\r\nlinks = 3\r\n");
	struct weft_config *config;

	CHECK_OK(setenv("WEFT_TCP_LINKS", "4", true));
	CHECK_OK(weft_config_load(path, WEFT_CONFIG_ISOLATED, &config));
	CHECK(has_value(config, "tcp.links", "3"));
	CHECK_OK(weft_config_free(config));

	CHECK_OK(weft_config_load(path, 0, &config));
	CHECK(has_value(config, "engine.threads", "2"));
	CHECK(has_value(config, "tcp.links", "4"));
	CHECK_EQ(weft_config_set(config, "tcp.links", "9"), -EINVAL);
	CHECK(has_origin(config, "tcp.links", "$WEFT_TCP_LINKS"));
	CHECK(has_origin(config, "engine.threads", text("%s:2", path)));
	CHECK(has_origin(config, "verbs.pkey", "default"));
	CHECK_OK(weft_config_set(config, "tcp.links", "5"));
	CHECK_EQ(weft_config_set(config, "tcp.links", "9"), -EINVAL);
	CHECK(has_origin(config, "tcp.links", "program"));
	CHECK(has_value(config, "tcp.links", "5"));
	CHECK_OK(weft_config_free(config));
}

static int warnings;

static void count_warning(enum weft_log_level level, const char *line, void *arg)
{
	warnings += level == WEFT_LOG_WARN;
}

CASE(a_config_mistake_names_its_file_line_and_key, .ranks = 1, .polls = ADAPTIVE)
{
	const char *bad_value = file_with("[engine]\n\npoll = sometimes\n");
	const char *bad_key = file_with("[engine]\npeer_timout = 3s\n");
	struct weft_config *config;
	struct weft_engine *engine;

	CHECK_OK(setenv("WEFT_CONFIG", bad_value, true));
	CHECK_EQ(weft_engine_open(NULL, &engine), -EINVAL);
	CHECK_CONTAINS(weft_last_error(), text("%s:3", bad_value));
	CHECK_CONTAINS(weft_last_error(), "poll");

	CHECK_EQ(weft_config_load(bad_key, WEFT_CONFIG_ISOLATED | WEFT_CONFIG_STRICT, &config),
		 -EINVAL);
	CHECK_CONTAINS(weft_last_error(), text("%s:2", bad_key));
	CHECK_CONTAINS(weft_last_error(), "peer_timeout");
	weft_set_log_handler(count_warning, NULL);
	CHECK_OK(weft_config_load(bad_key, WEFT_CONFIG_ISOLATED, &config));
	CHECK_EQ(warnings, 1);
	CHECK_OK(weft_config_free(config));
	CHECK_EQ(weft_config_load("/nonexistent/weft.conf", WEFT_CONFIG_ISOLATED, &config),
		 -ENOENT);
}

CASE(every_key_is_described_and_accepts_its_default, .ranks = 1, .polls = ADAPTIVE)
{
	struct weft_config_key key = WEFT_CONFIG_KEY_INIT;
	struct weft_config *config;
	unsigned int index = 0;
	int rc;

	CHECK_OK(weft_config_load(NULL, WEFT_CONFIG_ISOLATED, &config));
	for (; (rc = weft_config_describe(index, &key)) == 0; index++) {
		CHECK(*key.help != '\0');
		CHECK(has_value(config, key.name, key.default_value));
		CHECK_OK(weft_config_set(config, key.name, key.default_value));
	}
	CHECK_EQ(rc, -ENOENT);
	CHECK(index > 0);
	CHECK_OK(weft_config_free(config));
}

CASE(config_calls_check_their_arguments, .ranks = 1, .polls = ADAPTIVE)
{
	struct weft_config *config = make_config(NULL), *refused;
	char value[2];

	CHECK_EQ(weft_config_load(NULL, WEFT_CONFIG_ISOLATED, NULL), -EINVAL);
	CHECK_EQ(weft_config_load(NULL, 1U << 30, &refused), -EINVAL);
	CHECK_EQ(weft_config_set(config, NULL, "1"), -EINVAL);
	CHECK_EQ(weft_config_set(config, "tcp.links", NULL), -EINVAL);
	CHECK_EQ(weft_config_set(config, "links", "1"), -ENOENT);
	CHECK_EQ(weft_config_get(config, NULL, value, sizeof(value)), -EINVAL);
	CHECK_EQ(weft_config_get(config, "tcp.links", NULL, sizeof(value)), -EINVAL);
	CHECK_EQ(weft_config_get(config, "tcp.link", value, sizeof(value)), -ENOENT);
	CHECK_EQ(weft_config_get(config, "engine.poll", value, sizeof(value)), -ERANGE);
	CHECK_EQ(weft_config_describe(0, NULL), -EINVAL);
	CHECK_OK(weft_config_free(config));
}

CASE(times_can_be_read_as_numbers, .ranks = 1, .polls = ADAPTIVE)
{
	struct weft_config *config = make_config("engine.peer_timeout=1.5m engine.spin=7us");
	uint64_t nanoseconds;

	CHECK_OK(weft_config_get_time(config, "engine.peer_timeout", &nanoseconds));
	CHECK_EQ(nanoseconds, 90000000000);
	CHECK_OK(weft_config_get_time(config, "engine.spin", &nanoseconds));
	CHECK_EQ(nanoseconds, 7000);
	CHECK_INVALID(weft_config_get_time(config, "tcp.links", &nanoseconds));
	CHECK_INVALID(weft_config_get_time(config, "engine.spin", NULL));
	CHECK_EQ(weft_config_get_time(config, "engine.spun", &nanoseconds), -ENOENT);
	CHECK_OK(weft_config_free(config));
}

CASE(the_version_is_the_projects, .ranks = 1, .polls = ADAPTIVE)
{
	CHECK_EQ(strcmp(weft_version(), PROJECT_VERSION), 0);
}

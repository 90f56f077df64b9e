#include "test/fuzz/target.h"

#include "engine/base/fd.h"
#include "engine/base/log.h"
#include "test/fuzz/world.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	DESCRIPTORS_WATCHED = 64
};

static const struct target *const targets[] = {
	&config_values_target, &dpdk_packets_target, &frames_target,	  &handshake_target,
	&nccl_handles_target,  &pmi_replies_target,  &rank_tables_target, &shm_rings_target,
};

const struct target *target_at(unsigned int index)
{
	return index < ARRAY_SIZE(targets) ? targets[index] : NULL;
}

const struct target *target_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		if (!strcmp(targets[i]->name, name))
			return targets[i];
	}
	return NULL;
}

static int count_descriptors(void)
{
	struct pollfd all[DESCRIPTORS_WATCHED];
	int count = 0;

	for (int fd = 0; fd < DESCRIPTORS_WATCHED; fd++)
		all[fd] = (struct pollfd){ .fd = fd };
	while (poll(all, DESCRIPTORS_WATCHED, 0) < 0)
		;
	for (int fd = 0; fd < DESCRIPTORS_WATCHED; fd++)
		count += !(all[fd].revents & POLLNVAL);
	return count;
}

static void require_printable(const char *text)
{
	if (getenv("FUZZ_LOG"))
		fprintf(stderr, "%s\n", text);
	REQUIRE(*text);
	for (; *text; text++)
		REQUIRE((unsigned char)*text >= ' ' && *text != 0x7f);
}

static void take_log_line(enum log_level level, const char *line, void *arg)
{
	require_printable(line);
}

bool target_run(const struct target *target, const void *bytes, size_t length)
{
	int descriptors = count_descriptors();
	bool is_good;

	world_reset();
	log_set_level(LOG_DEBUG);
	log_set_sink(take_log_line, NULL);
	failure_set("%s", "");
	is_good = target->run((struct input){ bytes, length });
	REQUIRE(count_descriptors() == descriptors);
	return is_good;
}

void sow_text(struct nursery *nursery, const char *text)
{
	nursery->take(nursery, CROP_SEED, text, strlen(text));
}

void sow_draft(struct nursery *nursery, struct draft *draft)
{
	nursery->take(nursery, CROP_SEED, draft->bytes, draft->length);
	draft->length = 0;
}

static void sow_file(struct nursery *nursery, const char *path, const char *prefix)
{
	struct draft draft = { 0 };
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length;

	draft_text(&draft, prefix);
	length = fd_read_up_to(fd, (char *)draft.bytes + draft.length, INPUT_MAX - draft.length);
	REQUIRE(length >= 0 && draft.length + (size_t)length < INPUT_MAX);
	draft.length += (size_t)length;
	close(fd);
	sow_draft(nursery, &draft);
}

void sow_files(struct nursery *nursery, const char *pattern, const char *prefix)
{
	char path[PATH_MAX];
	glob_t found;

	snprintf(path, sizeof(path), "%s/%s", SOURCE_ROOT, pattern);
	REQUIRE(glob(path, 0, NULL, &found) == 0);
	for (size_t i = 0; i < found.gl_pathc; i++)
		sow_file(nursery, found.gl_pathv[i], prefix);
	globfree(&found);
}

void sow_words(struct nursery *nursery, const char *words)
{
	while (*words) {
		size_t length = strcspn(words, "|");

		nursery->take(nursery, CROP_WORD, words, length);
		words += length + (words[length] != '\0');
	}
}

void give_up(const char *source, const char *file, int line)
{
	fprintf(stderr, "%s:%d: %s is false; weft's last failure: %s\n", file, line, source,
		failure_text());
	abort();
}

void require_explanation(void)
{
	require_printable(failure_text());
	failure_set("%s", "");
}

/*
 * The quick form, for any compiler: `replay TARGET` runs the target's seeds, its past findings and
 * fixed mutations of the seeds, and reports in TAP. `replay TARGET FILE...` runs those files.
 */
#include "engine/base/fd.h"
#include "test/fuzz/stock.h"
#include "test/fuzz/world.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	/* A busy kernel may hold a packet back while the clock of world.h runs on. */
	SEED_TRIES = 3,
};

static const struct target *target;
static struct stock stock;
/* Holds the input that is running, since a crash leaves no chance to save it. */
static int witness = -1;

static bool run(struct input input)
{
	void *copy = exact_copy(input);
	bool is_good;

	if (witness >= 0)
		REQUIRE(pwrite(witness, copy, input.length, 0) == (ssize_t)input.length &&
			ftruncate(witness, (off_t)input.length) == 0);
	is_good = target_run(target, copy, input.length);
	free(copy);
	return is_good;
}

static bool run_file(const char *path)
{
	static char bytes[INPUT_MAX];
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : fd_read_up_to(fd, bytes, sizeof(bytes));

	if (length < 0) {
		perror(path);
		exit(2);
	}
	close(fd);
	return run((struct input){ (const uint8_t *)bytes, (size_t)length });
}

static bool run_seeds(void)
{
	bool all_are_good = true;

	for (size_t i = 0; i < stock.seeds.count; i++) {
		int tries = 0;

		while (tries < SEED_TRIES && !run(stock.seeds.items[i]))
			tries++;
		if (tries == SEED_TRIES) {
			printf("# seed %zu is refused; FUZZ_LOG=1 shows why\n", i);
			all_are_good = false;
		}
	}
	printf("%sok 1 - %zu seeds are accepted\n", all_are_good ? "" : "not ", stock.seeds.count);
	return all_are_good;
}

/* If all were accepted or none, the target would not be telling them apart. */
static bool run_mutations(void)
{
	unsigned int good = 0;
	bool is_mixed;

	for (unsigned int round = 0; round < target->quick_rounds; round++) {
		static struct draft draft;
		struct input seed = stock_start(&stock, round);

		draft.length = 0;
		draft_bytes(&draft, seed.bytes, seed.length);
		/* The first pass leaves each as it is. */
		if (round >= stock.seeds.count + stock.mishaps.count)
			stock_mutate(&stock, &draft, round);
		good += run((struct input){ draft.bytes, draft.length });
	}
	is_mixed = good && good < target->quick_rounds;
	printf("%sok 2 - %u mutations, of which %u are accepted\n", is_mixed ? "" : "not ",
	       target->quick_rounds, good);
	return is_mixed;
}

static int run_quick_form(void)
{
	char path[PATH_MAX];
	glob_t findings = { 0 };
	bool has_passed;

	snprintf(path, sizeof(path), "%s/test/fuzz/findings/%s/*", SOURCE_ROOT, target->name);
	glob(path, 0, NULL, &findings);
	stock_fill(&stock, target);
	snprintf(path, sizeof(path), "%s.input", target->name);
	witness = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	REQUIRE(witness >= 0);
	printf("1..%zu\n# After a crash, the input is in %s\n", 2 + findings.gl_pathc, path);

	has_passed = run_seeds();
	has_passed &= run_mutations();
	for (size_t i = 0; i < findings.gl_pathc; i++) {
		run_file(findings.gl_pathv[i]);
		printf("ok %zu - %s\n", 3 + i, basename(findings.gl_pathv[i]));
	}
	globfree(&findings);
	unlink(path);
	return !has_passed;
}

int main(int argc, char **argv)
{
	target = argc > 1 ? target_find(argv[1]) : NULL;
	if (!target) {
		fprintf(stderr, "Usage: replay TARGET [FILE]...\n");
		return 2;
	}
	setlinebuf(stdout);
	if (target->has_moves && !world_isolate()) {
		puts("1..0 # SKIP the kernel denies a network namespace");
		return 0;
	}
	if (argc == 2)
		return run_quick_form();
	for (int i = 2; i < argc; i++)
		printf("%s: %s\n", argv[i], run_file(argv[i]) ? "accepted" : "refused");
	return 0;
}

/*
 * The long form. libFuzzer leaves these arguments alone, for their two dashes:
 *   --list           prints the targets' names
 *   --target=NAME    chooses one
 *   --sow=FOLDER     writes its seeds there and its dictionary to standard output, and exits
 */
#include "test/fuzz/target.h"
#include "test/fuzz/world.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static const struct target *chosen;
static const char *seed_folder;

static void write_seed(struct nursery *nursery, const void *bytes, size_t length)
{
	static unsigned int count;
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/seed-%u", seed_folder, count++);
	file = fopen(path, "we");
	REQUIRE(file && fwrite(bytes, 1, length, file) == length && fclose(file) == 0);
}

static void print_word(struct nursery *nursery, const void *bytes, size_t length)
{
	putchar('"');
	for (size_t i = 0; i < length; i++)
		printf("\\x%02x", ((const uint8_t *)bytes)[i]);
	puts("\"");
}

/* Returns what follows `name` in the argument that starts with it, or NULL. */
static const char *option(char **arguments, const char *name)
{
	for (; *arguments; arguments++) {
		if (!strncmp(*arguments, name, strlen(name)))
			return *arguments + strlen(name);
	}
	return NULL;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = option(*argv, "--target=");

	if (option(*argv, "--list")) {
		for (unsigned int i = 0; target_at(i); i++)
			puts(target_at(i)->name);
		exit(0);
	}
	chosen = name ? target_find(name) : NULL;
	if (!chosen) {
		fprintf(stderr, "give --target=NAME; --list has the names\n");
		exit(2);
	}
	seed_folder = option(*argv, "--sow=");
	if (seed_folder) {
		chosen->sow(&(struct nursery){ write_seed, print_word });
		exit(0);
	}
	if (chosen->uses_network && !world_isolate()) {
		perror("making a network namespace");
		exit(1);
	}
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	target_run(chosen, bytes, length);
	return 0;
}

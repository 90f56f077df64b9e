/*
 * The long form. libFuzzer leaves these arguments alone, for their two dashes:
 *   --list           prints the targets' names
 *   --target=NAME    chooses one
 *   --sow=FOLDER     writes its seeds there and its dictionary to standard output, and exits
 */
#include "test/fuzz/stock.h"
#include "test/fuzz/world.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t most, unsigned int choice);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t length, size_t most);

static const struct target *chosen;
static struct stock stock;

static void write_seeds(const char *folder)
{
	for (size_t i = 0; i < stock.seeds.count + stock.mishaps.count; i++) {
		struct input seed = stock_start(&stock, i);
		char path[PATH_MAX];
		FILE *file;

		snprintf(path, sizeof(path), "%s/seed-%zu", folder, i);
		file = fopen(path, "we");
		REQUIRE(file && fwrite(seed.bytes, 1, seed.length, file) == seed.length);
		REQUIRE(fclose(file) == 0);
	}
}

static void print_words(void)
{
	for (size_t i = 0; i < stock.words.count; i++) {
		putchar('"');
		for (struct input word = stock.words.items[i]; word.length;)
			printf("\\x%02x", take_byte(&word));
		puts("\"");
	}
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
	const char *name = option(*argv, "--target="), *seed_folder = option(*argv, "--sow=");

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
	stock_fill(&stock, chosen);
	if (seed_folder) {
		write_seeds(seed_folder);
		print_words();
		exit(0);
	}
	if (chosen->has_moves && !world_isolate()) {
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

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t most, unsigned int choice)
{
	static struct draft draft;

	if (choice % 2 || !stock.has_moves || length > INPUT_MAX)
		return LLVMFuzzerMutate(bytes, length, most);
	draft.length = 0;
	draft_bytes(&draft, bytes, length);
	stock_mutate(&stock, &draft, choice);
	length = min_u64(draft.length, most);
	memcpy(bytes, draft.bytes, length);
	return length;
}

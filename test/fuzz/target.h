/* A fuzz target: a function of bytes, which aborts when weft breaks a promise. */
#ifndef TEST_FUZZ_TARGET_H
#define TEST_FUZZ_TARGET_H

#include "test/fuzz/input.h"

#include <stdbool.h>

/* What a target makes for the fuzzer to start from. */
enum crop {
	CROP_SEED,
	CROP_MISHAP, /* like a seed, but it need not be accepted */
	CROP_WORD,   /* for the dictionary */
};

struct nursery {
	void (*take)(struct nursery *nursery, enum crop crop, const void *bytes, size_t length);
};

struct target {
	const char *name;
	void (*sow)(struct nursery *nursery);
	/*
	 * Returns whether weft took the input for good. Every seed must be, or a change of format
	 * would leave the target knocking at the first check.
	 */
	bool (*run)(struct input input);
	unsigned int quick_rounds;
	bool has_moves; /* see move.h; it then runs only after world_isolate() */
};

extern const struct target config_values_target, dpdk_packets_target, frames_target,
	handshake_target, nccl_handles_target, pmi_replies_target, rank_tables_target,
	shm_rings_target;

/* Both return NULL if there is no such target. */
const struct target *target_at(unsigned int index);
const struct target *target_find(const char *name);

/* Runs it in a fresh world, and checks that it leaves no descriptor open. */
bool target_run(const struct target *target, const void *bytes, size_t length);

void sow_text(struct nursery *nursery, const char *text);
/* Sows it, and empties it for the next. */
void sow_draft(struct nursery *nursery, struct draft *draft);
/* Sows each of the source tree's files that match. */
void sow_files(struct nursery *nursery, const char *pattern, const char *prefix);
/* `words` has a bar between each two. */
void sow_words(struct nursery *nursery, const char *words);

#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)

_Noreturn void give_up(const char *source, const char *file, int line);

static inline void require(bool holds, const char *source, const char *file, int line)
{
	if (!holds)
		give_up(source, file, line);
}

/* Promise 7: the failure that was just returned has a text, which is safe to print. */
void require_explanation(void);

#endif

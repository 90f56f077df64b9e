/* All that a target sows, and a mutator that draws on it. */
#ifndef TEST_FUZZ_STOCK_H
#define TEST_FUZZ_STOCK_H

#include "test/fuzz/target.h"

enum {
	SHELF_MAX = 512
};

struct shelf {
	size_t count;
	struct input items[SHELF_MAX];
};

struct stock {
	struct nursery nursery;
	struct shelf seeds, mishaps, words;
	bool has_moves;
};

void stock_fill(struct stock *stock, const struct target *target);
/* The seeds and then the mishaps, round and round. */
struct input stock_start(const struct stock *stock, size_t index);
/* Makes a few edits, which `choice` determines. Unlike libFuzzer, it knows where moves begin. */
void stock_mutate(const struct stock *stock, struct draft *draft, uint64_t choice);

#endif

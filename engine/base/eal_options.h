/*
 * The arguments of DPDK's EAL, as dpdk.eal gives them. EAL answers a bad one by printing its usage
 * on standard output, or by exiting, and can be started only once. So nothing reaches it unchecked.
 */
#ifndef ENGINE_BASE_EAL_OPTIONS_H
#define ENGINE_BASE_EAL_OPTIONS_H

#include "engine/base/settings.h"

enum {
	EAL_OPTIONS_MAX = 64
};

struct eal_option {
	const char *name;  /* with its dashes; --allow and --block are given as -a and -b */
	const char *value; /* or NULL */
	bool places_threads;
};

struct eal_options {
	unsigned int count;
	struct eal_option list[EAL_OPTIONS_MAX];
	char words[EAL_TEXT_BYTES];
};

/* Returns 0, or -EINVAL after explaining with fail(). */
int eal_options_parse(struct eal_options *options, const char *text);

bool eal_options_have(const struct eal_options *options, const char *name);

#endif

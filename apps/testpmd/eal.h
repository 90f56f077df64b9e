/* DPDK's options on the command line. They are gathered for dpdk.eal, which the library checks. */
#ifndef TESTPMD_EAL_H
#define TESTPMD_EAL_H

#include <stdbool.h>

enum {
	EAL_TEXT_MAX = 2048
};

bool eal_is_option(const char *word);

/* Appends the option at `*words`, and steps over it and its value. Explains a failure. */
bool eal_take_option(char text[EAL_TEXT_MAX], char ***words);

#endif

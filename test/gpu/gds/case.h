/* A case is a function that every rank of an MPI job runs. runner.c supplies main(). */
#ifndef TEST_GPU_GDS_CASE_H
#define TEST_GPU_GDS_CASE_H

#include "test/gpu/gds/device.h"
#include "test/gpu/gds/world.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* In words. A large message's send cannot finish before its receive is posted. */
enum {
	SMALL = 1024,
	LARGE = 1 << 19,
};

void add_case(const char *name, void (*run)(void));

#define CASE(name)                                                \
	static void name(void);                                   \
	__attribute__((constructor)) static void add_##name(void) \
	{                                                         \
		add_case(#name, name);                            \
	}                                                         \
	static void name(void)

/* The arguments that describe a whole buffer. */
#define ALL_OF(buffer, peer) (buffer).words, (buffer).size, peer, (buffer).reg

/* A new one for each case. */
extern CUstream stream;

/* The pattern of a rank's message `number`. */
static inline uint32_t seed_of(int sender, int number)
{
	return (uint32_t)(1 + sender + size * number);
}

void synchronize(void);

/* Waits for the stream and for all ranks, finalizes, and expects that first error. */
void leave(int error);

#endif

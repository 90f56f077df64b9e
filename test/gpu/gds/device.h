/* CUDA's driver, loaded at run time so that a program can say that there is none; and buffers. */
#ifndef TEST_GPU_GDS_DEVICE_H
#define TEST_GPU_GDS_DEVICE_H

#include "test/gpu/gds/expect.h"

#include <cuda.h>
#include <stdbool.h>

/* cuda.h renames many of these, so the members and their symbols get its versions. */
#define DRIVER_FUNCTIONS(X)          \
	X(cuCtxSetCurrent)           \
	X(cuDeviceGet)               \
	X(cuDeviceGetAttribute)      \
	X(cuDeviceGetCount)          \
	X(cuDevicePrimaryCtxRetain)  \
	X(cuGraphDestroy)            \
	X(cuInit)                    \
	X(cuMemAlloc)                \
	X(cuMemAllocManaged)         \
	X(cuMemFree)                 \
	X(cuMemFreeHost)             \
	X(cuMemHostAlloc)            \
	X(cuMemHostGetDevicePointer) \
	X(cuMemcpy)                  \
	X(cuMemcpyAsync)             \
	X(cuStreamBeginCapture)      \
	X(cuStreamCreate)            \
	X(cuStreamDestroy)           \
	X(cuStreamEndCapture)        \
	X(cuStreamQuery)             \
	X(cuStreamSynchronize)       \
	X(cuStreamWaitValue32)

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define DRIVER_MEMBER(name) __typeof__(name) *name;
extern struct driver {
	DRIVER_FUNCTIONS(DRIVER_MEMBER)
} cuda;

extern int device_count;

/* Ranks take the devices in turn. Returns NULL, or why there is none for this one. */
const char *device_open(int rank, int size);

/* For further threads. */
void device_enter(void);

void *driver_function(const char *name);

CUstream stream_create(void);

/* Whether the stream still has work after a pause in which it could have finished. */
bool stays_held(CUstream stream);

/* The one gate holds the stream's later work until it is opened. */
void gate_close(CUstream stream);
void gate_open(void);

enum place {
	ON_DEVICE,
	MANAGED,
	ON_HOST,
	PINNED,
};

/* No pattern has this seed but that of a buffer that nothing has written. */
#define UNTOUCHED 0

struct buffer {
	uint32_t *words;
	int size; /* in bytes */
	uint32_t count;
	enum place place;
	ib_reg_t *reg;
};

/* These may wait for every stream, so call none while one is held. */

/* Registered, and filled with a pattern. */
struct buffer buffer_create(enum place place, uint32_t count, uint32_t seed);

/* Frees every buffer's memory, once gds_comms_finalize() has dropped the registrations. */
void buffers_free(void);

/* Between any two places. */
void copy_words(uint32_t *to, const uint32_t *from, size_t count);

/* Whether words `first` up to `end` are those of the pattern. */
bool part_holds(struct buffer buffer, uint32_t first, uint32_t end, uint32_t seed);
bool holds(struct buffer buffer, uint32_t seed);

/* These two queue a kernel. */
void launch_fill(struct buffer buffer, uint32_t seed, CUstream stream);
void launch_copy(struct buffer to, const void *from, CUstream stream);

#endif

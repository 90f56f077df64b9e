/* Guarded buffers in any kind of memory, and requests on them. Waits give up in PATIENCE_MS. */
#ifndef TEST_CUDA_SUPPORT_BUFFERS_H
#define TEST_CUDA_SUPPORT_BUFFERS_H

#include "test/cuda/kernels.h"
#include "test/harness/harness.h"

#define READ_WRITE (WEFT_RIGHT_READ | WEFT_RIGHT_WRITE)

/* Several times what a staged transfer may have under way at once. */
#define HUGE (12 * MIB + 5)

/* The ranks of a case in which messages go one way. */
enum {
	SENDER = 0,
	RECEIVER = 1,
};

enum place {
	HOST,
	DEVICE,
	MANAGED,
	MAPPED, /* the host's, pinned so that kernels reach it too */
};

struct buffer {
	enum place place;
	uint8_t *bytes;
	CUdeviceptr for_kernels;
	size_t size;
	struct weft_region *region; /* set by enrol() */
};

/* Makes a device's primary context current, or skips the case. start_gpu() takes the first. */
void use_gpu(int ordinal);
void start_gpu(void);

/* A blank buffer, at an address that is aligned only if `size` is a multiple of 16. */
struct buffer buffer_in(enum place place, size_t size);
struct buffer pattern_in(enum place place, size_t size, uint64_t seed);

/* Deregisters its region, if any, and fails the case if a guard byte has changed. */
void discard(struct buffer buffer);

struct buffer part_of(struct buffer whole, size_t offset, size_t size);
struct buffer rest_of(struct buffer whole, size_t offset);

/* These wait for no stream but the blocking ones. */
void fill(struct buffer buffer, uint64_t seed);
void wipe(struct buffer buffer);
void read_back(struct buffer buffer, uint8_t *to);
bool holds(struct buffer buffer, uint64_t seed);
bool is_untouched(struct buffer buffer);

/* Holds if it starts with `length` bytes of the pattern, and the rest is blank. */
bool holds_only(struct buffer buffer, size_t length, uint64_t seed);

int try_enrol(struct weft_engine *engine, struct buffer *buffer, unsigned int rights,
	      uint32_t flags);

/* Registers it for reading and writing, and returns the key. */
struct weft_key enrol(struct weft_engine *engine, struct buffer *buffer, uint32_t flags);

/* They name its region, or else its kind of memory, and last until this thread's next call. */
struct weft_op_options *options_for(struct buffer buffer);

struct weft_request *start_send(const struct route *route, struct buffer buffer, uint64_t tag);
struct weft_request *start_receive(const struct route *route, struct buffer buffer, uint64_t tag);
struct weft_request *start_access(const struct route *route, enum operation operation,
				  struct buffer buffer, const struct weft_key *key,
				  uint64_t offset);

/* Waits, and holds if the receive took a whole message of that length and tag. */
bool took(struct weft_request *receive, size_t length, uint64_t tag);

/* Called by both ranks. Holds if a message goes from SENDER's GPU into RECEIVER's. */
bool gpus_still_talk(const struct route *route);

/* Whether the error is one with which a request reports a dead peer. */
bool tells_of_death(int error);

#endif

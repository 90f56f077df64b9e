/* A communicator with a stream, and memory for it, in each way that they can be combined. */
#ifndef TEST_CUDA_SUPPORT_SCENE_H
#define TEST_CUDA_SUPPORT_SCENE_H

#include "test/cuda/support/buffers.h"

#define COPY_KERNEL "cuda.copy_kernel=yes"

enum {
	SLOTS = 4,
	SLOT_SIZE = LARGE + 9,
};

struct setting {
	const char *name;
	bool is_cuda;
	enum place place;
	bool has_copy_kernel;
};

enum settings {
	HOST_STREAM = 1 << 0,	/* "host": with host memory */
	STAGED_STREAM = 1 << 1, /* "staged": a host stream with device memory */
	DEVICE_STREAM = 1 << 2, /* "device": a CUDA stream with device memory */
	MAPPED_STREAM = 1 << 3, /* "mapped": a CUDA stream with host memory */
	KERNEL_STREAM = 1 << 4, /* "kernel": as "device", with cuda.copy_kernel */
	MIRRORED_STREAMS = DEVICE_STREAM | KERNEL_STREAM,
	CUDA_STREAMS = MIRRORED_STREAMS | MAPPED_STREAM,
	ALL_STREAMS = HOST_STREAM | STAGED_STREAM | CUDA_STREAMS,
};

/*
 * A CASE that runs once for each of `settings`, whose name then ends its own. A lone rank, and the
 * settings "staged", "mapped" and "kernel", ask nothing new of a driver, and so run only over shm.
 */
#define STREAM_CASE(id, settings, ...)                                                          \
	static void id(void);                                                                   \
	__attribute__((constructor)) static void register_##id(void)                            \
	{                                                                                       \
		register_stream_case((struct test_case){ .name = #id, .run = id, __VA_ARGS__ }, \
				     settings);                                                 \
	}                                                                                       \
	static void id(void)

void register_stream_case(struct test_case pattern, unsigned int settings);

/* Host memory that the scene's kernels reach. */
struct words {
	_Atomic uint32_t gate, mismatch, witness;
};

struct scene {
	struct weft_engine *engine;
	struct weft_comm *comm;
	int peer;	      /* the next rank */
	struct buffer memory; /* SLOTS blank slots; a streamed region if it is a GPU's */

	bool is_cuda;
	CUstream cuda;
	struct weft_stream *stream;
	struct words *words;
	CUdeviceptr words_for_kernels;
	uint32_t holds;
};

/* Called by every rank, which is then connected to the next. `flags` are the stream's. */
struct scene open_scene(const char *settings, uint32_t flags);

/* The same with a further stream. Make it before any stream is held: CUDA may wait for those. */
struct scene second_stream(const struct scene *scene, uint32_t flags);

/* Destroys the stream, and fails the case if that leaves CUDA's held or a kernel's check failed. */
void close_stream(struct scene *scene);

/* The same, and then waits for the other ranks and discards the memory. */
void close_scene(struct scene *scene);

struct buffer slot(const struct scene *scene, int index, size_t size);

/* Queues what holds the stream until let_go(): a kernel, or on a host stream a notify. */
void hold(struct scene *scene);
void let_go(struct scene *scene);

/* Kernels, on a CUDA stream. */
void queue_fill(const struct scene *scene, struct buffer buffer, uint64_t seed);
void queue_check(const struct scene *scene, struct buffer buffer, uint64_t seed);

/* These call their weft_stream_ namesake toward the peer, and return the transfer. */
struct weft_transfer *queue_send(const struct scene *scene, struct buffer buffer, uint64_t tag);
struct weft_transfer *queue_recv(const struct scene *scene, struct buffer buffer, uint64_t tag);
struct weft_transfer *queue_isend(const struct scene *scene, struct buffer buffer, uint64_t tag);
struct weft_transfer *queue_irecv(const struct scene *scene, struct buffer buffer, uint64_t tag);
struct weft_transfer *plan_send(const struct scene *scene, struct buffer buffer, uint64_t tag);
struct weft_transfer *plan_recv(const struct scene *scene, struct buffer buffer, uint64_t tag);

/* Unlike cuStreamSynchronize(), it keeps a manual engine running. */
void await_cuda(CUstream stream);

/* Waits for weft's operations, then for the kernels. Returns the stream's error. */
int drain(const struct scene *scene);

/* Holds if the stream is still at work after QUIET_MS. */
bool is_held(const struct scene *scene);

/* Queues a kernel that reads the error word, for stopped_with(). */
void queue_witness(const struct scene *scene);

/* Drains, and holds if the host and that kernel are both told of `error`. */
bool stopped_with(const struct scene *scene, int error);

#endif

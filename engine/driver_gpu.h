/*
 * The part of the driver interface for GPUs. Any thread may call it but one that holds a lane or a
 * lock that a lane takes: even an asynchronous call blocks while the GPU's queue is full. No call
 * disturbs a graph capture, or the thread's current context. Failures are explained with fail().
 */
#ifndef ENGINE_DRIVER_GPU_H
#define ENGINE_DRIVER_GPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum gpu_memory_kind {
	GPU_MEMORY_DEVICE,
	GPU_MEMORY_MANAGED,
	GPU_MEMORY_PINNED_HOST,
};

struct gpu_allocation {
	enum gpu_memory_kind kind;
	int device;
	void *context;
	uint64_t id; /* never used twice, as addresses are */
	uintptr_t start, end;
};

struct gpu_stream {
	void *handle, *context;
	uint64_t id; /* never used twice, as handles are */
};

/* The driver keeps a stream for each, in each context, so that none holds up another. */
enum gpu_purpose {
	GPU_FOR_READING,
	GPU_FOR_WRITING,
	GPU_FOR_TRANSFERS,
};

/* A stream's store to a word, or its wait until the word is cyclically at least `value`. */
struct gpu_signal {
	bool is_wait;
	uint64_t address; /* from pin() */
	uint32_t value;
};

struct gpu_copy {
	void *to;
	const void *from;
	size_t length;
	uint64_t mapped_to, mapped_from; /* the same two, as kernels see them */
};

/* A context's kernel for short copies. It lasts as long as the context. */
struct gpu_copier;

enum {
	GPU_SIGNALS_MAX = 3
};

struct gpu_driver {
	/* Needed before the others, and quick after the first time. Returns 0 or -EOPNOTSUPP. */
	int (*load)(void);
	/* Whether the process has started the GPU's runtime by itself. If so, it is loaded. */
	bool (*is_in_use)(void);

	/* Returns -EFAULT for ordinary memory. */
	int (*locate)(const void *address, struct gpu_allocation *allocation);
	/* Readies it for a NIC. Returns whether what that writes needs a flush to be seen. */
	bool (*open_to_devices)(const struct gpu_allocation *allocation);
	/* Returns a descriptor for whole pages of device memory. */
	int (*export_dma_buf)(const struct gpu_allocation *allocation, void *pages, size_t length);

	/* Pins pages for all contexts, unless they are, and gives their address in this one. */
	int (*pin)(void *context, void *pages, size_t length, uint64_t *address);
	/* May wait for all that the GPU has queued. */
	int (*unpin)(void *context, void *pages);

	/* Both return -EOPNOTSUPP for a stream that is being captured. */
	int (*find_stream)(void *handle, struct gpu_stream *stream);
	int (*check_stream)(const struct gpu_stream *stream);
	int (*own_stream)(void *context, enum gpu_purpose purpose, struct gpu_stream *stream);

	/* These two queue. A store follows all that the stream has written before. */
	int (*copy)(const struct gpu_stream *stream, void *to, const void *from, size_t length);
	int (*signal)(const struct gpu_stream *stream, const struct gpu_signal *signals,
		      unsigned int count);

	/* Returns NULL if there is none. Loading it waits for all that the GPU has queued. */
	const struct gpu_copier *(*find_copier)(void *context, bool may_load);
	/* Queues the copies and then the store. Returns 1, or 0 if copy() would be faster. */
	int (*copy_and_store)(const struct gpu_stream *stream, const struct gpu_copier *copier,
			      const struct gpu_copy *copies, size_t count,
			      const struct gpu_signal *store);

	/* Returns 1 if all that is queued has run, else 0. */
	int (*is_idle)(const struct gpu_stream *stream);
};

/* A build without one has only the first two functions, which say so. */
extern const struct gpu_driver gpu_driver;

#endif

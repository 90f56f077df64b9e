/*
 * Controls of the stand-in for libcuda, which lets the real driver code run without a GPU. It
 * checks logic, and says nothing of a GPU's memory ordering or speed.
 *
 * It has two devices, and runs each stream on a thread. The CPU faults on device addresses, which
 * are handed out again as soon as they are free. It aborts on what a real driver leaves undefined,
 * and on any call from a progress thread. Freeing, unregistering and loading a module wait for
 * queued work. The only kernel is weft's copier, whose job it carries out without reading the text.
 *
 * The controls work on any thread, in host functions too, and before cuInit(). A `function` is a
 * base name such as "cuMemAlloc"; one that the stand-in lacks aborts.
 *
 * cuInit() reads these:
 *   CUDA_VISIBLE_DEVICES=            There is no device.
 *   CUDA_MODULE_LOADING=EAGER        Reported by cuModuleGetLoadingMode().
 *   CUDA_STAND_IN_SHARED_QUEUE=1     As cuda_stand_in_share_queue().
 *   CUDA_STAND_IN_QUEUE_DEPTH=n      As cuda_stand_in_set_queue_depth().
 */
#ifndef TEST_CUDA_STAND_IN_STAND_IN_H
#define TEST_CUDA_STAND_IN_STAND_IN_H

#pragma GCC visibility push(default)

#include <cuda.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CUDA_STAND_IN_DEVICES 2
#define CUDA_STAND_IN_ALWAYS UINT_MAX

/*
 * Where the CPU finds the bytes that a kernel would find at `address`: device or managed memory, or
 * what cuMemHostGetDevicePointer() gave. NULL unless all of them lie in one allocation, whose last
 * page counts whole. Both addresses have the same offset in their page.
 */
void *cuda_stand_in_backing(CUdeviceptr address, size_t length);

/*
 * The backing of the range for which cuMemGetHandleForAddressRange() made `fd`, which cannot itself
 * be mapped. NULL for any other descriptor, or once the memory is freed. `length` is optional.
 */
void *cuda_stand_in_dma_buf(int fd, size_t *length);

/* DMA_BUF_SUPPORTED starts as 1, and GPU_DIRECT_RDMA_WRITES_ORDERING as NONE. */
void cuda_stand_in_set_attribute(CUdevice device, CUdevice_attribute attribute, int value);

/* With one hardware queue, the work of all streams runs in the order in which it was queued. */
void cuda_stand_in_share_queue(bool shared);

/* Queuing blocks while a queue holds this many calls. It starts as 1024. */
void cuda_stand_in_set_queue_depth(unsigned int depth);

/* After `after` more have begun, each queued copy holds its stream instead of copying. */
void cuda_stand_in_pause_copies(unsigned int after);
void cuda_stand_in_resume_copies(void);

/*
 * After `after` more calls, the next `count` return `error` and do nothing; 0 ends that. Only an
 * idle stream's cuStreamQuery() counts, since a GPU that reports a failure has stopped.
 */
void cuda_stand_in_fail(const char *function, unsigned int after, unsigned int count,
			CUresult error);

/* Makes cuGetProcAddress() find nothing, as in an older driver. */
void cuda_stand_in_hide(const char *function);

/* Calls so far, failed ones included. */
uint64_t cuda_stand_in_calls(const char *function);

struct cuda_stand_in_totals {
	/* So far. */
	uint64_t calls;
	uint64_t writes, waits;	       /* queued, as stream memory operations or by the copier */
	uint64_t copies, copied_bytes; /* queued by cuMemcpyAsync() or the copier */
	uint64_t blocking_calls; /* synchronising, freeing, unpinning, and copies that block */
	uint64_t captured;	 /* copies and host functions that went into a graph */

	/* Now. */
	uint64_t unfinished; /* calls whose work is queued or running */
	uint64_t paused_copies;
	uint64_t pinned_bytes;
	uint64_t streams; /* created and not destroyed */
};

struct cuda_stand_in_totals cuda_stand_in_totals(void);

#ifdef __cplusplus
}
#endif

#pragma GCC visibility pop

#endif

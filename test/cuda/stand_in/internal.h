/* What the stand-in's files share. One lock guards it all, and is held unless stated otherwise. */
#ifndef TEST_CUDA_STAND_IN_INTERNAL_H
#define TEST_CUDA_STAND_IN_INTERNAL_H

#include "test/cuda/stand_in/stand_in.h"

#include "engine/base/list.h"

#include <pthread.h>

struct CUctx_st {
	unsigned long long id; /* 0 while it does not exist */
	CUdevice device;
	unsigned int retained;
};

struct capture {
	CUstreamCaptureStatus status;
	CUstreamCaptureMode mode;
	uint64_t thread;
	struct list link;
};

struct CUstream_st {
	struct list link; /* among those that exist */
	unsigned long long id;
	CUcontext context;
	CUstream alias;	 /* CU_STREAM_LEGACY, CU_STREAM_PER_THREAD or NULL */
	uint64_t thread; /* whose CU_STREAM_PER_THREAD it is */
	bool blocking;
	struct capture capture;

	struct list busy_link;
	struct list queue; /* of struct work; the first may be running */
	unsigned int depth;
	pthread_cond_t wake;
	bool has_worker, destroyed;
};

enum range_kind {
	RANGE_DEVICE,
	RANGE_MANAGED,
	RANGE_HOST_ALLOCATED,
	RANGE_HOST_REGISTERED,
};

struct range {
	struct list link;
	enum range_kind kind;
	unsigned long long id;
	CUcontext context;
	CUdeviceptr address; /* as kernels see it; 0 for pinned memory that is not mapped */
	uint8_t *backing;
	size_t length;
	bool portable, sync_memops;
	unsigned int users; /* unfinished steps */
};

enum step_kind {
	STEP_COPY,
	STEP_WRITE,
	STEP_WAIT,
	STEP_CALL,
};

struct step {
	enum step_kind kind;
	void *target; /* a copy's destination, the word, or the function's argument */
	const void *source;
	size_t length;
	bool pausable;
	uint32_t value;
	unsigned int condition; /* CUstreamWaitValue_flags */
	CUhostFn function;
	struct range *ranges[2];
};

/* calls.c */
enum needs {
	NEEDS_NOTHING = 0,
	NEEDS_INIT = 1 << 0,
	NEEDS_CONTEXT = 1 << 1 | NEEDS_INIT,
	/* What the header calls "potentially unsafe" during a capture. */
	NEEDS_NO_CAPTURE = 1 << 2,
	/* It calls injected_error() itself. */
	NEEDS_NO_INJECTION = 1 << 3,
};

extern pthread_mutex_t big_lock;
extern struct cuda_stand_in_totals totals;
extern _Thread_local bool is_worker;

/* Takes the lock whatever it returns. leave() drops it, and returns its argument. */
CUresult enter(const char *function, enum needs needs);
CUresult leave(CUresult result);
CUresult injected_error(const char *name);

__attribute__((format(printf, 1, 2))) _Noreturn void die(const char *format, ...);
void *allocate_zeroed(size_t size);
unsigned long long next_id(void);
uint64_t this_thread(void);

/* symbols.c */
struct function {
	const char *name;
	int version; /* since which it has this signature */
	void (*address)(void);
	/* The rest are kept in the first entry of a name. */
	bool hidden;
	uint64_t calls;
	unsigned int spared, failures;
	CUresult error;
};

struct function *function_named(const char *name);

/* device.c */
extern bool is_initialized;

bool is_device(CUdevice device);
int device_attribute(CUdevice device, CUdevice_attribute attribute);

/* context.c */
CUcontext current_context(void);
CUresult check_context(CUcontext context);
CUresult context_device(CUdevice *device, CUcontext context);

/* ranges.c */
size_t whole_pages(size_t length);
bool is_pinned(const struct range *range);

/* The range belongs to the current context. Returns NULL if there are no addresses left. */
struct range *range_add(enum range_kind kind, void *backing, size_t length, bool mapped);
void range_remove(struct range *range);
void ranges_remove_all(CUcontext context);

/* These find a range by an address as kernels see it, as the CPU does, and as either does. */
struct range *range_on_device(CUdeviceptr address);
struct range *range_on_host(uintptr_t address, size_t length);
struct range *range_of(CUdeviceptr address);

size_t range_offset(const struct range *range, CUdeviceptr address);
bool is_device_address(CUdeviceptr address);
void *backing_of(CUdeviceptr address, size_t length);

/* stream.c */
CUresult enter_stream(const char *function, enum needs needs, CUstream handle,
		      struct CUstream_st **stream);
void streams_destroy_all(CUcontext context);

/* capture.c */
CUresult capture_check_thread(void);
CUresult capture_check_context(CUcontext context);

/* Fails for the legacy stream while it would join a capture, and invalidates that. */
CUresult capture_check_legacy(const struct CUstream_st *stream);

/* For calls that would wait for a stream's work, which a captured stream never runs. */
CUresult capture_check_waiting(struct CUstream_st *stream);

/* queue.c. The lock is dropped while these wait. */
extern bool queue_is_shared;
extern unsigned int queue_depth;

void queue_add(struct CUstream_st *stream, const struct step *steps, unsigned int count);
void queue_drain_stream(const struct CUstream_st *stream);

/* NULL stands for every context. */
void queue_drain_context(CUcontext context);

bool queue_is_idle(const struct CUstream_st *stream);

/* Frees the stream once its work is done. */
void queue_close(struct CUstream_st *stream);

/* steps.c. Called without the lock. */
void step_run(const struct step *step);

#endif

/* Runs two ranks as child processes, and keeps what each prints. It knows nothing of CUDA. */
#ifndef TEST_GPU_PAIR_H
#define TEST_GPU_PAIR_H

#include <stddef.h>

enum {
	RANKS = 2
};

struct outcome {
	enum {
		PASSED,
		FAILED,
		SKIPPED
	} result;
	char reason[256];
	char *logs[RANKS]; /* the caller frees them */
};

/* Both ranks have ended when this returns. A rank passes by returning from `body`. */
struct outcome run_pair(void (*body)(const void *argument), const void *argument);

/* The rest is for the ranks. */
extern int rank;

/* Copies rank 0's bytes to rank 1, which waits for them. */
void pass_down(void *bytes, size_t size);

__attribute__((format(printf, 1, 2))) _Noreturn void fail(const char *format, ...);
__attribute__((format(printf, 1, 2))) _Noreturn void skip(const char *format, ...);

/* Ends this rank with SIGKILL, and lets the other carry on. */
_Noreturn void die_abruptly(void);

#endif

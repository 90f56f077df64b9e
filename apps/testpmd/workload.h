/* What the connecting side asks of a listener, and the limits on it. */
#ifndef TESTPMD_WORKLOAD_H
#define TESTPMD_WORKLOAD_H

#include "control.h"

#include <stdbool.h>
#include <stdint.h>

#define MESSAGE_BYTES_MAX (UINT64_C(1) << 30)
/* The most that one connection keeps in flight. */
#define WINDOW_BYTES_MAX (UINT64_C(2) << 30)
/* The most that all of a process's connections hold in buffers. */
#define PROCESS_BYTES_MAX (UINT64_C(8) << 30)

enum {
	BURST_MAX = 1 << 16
};

/* These two travel between hosts: add to their ends only. */
enum mode {
	MODE_PINGPONG,
	MODE_TXONLY,
	MODE_WRITE,
	MODE_READ,
	MODE_COUNT,
};

enum verdict {
	VERDICT_ACCEPTED,
	VERDICT_MALFORMED,
	VERDICT_OTHER_VERSION,
	VERDICT_UNSUPPORTED,
	VERDICT_TOO_LARGE,
	VERDICT_NO_MEMORY,
};

enum memory {
	MEMORY_HEAP,
	MEMORY_ENGINE,
	MEMORY_UNREGISTERED, /* the heap too, but a region only where the peer needs one */
	MEMORY_COUNT,
};

extern const char *const memory_names[MEMORY_COUNT];

struct workload {
	enum mode mode;
	enum memory memory;
	bool verify;
	bool is_anchor; /* no workload at all: the connection only keeps the listener from ending */
	uint64_t size;
	uint64_t burst;
};

static inline uint64_t workload_burst_in_effect(const struct workload *workload)
{
	return workload->mode == MODE_PINGPONG ? 1 : workload->burst;
}

uint64_t workload_default_burst(uint64_t size);
bool workload_fits(const struct workload *workload);

struct control_message workload_encode(const struct workload *workload);

/* Trusts nothing in `message`. `workload` is usable only after VERDICT_ACCEPTED. */
enum verdict workload_decode(const struct control_message *message, struct workload *workload);

/* Takes any number that a peer may send. */
const char *verdict_text(uint64_t verdict);

#endif

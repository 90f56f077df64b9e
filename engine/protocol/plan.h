/*
 * One rank's part in a collective, as a list of steps. An algorithm writes it, and collective.h
 * carries it out. It knows nothing of connections, so a test can run every rank's in one process.
 *
 * Sends and receives start in order and run together, until a wait or the plan's end. Copies and
 * combinations happen at once. Messages between two ranks match in order.
 */
#ifndef ENGINE_PROTOCOL_PLAN_H
#define ENGINE_PROTOCOL_PLAN_H

#include "engine/base/compiler.h"

#include <stdbool.h>
#include <sys/uio.h>

/* to[i] = first[i] op second[i], over `length` bytes. `to` may be the same as either. */
typedef void (*combiner)(void *to, const void *first, const void *second, size_t length);

enum step_kind {
	STEP_SEND,
	STEP_RECEIVE,
	STEP_WAIT,
	STEP_COPY,
	STEP_COMBINE,
};

struct step {
	enum step_kind kind;
	int peer;
	union {
		struct {
			size_t first_span, span_count;
		};
		struct {
			char *to;
			const char *first, *second;
			uint64_t length;
		};
	};
};

/* Its memory is reused from one collective to the next. All zeroes is an empty plan. */
struct plan {
	int rank, size;
	combiner combine;
	/*
	 * A long collective takes several passes, to bound its scratch memory. An algorithm that
	 * leaves this other than 0 is called again once its steps are done, and finds it unchanged.
	 */
	uint64_t resume_at;
	bool lacks_memory; /* something could not be added, so the plan is void */

	struct step *steps;
	size_t step_count, step_capacity;
	struct iovec *spans;
	size_t span_count, span_capacity;
	char *scratch;
	size_t scratch_capacity;
};

/* Empties it for another pass. */
void plan_clear(struct plan *plan);
/* Frees what is too large to keep between collectives. */
void plan_trim(struct plan *plan);
void plan_free(struct plan *plan);

/* Memory that lasts for this pass, which may ask once. Returns NULL if the plan is void. */
char *plan_scratch(struct plan *plan, size_t size);

/* Starts an empty message. `kind` is STEP_SEND or STEP_RECEIVE. */
void plan_message(struct plan *plan, enum step_kind kind, int peer);
/* Adds a span to the message that was started last. */
void plan_span(struct plan *plan, const void *base, uint64_t length);

/* Messages of one span. */
void plan_send(struct plan *plan, int peer, const void *base, uint64_t length);
void plan_receive(struct plan *plan, int peer, void *base, uint64_t length);

void plan_wait(struct plan *plan);
/* `to` is the same as each source, or apart from it. */
void plan_copy(struct plan *plan, void *to, const void *from, uint64_t length);
void plan_combine(struct plan *plan, void *to, const void *first, const void *second,
		  uint64_t length);

#endif

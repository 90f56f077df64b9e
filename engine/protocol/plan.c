#include "engine/protocol/plan.h"

#include <stdlib.h>

enum {
	FIRST_CAPACITY = 16,
	KEPT_ENTRIES_MAX = 4096,
	/* Fresh pages cost about as much as the transfer into them. */
	KEPT_SCRATCH_MAX = 4 << 20,
};

void plan_clear(struct plan *plan)
{
	plan->step_count = plan->span_count = 0;
	plan->lacks_memory = false;
}

void plan_free(struct plan *plan)
{
	free(plan->steps);
	free(plan->spans);
	free(plan->scratch);
	*plan = (struct plan){ 0 };
}

void plan_trim(struct plan *plan)
{
	if (unlikely(plan->scratch_capacity > KEPT_SCRATCH_MAX ||
		     plan->step_capacity + plan->span_capacity > KEPT_ENTRIES_MAX))
		plan_free(plan);
}

char *plan_scratch(struct plan *plan, size_t size)
{
	if (unlikely(!plan->scratch || size > plan->scratch_capacity)) {
		free(plan->scratch);
		plan->scratch_capacity = round_up(size + !size, CACHE_LINE);
		plan->scratch = aligned_alloc(CACHE_LINE, plan->scratch_capacity);
		plan->lacks_memory |= !plan->scratch;
	}
	return plan->scratch;
}

/* Returns the array, which has only grown if the plan is not void. */
static COLD void *grow(struct plan *plan, void *array, size_t *capacity, size_t entry_size)
{
	size_t wanted = *capacity ? 2 * *capacity : FIRST_CAPACITY;
	void *grown = plan->lacks_memory ? NULL : realloc(array, wanted * entry_size);

	if (!grown) {
		plan->lacks_memory = true;
		return array;
	}
	*capacity = wanted;
	return grown;
}

/* Returns NULL if the plan is void. Filled in place, as copying a fresh struct stalls. */
static ALWAYS_INLINE struct step *add_step(struct plan *plan, enum step_kind kind)
{
	if (unlikely(plan->step_count == plan->step_capacity))
		plan->steps = grow(plan, plan->steps, &plan->step_capacity, sizeof(*plan->steps));
	if (unlikely(plan->lacks_memory || !plan->steps))
		return NULL;
	plan->steps[plan->step_count].kind = kind;
	return &plan->steps[plan->step_count++];
}

void plan_message(struct plan *plan, enum step_kind kind, int peer)
{
	struct step *step = add_step(plan, kind);

	if (likely(step)) {
		step->peer = peer;
		step->first_span = plan->span_count;
		step->span_count = 0;
	}
}

void plan_span(struct plan *plan, const void *base, uint64_t length)
{
	struct step *message;

	if (unlikely(plan->span_count == plan->span_capacity))
		plan->spans = grow(plan, plan->spans, &plan->span_capacity, sizeof(*plan->spans));
	if (unlikely(plan->lacks_memory) || !length)
		return;
	message = &plan->steps[plan->step_count - 1];
	if (message->span_count) {
		struct iovec *last = &plan->spans[plan->span_count - 1];

		if ((const char *)last->iov_base + last->iov_len == base) {
			last->iov_len += length;
			return;
		}
	}
	plan->spans[plan->span_count++] = (struct iovec){ (void *)base, length };
	message->span_count++;
}

void plan_send(struct plan *plan, int peer, const void *base, uint64_t length)
{
	plan_message(plan, STEP_SEND, peer);
	plan_span(plan, base, length);
}

void plan_receive(struct plan *plan, int peer, void *base, uint64_t length)
{
	plan_message(plan, STEP_RECEIVE, peer);
	plan_span(plan, base, length);
}

void plan_wait(struct plan *plan)
{
	add_step(plan, STEP_WAIT);
}

static void add_local(struct plan *plan, enum step_kind kind, char *to, const char *first,
		      const char *second, uint64_t length)
{
	struct step *step = plan->step_count ? &plan->steps[plan->step_count - 1] : NULL;

	if (step && step->kind == kind && step->to + step->length == to &&
	    step->first + step->length == first && step->second + step->length == second) {
		step->length += length;
		return;
	}
	step = add_step(plan, kind);
	if (likely(step)) {
		step->to = to;
		step->first = first;
		step->second = second;
		step->length = length;
	}
}

void plan_copy(struct plan *plan, void *to, const void *from, uint64_t length)
{
	if (length && to != from)
		add_local(plan, STEP_COPY, to, from, from, length);
}

void plan_combine(struct plan *plan, void *to, const void *first, const void *second,
		  uint64_t length)
{
	if (length)
		add_local(plan, STEP_COMBINE, to, first, second, length);
}

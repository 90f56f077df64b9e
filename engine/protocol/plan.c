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

static ALWAYS_INLINE void add_step(struct plan *plan, struct step step)
{
	if (unlikely(plan->step_count == plan->step_capacity))
		plan->steps = grow(plan, plan->steps, &plan->step_capacity, sizeof(step));
	if (likely(!plan->lacks_memory))
		plan->steps[plan->step_count++] = step;
}

void plan_message(struct plan *plan, enum step_kind kind, int peer)
{
	add_step(plan, (struct step){ .kind = kind, .peer = peer, .first_span = plan->span_count });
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
	add_step(plan, (struct step){ .kind = STEP_WAIT });
}

static bool continues(const struct step *last, const struct step *next)
{
	return last->kind == next->kind && last->to + last->length == next->to &&
	       last->first + last->length == next->first &&
	       last->second + last->length == next->second;
}

static ALWAYS_INLINE void add_local(struct plan *plan, struct step step)
{
	if (plan->step_count && continues(&plan->steps[plan->step_count - 1], &step))
		plan->steps[plan->step_count - 1].length += step.length;
	else
		add_step(plan, step);
}

void plan_copy(struct plan *plan, void *to, const void *from, uint64_t length)
{
	if (length && to != from)
		add_local(plan, (struct step){ .kind = STEP_COPY,
					       .to = to,
					       .first = from,
					       .second = from,
					       .length = length });
}

void plan_combine(struct plan *plan, void *to, const void *first, const void *second,
		  uint64_t length)
{
	if (length)
		add_local(plan, (struct step){ .kind = STEP_COMBINE,
					       .to = to,
					       .first = first,
					       .second = second,
					       .length = length });
}

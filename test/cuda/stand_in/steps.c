/* What a stream's thread does for each kind of work. */
#include "test/cuda/stand_in/internal.h"

#include <stdatomic.h>
#include <string.h>
#include <time.h>

enum {
	FIRST_NAP_NS = 5000,
	LONGEST_NAP_NS = 500000,
};

static pthread_cond_t allowance_changed = PTHREAD_COND_INITIALIZER;
static unsigned int copy_allowance = CUDA_STAND_IN_ALWAYS;

void cuda_stand_in_pause_copies(unsigned int after)
{
	pthread_mutex_lock(&big_lock);
	copy_allowance = after;
	pthread_cond_broadcast(&allowance_changed);
	pthread_mutex_unlock(&big_lock);
}

void cuda_stand_in_resume_copies(void)
{
	cuda_stand_in_pause_copies(CUDA_STAND_IN_ALWAYS);
}

static void await_allowance(void)
{
	pthread_mutex_lock(&big_lock);
	totals.paused_copies++;
	while (copy_allowance == 0)
		pthread_cond_wait(&allowance_changed, &big_lock);
	totals.paused_copies--;
	if (copy_allowance != CUDA_STAND_IN_ALWAYS)
		copy_allowance--;
	pthread_mutex_unlock(&big_lock);
}

static bool is_met(const struct step *wait)
{
	/* Pairs with the release of whoever stores the word: the CPU, or another stream. */
	uint32_t word =
		atomic_load_explicit((_Atomic uint32_t *)wait->target, memory_order_acquire);

	switch (wait->condition) {
	case CU_STREAM_WAIT_VALUE_EQ:
		return word == wait->value;
	case CU_STREAM_WAIT_VALUE_AND:
		return (word & wait->value) != 0;
	default:
		return (int32_t)(word - wait->value) >= 0;
	}
}

/* Whoever stores the word wakes nobody, and spinning would take the CPU that they need. */
static void await_word(const struct step *wait)
{
	struct timespec nap = { .tv_nsec = FIRST_NAP_NS };

	while (!is_met(wait)) {
		nanosleep(&nap, NULL);
		if (nap.tv_nsec < LONGEST_NAP_NS)
			nap.tv_nsec += nap.tv_nsec / 2;
	}
}

void step_run(const struct step *step)
{
	switch (step->kind) {
	case STEP_COPY:
		if (step->pausable)
			await_allowance();
		memmove(step->target, step->source, step->length);
		break;
	case STEP_WRITE:
		/* Pairs with the acquire of whoever polls the word. */
		atomic_store_explicit((_Atomic uint32_t *)step->target, step->value,
				      memory_order_release);
		break;
	case STEP_WAIT:
		await_word(step);
		break;
	case STEP_CALL:
		step->function(step->target);
		break;
	}
}

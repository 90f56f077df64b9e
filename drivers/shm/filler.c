#include "drivers/shm/filler.h"

#include "engine/base/clock.h"
#include "engine/base/copy.h"
#include "engine/base/spans.h"

#include <stdlib.h>

/* The threads may have moved, so the slower way gets another try after this many rounds. */
enum {
	ROUNDS_PER_TRIAL = 64
};

static int compare_samples(const void *a, const void *b)
{
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

	return (left > right) - (left < right);
}

void filler_learn(struct filler *filler, uint32_t cost_ns)
{
	bool way = filler->bypassing;

	filler->samples[filler->filled++ % SHM_SLOTS] = cost_ns;
	if (filler->filled < 2 * SHM_SLOTS)
		return;
	filler->filled = 0;
	/* The median, since an interrupt or a page fault can make any one sample huge. */
	qsort(filler->samples, SHM_SLOTS, sizeof(*filler->samples), compare_samples);
	filler->cost[way] = filler->samples[SHM_SLOTS / 2];
	if (filler->cost[!way] < filler->cost[way]) {
		/* Unless a trial has just failed, one bad round may be chance, and is tried again.
		 */
		filler->rounds_unchanged = filler->rounds_unchanged ? ROUNDS_PER_TRIAL - 1 : 0;
		filler->bypassing = !way;
	} else if (++filler->rounds_unchanged >= ROUNDS_PER_TRIAL) {
		filler->rounds_unchanged = 0;
		filler->bypassing = !way;
	}
}

void filler_fill(struct filler *filler, void *slot, const struct iovec *from, uint32_t reader_ns)
{
	uint64_t start = clock_now();

	spans_gather(slot, from, SHM_SLOT_BYTES, filler->bypassing);
	if (COPY_CAN_BYPASS_CACHE)
		filler_learn(filler, (uint32_t)max_u64(clock_now() - start, reader_ns));
}

/* A log-linear histogram of fixed size: exact below 256, and within 0.4% above. */
#ifndef TESTPMD_HISTOGRAM_H
#define TESTPMD_HISTOGRAM_H

#include <stdbool.h>
#include <stdint.h>

enum {
	HISTOGRAM_STEP_BITS = 7,
	HISTOGRAM_BUCKETS = (64 - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS,
};

/* All zeros is empty. */
struct histogram {
	uint64_t count, sum, max;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t value);
void histogram_merge(struct histogram *into, const struct histogram *from);

/* The value that `per_mille` thousandths of the samples do not exceed; 0 without samples. */
uint64_t histogram_quantile(const struct histogram *histogram, unsigned int per_mille);

/* The samples from `from` up to, but without, `to`. */
struct bin {
	uint64_t from, to, count;
};

/* Steps from a bin of zeros through all from the lowest sample to the highest, two to an octave. */
bool histogram_next_bin(const struct histogram *histogram, struct bin *bin);

#endif

#include "histogram.h"

#include "tool.h"

enum {
	STEPS = 1 << HISTOGRAM_STEP_BITS
};

static unsigned int bucket_of(uint64_t value)
{
	unsigned int shift = 63 - __builtin_clzll(value | STEPS) - HISTOGRAM_STEP_BITS;

	return shift * STEPS + (unsigned int)(value >> shift);
}

static uint64_t middle_of(unsigned int bucket)
{
	unsigned int shift = bucket < STEPS ? 0 : bucket / STEPS - 1;

	return ((uint64_t)(bucket - shift * STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
	histogram->buckets[bucket_of(value)]++;
	histogram->count++;
	histogram->sum += value;
	histogram->max = larger(histogram->max, value);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	for (unsigned int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		into->buckets[bucket] += from->buckets[bucket];
	into->count += from->count;
	into->sum += from->sum;
	into->max = larger(into->max, from->max);
}

uint64_t histogram_quantile(const struct histogram *histogram, unsigned int per_mille)
{
	uint64_t rank = (histogram->count * per_mille + 999) / 1000;
	uint64_t seen = 0;

	for (unsigned int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		seen += histogram->buckets[bucket];
		if (seen >= rank)
			return smaller(middle_of(bucket), histogram->max);
	}
	return histogram->max;
}

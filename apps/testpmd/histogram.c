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

static uint64_t next_edge(uint64_t edge)
{
	uint64_t step = larger((UINT64_C(1) << (63 - __builtin_clzll(edge | 1))) / 2, 1);

	return edge > UINT64_MAX - step ? UINT64_MAX : edge + step;
}

bool histogram_next_bin(const struct histogram *histogram, struct bin *bin)
{
	bool is_first = bin->to == 0;

	do {
		unsigned int end;

		if (!histogram->count || bin->to > histogram->max || bin->to == UINT64_MAX)
			return false;
		*bin = (struct bin){ bin->to, next_edge(bin->to), 0 };
		end = bin->to == UINT64_MAX ? HISTOGRAM_BUCKETS : bucket_of(bin->to);
		for (unsigned int bucket = bucket_of(bin->from); bucket < end; bucket++)
			bin->count += histogram->buckets[bucket];
	} while (is_first && !bin->count);
	return true;
}

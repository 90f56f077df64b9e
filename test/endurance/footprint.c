#include "test/endurance/footprint.h"

#include "test/endurance/campaign.h"

#include <malloc.h>

/* Stacks, and the pages of pools and arenas, become resident only as they are first used. */
#define RESIDENT_SLACK ((int64_t)(16 * MIB))

/* A lane that has a connection frees its spare blocks within this time. */
#define TRIMMING_MS 2500

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);

static int64_t heap_bytes(void)
{
	struct mallinfo2 heap;

	if (__sanitizer_get_current_allocated_bytes)
		return (int64_t)__sanitizer_get_current_allocated_bytes();
	malloc_trim(0);
	heap = mallinfo2();
	return (int64_t)(heap.uordblks + heap.hblkhd);
}

static int count_shared_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	int count = 0;

	CHECK(maps != NULL);
	for (char rights[5]; fscanf(maps, "%*s %4s%*[^\n]", rights) == 1;)
		count += rights[3] == 's';
	fclose(maps);
	return count;
}

struct footprint footprint_now(void)
{
	struct footprint now = { .descriptors = count_descriptors() };

	now.shared_mappings = count_shared_mappings();
	now.heap_bytes = heap_bytes();
	now.resident_bytes = SANITIZED ? 0 : resident_bytes();
	return now;
}

struct footprint footprint_at_rest(void)
{
	struct footprint earlier, now = footprint_now();

	do {
		earlier = now;
		idle_for(is_long_form() ? TRIMMING_MS : stretched(2 * QUIET_MS));
		now = footprint_now();
	} while (now.descriptors < earlier.descriptors ||
		 now.shared_mappings < earlier.shared_mappings ||
		 now.heap_bytes < earlier.heap_bytes);
	return now;
}

const char *describe_growth(const struct footprint *before, const struct footprint *after)
{
	return text("descriptors %" PRId64 " to %" PRId64 ", shared mappings %" PRId64
		    " to %" PRId64 ", heap %" PRId64 " to %" PRId64 " KiB, resident %" PRId64
		    " to %" PRId64 " KiB",
		    before->descriptors, after->descriptors, before->shared_mappings,
		    after->shared_mappings, before->heap_bytes / 1024, after->heap_bytes / 1024,
		    before->resident_bytes / 1024, after->resident_bytes / 1024);
}

struct footprint await_footprint(const struct footprint *before, int64_t heap_slack)
{
	for (int64_t start = now_ms();; idle_for(1)) {
		struct footprint now = footprint_now();

		if (now.descriptors <= before->descriptors &&
		    now.shared_mappings <= before->shared_mappings &&
		    now.heap_bytes <= before->heap_bytes + heap_slack &&
		    now.resident_bytes <= before->resident_bytes + heap_slack + RESIDENT_SLACK)
			return now;
		if (now_ms() - start > PATIENCE_MS)
			fail_at(__FILE__, __LINE__, "a leak: %s", describe_growth(before, &now));
	}
}

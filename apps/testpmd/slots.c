#include "slots.h"

#include "tool.h"
#include "workload.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
	BUFFER_ALIGNMENT = 4096,
	TOUCH_BYTES = 1 << 20,
};

static _Atomic uint64_t process_bytes;

static size_t round_up(size_t value, size_t step)
{
	return (value + step - 1) / step * step;
}

static size_t buffer_bytes(const struct slots *slots)
{
	return round_up(slots->count * slots->stride, BUFFER_ALIGNMENT);
}

bool slots_allocate(struct slots *slots, size_t count, size_t size)
{
	size_t bytes;

	*slots = (struct slots){ .count = count,
				 .stride = round_up(larger(size, 1), sizeof(uint64_t)) };
	bytes = buffer_bytes(slots);
	if (atomic_fetch_add(&process_bytes, bytes) + bytes <= PROCESS_BYTES_MAX) {
		slots->requests = calloc(count, sizeof(*slots->requests));
		slots->buffers = aligned_alloc(BUFFER_ALIGNMENT, bytes);
	}
	if (!slots->requests || !slots->buffers) {
		slots_free(slots);
		return false;
	}
	return true;
}

bool slots_touch_some(struct slots *slots)
{
	size_t left = buffer_bytes(slots) - slots->touched_bytes;
	size_t bytes = smaller(left, TOUCH_BYTES);

	memset(slots->buffers + slots->touched_bytes, 0x5a, bytes);
	slots->touched_bytes += bytes;
	return bytes == left;
}

void slots_free(struct slots *slots)
{
	if (slots->requests)
		weft_waitall(slots->count, slots->requests, 0, NULL);
	atomic_fetch_sub(&process_bytes, buffer_bytes(slots));
	free(slots->requests);
	free(slots->buffers);
	*slots = (struct slots){ 0 };
}

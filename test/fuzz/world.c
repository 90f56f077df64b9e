#include "test/fuzz/world.h"

#include "engine/base/clock.h"

#include <stddef.h>

#define IN_PLACE_OF(name) __asm__("__wrap_" #name) __attribute__((used))

int read_clock(clockid_t clock, struct timespec *time) IN_PLACE_OF(clock_gettime);
int draw_entropy(void *bytes, size_t length) IN_PLACE_OF(getentropy);

static uint64_t now = SECOND, entropy;

void world_reset(void)
{
	now = 1000 * SECOND;
	entropy = 0;
}

void world_pass_time(uint64_t nanoseconds)
{
	now += nanoseconds;
}

/* SplitMix64 */
uint64_t next_random(uint64_t *state)
{
	uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);

	mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
	return mixed ^ mixed >> 31;
}

int read_clock(clockid_t clock, struct timespec *time)
{
	*time = clock_timespec(now);
	return 0;
}

int draw_entropy(void *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		((uint8_t *)bytes)[i] = (uint8_t)next_random(&entropy);
	return 0;
}

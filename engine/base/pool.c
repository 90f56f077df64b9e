#include "engine/base/pool.h"

#include <stdlib.h>

enum {
	SMALLEST_BLOCK = 320,
	SPARE_BYTES_MAX = 16 << 20
};

/* Two sizes per doubling: 320, 512, 640, 1024 and so on. */
static size_t grade_size(unsigned int grade)
{
	return (size_t)(grade % 2 ? 512 : SMALLEST_BLOCK) << grade / 2;
}

static unsigned int grade_of(size_t size)
{
	unsigned int grade = 0;

	while (grade_size(grade) < size)
		grade++;
	return grade;
}

void *pool_get(struct pool *pool, size_t size)
{
	unsigned int grade = grade_of(size);
	void **block = pool->spare[grade];

	pool->used = true;
	if (!block)
		return malloc(grade_size(grade));
	pool->spare[grade] = *block;
	pool->spare_bytes -= grade_size(grade);
	return block;
}

void pool_put(struct pool *pool, void *block, size_t size)
{
	unsigned int grade = grade_of(size);

	if (pool->spare_bytes >= SPARE_BYTES_MAX) {
		free(block);
		return;
	}
	*(void **)block = pool->spare[grade];
	pool->spare[grade] = block;
	pool->spare_bytes += grade_size(grade);
}

void pool_empty(struct pool *pool)
{
	for (unsigned int grade = 0; grade < POOL_GRADES; grade++) {
		while (pool->spare[grade]) {
			void **block = pool->spare[grade];

			pool->spare[grade] = *block;
			free(block);
		}
	}
	pool->spare_bytes = 0;
}

void pool_trim(struct pool *pool)
{
	if (!pool->used)
		pool_empty(pool);
	pool->used = false;
}

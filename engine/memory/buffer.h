/* The memory of one send or receive: one span or many, addressed by offset. */
#ifndef ENGINE_MEMORY_BUFFER_H
#define ENGINE_MEMORY_BUFFER_H

#include "engine/base/copy.h"
#include "engine/memory/segments.h"

#include <stdbool.h>
#include <sys/uio.h>

enum memory_type {
	MEMORY_HOST,
	MEMORY_CUDA,
	MEMORY_TYPES,
};

/* All zeroes is an empty buffer. */
struct buffer {
	char *base; /* when `count` is 0 */
	uint64_t length;
	uint32_t count;
	uint16_t type;		  /* enum memory_type */
	uint16_t kept_capacity;	  /* of `segments`, if it is short enough to keep; else 0 */
	struct segment *segments; /* owned, and reused by later lists */
};

static ALWAYS_INLINE bool span_is_valid(const void *base, uint64_t length)
{
	return !length || (base && length <= INT64_MAX && (uintptr_t)base + length > length);
}

/* A cheaper test, which every span in the lower half of the address space passes. */
static ALWAYS_INLINE bool span_is_surely_valid(const void *base, uint64_t length)
{
	return (intptr_t)base > 0 && length <= INT64_MAX;
}

static ALWAYS_INLINE void buffer_set(struct buffer *buffer, const void *base, uint64_t length)
{
	buffer->base = (char *)base;
	buffer->length = length;
	buffer->count = 0;
	buffer->type = MEMORY_HOST;
}

/* These three build a list of up to `count` segments. An error leaves it fit for buffer_reset(). */
int buffer_start_list(struct buffer *buffer, size_t count);
/* `length` is not 0. Returns false if the total would be impossibly long. */
bool buffer_append(struct buffer *buffer, char *base, uint64_t length);
void buffer_end_list(struct buffer *buffer);

/* Copies the list, dropping empty segments and joining adjacent ones. */
int buffer_set_list(struct buffer *buffer, const struct iovec *list, size_t count);
/* Makes it one span of host memory again, and frees a list that is too long to keep. */
void buffer_reset(struct buffer *buffer);

/*
 * Describes up to `*length` bytes from `offset` in at most `capacity` spans. Returns how many it
 * used, and lowers `*length` to what they hold. The range is not empty and lies in the buffer.
 */
int buffer_spans(const struct buffer *buffer, uint64_t offset, uint64_t *length,
		 struct iovec *spans, int capacity);

/* Whether all of it lies in `memory`, which is one span. */
bool buffer_is_inside(const struct buffer *buffer, const struct buffer *memory);

void buffer_gather(const struct buffer *buffer, void *to, uint64_t length);
void buffer_scatter(const struct buffer *buffer, const void *from, uint64_t length);

/* Copies out the whole buffer. */
static ALWAYS_INLINE void buffer_read(const struct buffer *buffer, void *to)
{
	if (likely(!buffer->count))
		copy_bytes(to, buffer->base, buffer->length);
	else
		buffer_gather(buffer, to, buffer->length);
}

/* Fills the start of the buffer, which holds at least `length` bytes. */
static ALWAYS_INLINE void buffer_write(const struct buffer *buffer, const void *from,
				       uint64_t length)
{
	if (unlikely(buffer->count))
		buffer_scatter(buffer, from, length);
	else
		copy_bytes(buffer->base, from, length);
}

#endif

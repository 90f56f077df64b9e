/* A growing queue of bytes that stay contiguous. One owner. */
#ifndef ENGINE_BASE_FIFO_H
#define ENGINE_BASE_FIFO_H

#include <stdbool.h>
#include <stddef.h>

/* All zeroes is an empty queue. */
struct fifo {
	char *bytes;
	size_t head, tail, capacity;
};

static inline size_t fifo_length(const struct fifo *fifo)
{
	return fifo->tail - fifo->head;
}

/* Valid until the next fifo_extend(). */
static inline void *fifo_at(const struct fifo *fifo, size_t offset)
{
	return fifo->bytes + fifo->head + offset;
}

bool fifo_make_room(struct fifo *fifo, size_t extra);

/* Adds `length` unwritten bytes at the back and returns them, or NULL without memory. */
static inline void *fifo_extend(struct fifo *fifo, size_t length)
{
	if (length > fifo->capacity - fifo->tail && !fifo_make_room(fifo, length))
		return NULL;
	fifo->tail += length;
	return fifo->bytes + fifo->tail - length;
}

void fifo_drop(struct fifo *fifo, size_t length);
/* Discards the contents. The queue stays usable. */
void fifo_free(struct fifo *fifo);
/* Gives back the memory of an empty queue. */
void fifo_trim(struct fifo *fifo);

#endif

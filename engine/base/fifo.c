#include "engine/base/fifo.h"

#include "engine/base/compiler.h"

#include <stdlib.h>
#include <string.h>

enum {
	SMALLEST_CAPACITY = 1024
};

/* Leaves the queue at most half full, so the move is paid for by the bytes added before the next.
 */
bool fifo_make_room(struct fifo *fifo, size_t extra)
{
	size_t length = fifo_length(fifo);
	size_t wanted = max_u64(SMALLEST_CAPACITY, 2 * (length + extra));

	if (wanted > fifo->capacity) {
		char *grown = realloc(fifo->bytes, wanted);

		if (!grown)
			return false;
		fifo->bytes = grown;
		fifo->capacity = wanted;
	}
	memmove(fifo->bytes, fifo->bytes + fifo->head, length);
	fifo->head = 0;
	fifo->tail = length;
	return true;
}

void fifo_drop(struct fifo *fifo, size_t length)
{
	fifo->head += length;
	if (fifo->head == fifo->tail)
		fifo->head = fifo->tail = 0;
}

void fifo_free(struct fifo *fifo)
{
	free(fifo->bytes);
	*fifo = (struct fifo){ 0 };
}

void fifo_trim(struct fifo *fifo)
{
	if (!fifo_length(fifo))
		fifo_free(fifo);
}

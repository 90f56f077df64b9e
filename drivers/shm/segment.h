/*
 * The memory that the two ends share: for each direction, a ring of records, and slots for the
 * payloads of bulk chunks. The peer can write any of it at any time, so all that is read is
 * checked.
 *
 * The reader polls the next record's own first word, so a message costs one cache-line transfer and
 * no index is exchanged. That word holds the record's kind, its length, and a stamp that names the
 * lap of the ring, which tells it from what the last lap left there.
 */
#ifndef DRIVERS_SHM_SEGMENT_H
#define DRIVERS_SHM_SEGMENT_H

#include "engine/base/compiler.h"

#include <stdatomic.h>

enum {
	SHM_LAYOUT_VERSION = 2,
	SHM_LARGEST_PAGE = 64 << 10,
	SHM_LINE_PAIR = 2 * CACHE_LINE, /* prefetchers fetch lines in pairs */

	SHM_RING_BYTES = 64 << 10,
	SHM_UNIT = 32, /* records start at multiples of this, so that short ones straddle no line */
	SHM_WORD_BYTES = 4,
	SHM_LONG_BYTES = 512,
	SHM_FRAME_MAX = (8 << 10) + 28,
	SHM_SLOT_BYTES = 32 << 10,
	SHM_SLOTS = 16,

	SHM_LENGTH_MASK = (1 << 14) - 1,
	SHM_FRAME = 0 << 14,
	SHM_CHUNK =
		1 << 14,    /* the payload's length and the head; the payload is in the next slot */
	SHM_SKIP = 2 << 14, /* the rest of the lap is unused */
	SHM_KIND_MASK = 3 << 14,
	SHM_STAMP_SHIFT = 16,
};

struct shm_direction {
	/* How far the reader has come. Its releases pair with the writer's acquires. */
	_Alignas(SHM_LINE_PAIR) _Atomic uint64_t bytes_read;
	_Atomic uint64_t slots_read;
	_Atomic uint32_t slot_read_ns; /* what the last full slot took it; only a hint */

	/* Set by one side before it sleeps; cleared by the other, which then rings the doorbell. */
	_Alignas(SHM_LINE_PAIR) atomic_uint reader_asleep;
	atomic_uint writer_waiting;

	/* The writer's offers of its own memory hold only while this stays as it was. */
	_Alignas(SHM_LINE_PAIR) _Atomic uint64_t ticket;
	_Atomic uint64_t identity;	   /* random, and also to be found... */
	_Atomic uint64_t identity_address; /* ...here, in the writer's own memory */
};

/* Index 0 is written by the connecting side. Pages cost memory only once they are used. */
struct shm_segment {
	struct shm_direction directions[2];
	char to_page_boundary[SHM_LARGEST_PAGE - 2 * sizeof(struct shm_direction)];
	char rings[2][SHM_RING_BYTES];
	char slots[2][SHM_SLOTS][SHM_SLOT_BYTES];
};

/* Never 0, which is what fresh memory holds. */
static inline uint32_t shm_stamp(uint64_t position)
{
	return (uint32_t)(position / SHM_RING_BYTES | 0x8000) << SHM_STAMP_SHIFT;
}

static inline size_t shm_record_size(size_t length)
{
	size_t size = round_up(SHM_WORD_BYTES + length, SHM_UNIT);

	return likely(length < SHM_LONG_BYTES) ? size : size + SHM_UNIT;
}

/*
 * Where the bytes of the record at `offset` start. A long one's end with a cache line. So a payload
 * of whole lines is aligned, and stays off the line that the reader is polling.
 */
static inline size_t shm_record_body(size_t offset, size_t length)
{
	if (likely(length < SHM_LONG_BYTES))
		return offset + SHM_WORD_BYTES;
	return (offset + shm_record_size(length)) / CACHE_LINE * CACHE_LINE - length;
}

/* Returns a sealed descriptor, or a negative errno. */
int shm_segment_create(void);
/* Refuses a descriptor whose owner could still make the mapping fault. */
int shm_segment_map(int fd, struct shm_segment **segment);
void shm_segment_unmap(struct shm_segment *segment);

#endif

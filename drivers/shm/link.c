#include "drivers/shm/link.h"

#include "engine/base/bytes.h"
#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "engine/base/fence.h"
#include "engine/base/spans.h"
#include "engine/base/token.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>

enum {
	/* A full ring holds more than this, so a waiting writer always hears of room. */
	PUBLISH_BYTES = SHM_RING_BYTES / 4,
	WRITE_AHEAD = 8 * CACHE_LINE,
	READ_AHEAD = 4 * CACHE_LINE,
	CLAIM_BYTES_MAX = 8 << 10,
	POLL_BUDGET = 256,
	BUDGET_PER_CHUNK = 32,
	CHUNK_LENGTH_BYTES = 4,
	UNIT_FRAME_MAX = SHM_UNIT - SHM_WORD_BYTES,
};

static ALWAYS_INLINE _Atomic uint32_t *word_at(const char *ring, uint64_t position)
{
	return (_Atomic uint32_t *)(void *)(ring + position % SHM_RING_BYTES);
}

static ALWAYS_INLINE void wake_if(struct shm_link *shm, atomic_uint *flag)
{
	if (unlikely(atomic_load_explicit(flag, memory_order_relaxed)))
		shm_ring_doorbell(shm, flag);
}

static NOINLINE void publish_progress(struct shm_link *shm)
{
	shm->rx.published = shm->rx.position;
	atomic_store_explicit(&shm->rx.shared->bytes_read, shm->rx.position, memory_order_release);
	atomic_store_explicit(&shm->rx.shared->slots_read, shm->rx.slots_read,
			      memory_order_release);
	fence_full(); /* pairs with the one in shm_arm() */
	wake_if(shm, &shm->rx.shared->writer_waiting);
}

/* Sending */

static ALWAYS_INLINE void publish(struct shm_link *shm, uint32_t kind_and_length, size_t size)
{
	uint64_t position = shm->tx.position, next = position + size;
	bool *first = &shm->holds_payload[position % SHM_RING_BYTES / SHM_UNIT];
	bool *following = &shm->holds_payload[next % SHM_RING_BYTES / SHM_UNIT];

	*first = false;
	if (unlikely(size > SHM_UNIT))
		memset(first + 1, true, size / SHM_UNIT - 1);
	/* The reader looks there next. An old record's word is harmless, and saves this store. */
	if (unlikely(*following)) {
		*following = false;
		atomic_store_explicit(word_at(shm->tx.ring, next), 0, memory_order_relaxed);
	}
	/* Pairs with the acquire in next_record(). */
	atomic_store_explicit(word_at(shm->tx.ring, position),
			      shm_stamp(position) | kind_and_length, memory_order_release);
	shm->tx.position = next;
}

/* Returns whether the reader has moved. One that lies only gets its own unread records overwritten.
 */
static bool refresh_limits(struct shm_link *shm)
{
	uint64_t old_limit = shm->tx.limit, old_slots_limit = shm->tx.slots_limit;

	shm->tx.limit = SHM_RING_BYTES +
			atomic_load_explicit(&shm->tx.shared->bytes_read, memory_order_acquire);
	shm->tx.slots_limit =
		SHM_SLOTS + atomic_load_explicit(&shm->tx.shared->slots_read, memory_order_acquire);
	shm->tx.reader_ns =
		atomic_load_explicit(&shm->tx.shared->slot_read_ns, memory_order_relaxed);
	return shm->tx.limit != old_limit || shm->tx.slots_limit != old_slots_limit;
}

static NOINLINE void *reserve_any(struct shm_link *shm, size_t length)
{
	size_t size = shm_record_size(length);
	size_t to_end = SHM_RING_BYTES - shm->tx.position % SHM_RING_BYTES;
	size_t skipped = size > to_end ? to_end : 0;

	if (shm->tx.position + skipped + size > shm->tx.limit)
		refresh_limits(shm);
	if (shm->tx.position + skipped + size > shm->tx.limit) {
		shm->tx.refused = true;
		return NULL;
	}
	if (skipped)
		publish(shm, SHM_SKIP, skipped);
	return shm->tx.ring + shm_record_body(shm->tx.position % SHM_RING_BYTES, length);
}

static void *shm_reserve(struct link *link, size_t length)
{
	struct shm_link *shm = shm_link(link);

	/* One unit never straddles the ring's end. */
	if (unlikely(length > UNIT_FRAME_MAX || shm->tx.position + SHM_UNIT > shm->tx.limit))
		return reserve_any(shm, length);
	return shm->tx.ring + shm->tx.position % SHM_RING_BYTES + SHM_WORD_BYTES;
}

/* Without a fence this can miss a reader that is just falling asleep; shm_flush() cannot. */
static ALWAYS_INLINE void commit(struct shm_link *shm, size_t length, size_t size)
{
	publish(shm, SHM_FRAME | (uint32_t)length, size);
	/* Stores leave in order, so a long burst would wait for each line in turn. */
	prefetch_for_write(word_at(shm->tx.ring, shm->tx.position + WRITE_AHEAD));
	wake_if(shm, &shm->tx.shared->reader_asleep);
}

static NOINLINE void commit_any(struct shm_link *shm, size_t length)
{
	commit(shm, length, shm_record_size(length));
}

static void shm_commit(struct link *link, size_t length)
{
	if (likely(length <= UNIT_FRAME_MAX))
		commit(shm_link(link), length, SHM_UNIT);
	else
		commit_any(shm_link(link), length);
}

/*
 * The reader still has the ring's lines from the last lap. A burst is likely to be followed by its
 * like, so the lines for that are taken back now, while nobody waits for them.
 */
static NOINLINE void claim_next_lines(struct shm_link *shm, uint64_t burst)
{
	uint64_t end = min_u64(shm->tx.position + min_u64(burst, CLAIM_BYTES_MAX) + CACHE_LINE,
			       shm->tx.limit);

	for (uint64_t at = shm->tx.position + CACHE_LINE; at < end; at += CACHE_LINE)
		prefetch_for_write(word_at(shm->tx.ring, at));
}

static bool shm_flush(struct link *link)
{
	struct shm_link *shm = shm_link(link);
	uint64_t burst = shm->tx.position - shm->tx.flushed;

	shm->tx.flushed = shm->tx.position;
	fence_full(); /* pairs with the one in shm_arm() */
	wake_if(shm, &shm->tx.shared->reader_asleep);
	/* An answer takes a while, so the misses that would soon delay a message are taken now. */
	if (unlikely(shm->rx.position - shm->rx.published >= PUBLISH_BYTES * 3 / 4))
		publish_progress(shm);
	/* After a refusal, it is shm_arm() that has to see the reader move. */
	if (unlikely(shm->tx.position + CLAIM_BYTES_MAX > shm->tx.limit) && !shm->tx.refused)
		refresh_limits(shm);
	if (burst > CACHE_LINE)
		claim_next_lines(shm, burst);
	return true;
}

static void fill_slot(struct shm_link *shm, const struct iovec *spans, size_t length)
{
	char *slot = shm->tx.slots[shm->tx.slots_written % SHM_SLOTS];

	if (length == SHM_SLOT_BYTES)
		filler_fill(&shm->filler, slot, spans, shm->tx.reader_ns);
	else
		spans_gather(slot, spans, length, false);
}

static bool shm_send_chunk(struct link *link, const void *head, size_t head_length,
			   const struct iovec *spans, int count, size_t length)
{
	struct shm_link *shm = shm_link(link);
	size_t record_length = CHUNK_LENGTH_BYTES + head_length;
	char *record = NULL;

	if (shm->tx.slots_written >= shm->tx.slots_limit)
		refresh_limits(shm);
	if (shm->tx.slots_written < shm->tx.slots_limit)
		record = shm_reserve(link, record_length);
	if (!record) {
		shm->tx.refused = true;
		return false;
	}

	fill_slot(shm, spans, length);
	shm->tx.slots_written++;
	shm->tx.slots_resident = true;
	store32(record, (uint32_t)length);
	memcpy(record + CHUNK_LENGTH_BYTES, head, head_length);
	publish(shm, SHM_CHUNK | (uint32_t)record_length, shm_record_size(record_length));
	wake_if(shm, &shm->tx.shared->reader_asleep);
	return true;
}

/* Receiving */

/* Returns the record's word, or 0 if there is none. */
static ALWAYS_INLINE uint32_t next_record(const struct shm_link *shm)
{
	uint32_t word =
		atomic_load_explicit(word_at(shm->rx.ring, shm->rx.position), memory_order_acquire);

	return (word ^ shm_stamp(shm->rx.position)) >> SHM_STAMP_SHIFT ? 0 : word;
}

static NOINLINE int read_chunk(struct shm_link *shm, const char *record, size_t record_length)
{
	size_t length = load32(record);
	uint64_t start;
	int rc;

	atomic_signal_fence(memory_order_seq_cst); /* the length is read once, and then checked */
	if (record_length < CHUNK_LENGTH_BYTES || !length || length > SHM_SLOT_BYTES)
		return -EPROTO;
	rc = link_chunk_begin(&shm->link, record + CHUNK_LENGTH_BYTES,
			      record_length - CHUNK_LENGTH_BYTES, length);
	if (rc < 0)
		return rc;
	start = clock_now();
	link_chunk_copy(&shm->link, shm->rx.slots[shm->rx.slots_read++ % SHM_SLOTS], length);
	if (length == SHM_SLOT_BYTES)
		atomic_store_explicit(&shm->rx.shared->slot_read_ns,
				      (uint32_t)(clock_now() - start), memory_order_relaxed);
	return 0;
}

/* Each record's place follows from the last one's word, which hides a burst from the CPU. */
static ALWAYS_INLINE void read_ahead(const struct shm_link *shm, bool is_starting)
{
	for (size_t at = is_starting ? CACHE_LINE : READ_AHEAD; at <= READ_AHEAD; at += CACHE_LINE)
		__builtin_prefetch(word_at(shm->rx.ring, shm->rx.position + at));
}

static NOINLINE int read_records(struct shm_link *shm, uint32_t word)
{
	int work = 0;

	do {
		size_t offset = shm->rx.position % SHM_RING_BYTES, length = word & SHM_LENGTH_MASK;
		const char *record = shm->rx.ring + shm_record_body(offset, length);
		size_t size = shm_record_size(length);
		uint32_t kind = word & SHM_KIND_MASK;
		int rc = 0;

		if (unlikely(offset + size > SHM_RING_BYTES))
			return -EPROTO;
		if (work >= 2)
			read_ahead(shm, work == 2);
		if (likely(kind == SHM_FRAME)) {
			rc = link_deliver(&shm->link, record, length);
		} else if (kind == SHM_CHUNK) {
			rc = read_chunk(shm, record, length);
			work += BUDGET_PER_CHUNK;
		} else if (kind == SHM_SKIP) {
			size = SHM_RING_BYTES - offset;
		} else {
			return -EPROTO;
		}

		shm->rx.position += size;
		if (unlikely(kind == SHM_CHUNK ||
			     shm->rx.position - shm->rx.published >= PUBLISH_BYTES))
			publish_progress(shm);
		work++;
		if (unlikely(rc))
			return rc < 0 ? rc : work + POLL_BUDGET;
	} while (work < POLL_BUDGET && (word = next_record(shm)));
	return work;
}

static int shm_poll(struct link *link)
{
	struct shm_link *shm = shm_link(link);
	uint32_t word = next_record(shm);

	if (word)
		return read_records(shm, word);
	return unlikely(shm->rx.hung_up) ? -ECONNRESET : 0;
}

/* Sleeping */

static int shm_arm(struct link *link)
{
	struct shm_link *shm = shm_link(link);

	atomic_store(&shm->rx.shared->reader_asleep, 1);
	if (shm->tx.refused)
		atomic_store(&shm->tx.shared->writer_waiting, 1);
	fence_full();
	if (shm->tx.refused && refresh_limits(shm)) {
		shm->tx.refused = false;
		return -EAGAIN;
	}
	return next_record(shm) || shm->rx.hung_up ? -EAGAIN : EPOLLIN;
}

static void shm_disarm(struct link *link, bool fd_ready)
{
	struct shm_link *shm = shm_link(link);

	atomic_store_explicit(&shm->rx.shared->reader_asleep, 0, memory_order_relaxed);
	atomic_store_explicit(&shm->tx.shared->writer_waiting, 0, memory_order_relaxed);
	if (fd_ready)
		shm_read_socket(shm);
}

/* Life cycle */

static void shm_trim(struct link *link)
{
	struct shm_link *shm = shm_link(link);
	uint64_t read = atomic_load_explicit(&shm->tx.shared->slots_read, memory_order_acquire);

	if (shm->tx.slots_resident && shm->tx.slots_written == shm->tx.slots_at_trim &&
	    read == shm->tx.slots_written) {
		madvise(shm->tx.slots, sizeof(shm->segment->slots[0]), MADV_REMOVE);
		shm->tx.slots_resident = false;
	}
	shm->tx.slots_at_trim = shm->tx.slots_written;
}

static void shm_close(struct link *link)
{
	struct shm_link *shm = shm_link(link);

	shm_void_tickets(link);
	shutdown(link->fd, SHUT_RDWR);
	fd_close(&link->fd);
	views_free(&shm->views);
	shm_segment_unmap(shm->segment);
	free(shm);
}

static void lay_out(struct shm_link *shm, int side)
{
	struct shm_segment *segment = shm->segment;

	shm->tx.ring = segment->rings[side];
	shm->tx.slots = segment->slots[side];
	shm->tx.shared = &segment->directions[side];
	shm->tx.limit = SHM_RING_BYTES;
	shm->tx.slots_limit = SHM_SLOTS;
	shm->rx.ring = segment->rings[!side];
	shm->rx.slots = segment->slots[!side];
	shm->rx.shared = &segment->directions[!side];
	atomic_store(&shm->tx.shared->identity, shm->identity);
	atomic_store(&shm->tx.shared->identity_address, (uintptr_t)&shm->identity);
}

int shm_link_open(const struct settings *settings, int socket, int memory_fd, int side,
		  pid_t peer_pid, struct link **link)
{
	struct shm_link *shm = calloc(1, sizeof(*shm));
	struct token identity;
	int rc = shm ? token_random(&identity) : fail(-ENOMEM, "no memory for a link");

	if (rc == 0)
		rc = shm_segment_map(memory_fd, &shm->segment);
	if (rc < 0) {
		free(shm);
		return rc;
	}
	shm->link = (struct link){ .driver = &shm_driver,
				   .fd = socket,
				   .frame_max = SHM_FRAME_MAX,
				   .chunk_max = SHM_SLOT_BYTES,
				   .poll_cost = LINK_COST_MEMORY };
	shm->link.offers = (settings->shm.single_copy ? LINK_OFFERS_ADDRESSES : 0) |
			   (settings->shm.direct_copy ? LINK_OFFERS_ALLOCATIONS : 0);
	shm->peer_pid = settings->shm.single_copy ? peer_pid : 0;
	shm->identity = load64(identity.bytes);
	lay_out(shm, side);
	*link = &shm->link;
	return 0;
}

const struct driver shm_driver = {
	.name = "shm",

	.reserve = shm_reserve,
	.commit = shm_commit,
	.flush = shm_flush,
	.poll = shm_poll,
	.send_chunk = shm_send_chunk,

	.arm = shm_arm,
	.disarm = shm_disarm,
	.trim = shm_trim,
	.close = shm_close,

	.ticket = shm_ticket,
	.void_tickets = shm_void_tickets,
	.ticket_holds = shm_ticket_holds,
	.pull = shm_pull,
	.share = shm_share,
	.view = shm_view,

	.offer = shm_offer,
	.answer = shm_answer,
	.accept = shm_accept,
	.discard = shm_discard,
};

/* Promise 4 over shm: the peer can write the shared memory at any time, and hand over any file. */
#include "drivers/shm/link.h"
#include "engine/base/fd.h"
#include "test/unit/engine/support.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	MESSAGES = 24,
	CAPACITY = 40000,
	GUARD = 64,
	GUARD_BYTE = 0x5a
};

static struct shm_link *link_of(struct weft_conn *conn)
{
	return shm_link(endpoint_of(conn)->peers[0].conn->paths[0].source.link);
}

static void write_word(struct shm_link *writer, uint64_t position, uint32_t kind_and_length)
{
	uint32_t word = shm_stamp(position) | kind_and_length;

	memcpy(writer->tx.ring + position % SHM_RING_BYTES, &word, sizeof(word));
}

static void settle(struct pair *pair)
{
	while (weft_engine_step(pair->engine) > 0)
		;
}

static void expect_violation(struct pair *pair)
{
	assert_int_equal(weft_conn_recv(pair->far, NULL, 0, 0, NULL), -EPROTO);
	close_pair(pair);
}

static void a_record_that_runs_off_the_ring(void **state)
{
	static char message[4096];
	struct pair pair = open_pair("manual", "shm");
	struct shm_link *writer = link_of(pair.near);

	while (writer->tx.position < SHM_RING_BYTES - 2 * sizeof(message)) {
		assert_int_equal(weft_conn_send(pair.near, message, sizeof(message), 0), 0);
		assert_int_equal(weft_conn_recv(pair.far, message, sizeof(message), 0, NULL), 0);
	}
	write_word(writer, writer->tx.position, SHM_FRAME | SHM_LENGTH_MASK);
	expect_violation(&pair);
}

static void a_chunk_that_runs_off_its_slot(void **state)
{
	struct pair pair = open_pair("manual", "shm");
	struct shm_link *writer = link_of(pair.near);
	char *record = writer->tx.ring + writer->tx.position + SHM_WORD_BYTES;

	store32(record, SHM_SLOT_BYTES + 1);
	frame_encode(record + 4, &(struct frame){ FRAME_CHUNK, 0, { 1, 0 } });
	write_word(writer, writer->tx.position, SHM_CHUNK | (4 + frame_header_size(FRAME_CHUNK)));
	expect_violation(&pair);
}

/* A payload full of what the next lap's records will start with must not be taken for them. */
static void old_payload_is_never_a_record(void **state)
{
	static uint32_t message[2048], got[2048];
	struct pair pair = open_pair("manual", "shm");
	struct shm_link *writer = link_of(pair.near);

	for (int i = 0; i < 2000; i++) {
		size_t length = random_below(2) ? random_below(sizeof(message)) : random_below(40);
		struct weft_status status;

		for (size_t j = 0; j < ARRAY_SIZE(message); j++)
			message[j] = shm_stamp(writer->tx.position + SHM_RING_BYTES) | 20;
		assert_int_equal(weft_conn_send(pair.near, message, length, i), 0);
		assert_int_equal(weft_conn_recv(pair.far, got, sizeof(got), WEFT_ANY_TAG, &status),
				 0);
		assert_int_equal(status.tag, i);
		assert_int_equal(status.length, length);
		assert_memory_equal(got, message, length);
	}
	assert_true(writer->tx.position > 50 * (uint64_t)SHM_RING_BYTES);
	close_pair(&pair);
}

static void scribble(struct shm_segment *segment, uint64_t near_position)
{
	char *spot =
		random_below(4)
			? &segment->rings[0][(near_position + random_below(256)) % SHM_RING_BYTES]
			: (char *)segment->directions + random_below(sizeof(segment->directions));

	*spot = (char)(random_below(2) ? 0xff : random_below(16));
}

static void scribbling_under_traffic(void **state)
{
	static char out[2 * CAPACITY], in[MESSAGES][CAPACITY + GUARD];

	for (int round = 0; round < 150; round++) {
		struct pair pair = open_pair("manual", "shm");
		struct shm_link *reader = link_of(pair.far);
		struct weft_request *requests[2 * MESSAGES] = { 0 };

		memset(in, GUARD_BYTE, sizeof(in));
		for (size_t i = 0; i < MESSAGES; i++) {
			assert_int_equal(weft_conn_irecv(pair.far, in[i], CAPACITY, 0, NULL,
							 &requests[2 * i]),
					 0);
			assert_int_equal(
				weft_conn_isend(pair.near, out,
						random_below(sizeof(out)) >> random_below(12), 0,
						NULL, &requests[2 * i + 1]),
				0);
			if (!endpoint_of(pair.far)->peers[0].conn->error)
				scribble(reader->segment, reader->rx.position);
			if (random_below(2))
				weft_engine_step(pair.engine);
		}
		settle(&pair);
		close_pair(&pair);
		assert_int_not_equal(weft_waitall(ARRAY_SIZE(requests), requests, 0, NULL),
				     -ETIMEDOUT);
		for (int i = 0; i < MESSAGES * GUARD; i++)
			assert_int_equal(in[i / GUARD][CAPACITY + i % GUARD], GUARD_BYTE);
	}
}

static void memory_that_could_shrink_is_refused(void **state)
{
	int fd = memfd_create("unsealed", MFD_ALLOW_SEALING | MFD_CLOEXEC);
	struct shm_segment *segment;

	assert_int_equal(ftruncate(fd, sizeof(*segment)), 0);
	assert_int_equal(shm_segment_map(fd, &segment), -EPROTO);
	assert_int_equal(ftruncate(fd, sizeof(*segment) - 4096), 0);
	assert_int_equal(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), 0);
	assert_int_equal(shm_segment_map(fd, &segment), -EPROTO);
	close(fd);

	fd = shm_segment_create();
	assert_int_equal(ftruncate(fd, 0), -1);
	assert_int_equal(shm_segment_map(fd, &segment), 0);
	shm_segment_unmap(segment);
	fd_close(&fd);
}

static void a_read_counts_only_while_its_ticket_holds(void **state)
{
	struct pair pair = open_pair("manual", "shm");
	struct link *owner = &link_of(pair.near)->link, *reader = &link_of(pair.far)->link;
	char source[] = "offered", got[sizeof(source)] = "";
	struct iovec span = { got, sizeof(got) };
	uint64_t ticket = shm_ticket(owner);
	/* qemu-user lacks the call. */
	bool can_read = process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) == 0 || errno != ENOSYS;

	assert_int_equal(shm_pull(reader, (uintptr_t)source, &span, 1, sizeof(got)),
			 can_read ? 0 : -ENOSYS);
	assert_string_equal(got, can_read ? source : "");
	assert_true(shm_ticket_holds(reader, ticket));
	shm_void_tickets(owner);
	assert_false(shm_ticket_holds(reader, ticket));
	assert_true(shm_ticket_holds(reader, shm_ticket(owner)));

	/* As if the pid had passed to another program. */
	shm_link(owner)->identity++;
	assert_int_equal(shm_pull(reader, (uintptr_t)source, &span, 1, sizeof(got)),
			 can_read ? -EFAULT : -ENOSYS);
	close_pair(&pair);
}

static void every_body_lies_inside_its_record(void **state)
{
	for (size_t offset = 0; offset < SHM_LINE_PAIR; offset += SHM_UNIT) {
		for (size_t length = 0; length <= SHM_LENGTH_MASK; length++) {
			size_t body = shm_record_body(offset, length);

			assert_in_range(body, offset + SHM_WORD_BYTES,
					offset + shm_record_size(length) - length);
			assert_true(length < SHM_LONG_BYTES || (body + length) % CACHE_LINE == 0);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_body_lies_inside_its_record),
		cmocka_unit_test(a_record_that_runs_off_the_ring),
		cmocka_unit_test(a_chunk_that_runs_off_its_slot),
		cmocka_unit_test(old_payload_is_never_a_record),
		cmocka_unit_test(scribbling_under_traffic),
		cmocka_unit_test(memory_that_could_shrink_is_refused),
		cmocka_unit_test(a_read_counts_only_while_its_ticket_holds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

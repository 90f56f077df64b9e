/* Toward a peer that watches its receives, a message is cut only at whole units. */
#include "engine/base/bytes.h"
#include "engine/base/clock.h"
#include "engine/base/ordered.h"
#include "test/unit/engine/support.h"

#include <sys/socket.h>

enum {
	SEGMENTS = 1500,
	SEGMENT_STRIDE = 1024,
};

static void read_exactly(struct puppet *puppet, char *bytes, size_t length)
{
	for (uint64_t deadline = clock_deadline(PATIENCE_MS); length;) {
		ssize_t got = recv(puppet->fd, bytes, length, MSG_DONTWAIT);

		assert_true(clock_now() < deadline);
		weft_engine_step(puppet->engine);
		if (got > 0) {
			bytes += got;
			length -= (size_t)got;
		}
	}
}

/* Returns the length of the payload of the next frame or chunk. */
static size_t read_record(struct puppet *puppet, struct frame *frame)
{
	static char bytes[TCP_CHUNK_MAX];
	size_t length, payload = 0;
	uint32_t word;

	read_exactly(puppet, bytes, TCP_WORD_BYTES);
	word = load32(bytes);
	length = word & ~TCP_CHUNK_BIT;
	if (word & TCP_CHUNK_BIT) {
		read_exactly(puppet, bytes, TCP_WORD_BYTES);
		payload = load32(bytes);
	}
	read_exactly(puppet, bytes, length);
	assert_true(frame_decode(frame, bytes, length));
	read_exactly(puppet, bytes, payload);
	return payload + length - frame_header_size(frame->type);
}

/* Sends a list of segments of this length. Returns how many parts began inside a unit. */
static int count_split_units(bool is_ordered, size_t segment_length, enum frame_type expected)
{
	static char memory[SEGMENTS * SEGMENT_STRIDE];
	static struct iovec segments[SEGMENTS];
	const size_t length = SEGMENTS * segment_length;
	struct puppet puppet = open_puppet();
	struct weft_request *send;
	struct letter hello;
	struct frame frame = { 0 };
	int split = 0, parts = 0;

	puppet_write_hello(&hello, 1, 1, 1);
	letter_add_number(&hello, FIELD_ORDERED, is_ordered);
	puppet_exchange(&puppet, &hello);
	puppet_finish_handshake(&puppet);
	for (size_t i = 0; i < SEGMENTS; i++)
		segments[i] =
			(struct iovec){ memory + i * SEGMENT_STRIDE, segment_length + i % 3 - 1 };
	assert_int_equal(weft_conn_isendv(puppet.conn, segments, SEGMENTS, 0, NULL, &send), 0);
	while (frame.type != FRAME_ANNOUNCE)
		read_record(&puppet, &frame);
	puppet_send_frame(&puppet, (struct frame){ FRAME_ACCEPT, 0, { frame.fields[1], length } },
			  NULL, 0);
	for (size_t arrived = 0; arrived < length;) {
		arrived += read_record(&puppet, &frame);
		parts += frame.type == expected;
		split += frame.type != FRAME_ACK && frame.fields[1] % ORDERED_UNIT;
	}
	assert_true(parts > 1);
	close_puppet(&puppet);
	weft_test(&send, NULL);
	return split;
}

static void chunks_end_at_units(void **state)
{
	assert_int_not_equal(count_split_units(false, 901, FRAME_CHUNK), 0);
	assert_int_equal(count_split_units(true, 901, FRAME_CHUNK), 0);
}

static void pieces_end_at_units(void **state)
{
	assert_int_not_equal(count_split_units(false, 101, FRAME_PIECE), 0);
	assert_int_equal(count_split_units(true, 101, FRAME_PIECE), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(chunks_end_at_units),
		cmocka_unit_test(pieces_end_at_units),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

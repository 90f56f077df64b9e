/* What a TCP link writes, against a model, while its socket fills and payloads are taken back. */
#include "test/unit/engine/support.h"

#include <sys/socket.h>
#include <unistd.h>

enum {
	TRANSFERS = 5,
	SOURCE_BYTES = 96 << 10,
	HEAD_BYTES = 2, /* the transfer, and something else */
	STEPS = 6000,
};

static struct {
	struct tcp_link *tcp;
	int reader;
	struct fifo expected;
	char sources[TRANSFERS][SOURCE_BYTES];
	int most_gathered, copies;
} world;

static void expect(const void *bytes, size_t length)
{
	void *room = fifo_extend(&world.expected, length);

	assert_non_null(room);
	memcpy(room, bytes, length);
}

static void expect_word(uint32_t value)
{
	char word[TCP_WORD_BYTES];

	store32(word, value);
	expect(word, sizeof(word));
}

static void send_frame(void)
{
	uint32_t length = 1 + (random_below(TCP_FRAME_MAX) >> random_below(12));
	char *room = tcp_reserve(&world.tcp->link, length);

	if (!room)
		return;
	memset(room, (int)random_below(256), length);
	expect_word(length);
	expect(room, length);
	tcp_commit(&world.tcp->link, length);
}

static void send_chunk(void)
{
	const char head[HEAD_BYTES] = { (char)random_below(TRANSFERS), (char)random_below(256) };
	int count = random_below(8) ? 1 : 1 + (int)random_below(LINK_SPANS_MAX);
	struct iovec spans[LINK_SPANS_MAX];
	uint32_t length = 0;

	for (int i = 0; i < count; length += (uint32_t)spans[i++].iov_len)
		spans[i] = (struct iovec){
			world.sources[(int)head[0]] + random_below(SOURCE_BYTES / 2),
			1 + (random_below(SOURCE_BYTES / 2 / (uint32_t)count) >> random_below(8))
		};
	if (!tcp_send_chunk(&world.tcp->link, head, HEAD_BYTES, spans, count, length))
		return;
	expect_word(TCP_CHUNK_BIT | HEAD_BYTES);
	expect_word(length);
	expect(head, HEAD_BYTES);
	for (int i = 0; i < count; i++)
		expect(spans[i].iov_base, spans[i].iov_len);
	if (world.tcp->tx.chunk_count > world.most_gathered)
		world.most_gathered = world.tcp->tx.chunk_count;
}

static void take_back_and_overwrite(char transfer)
{
	bool had_copy = world.tcp->tx.detached;
	uint32_t salt = random_below(UINT32_MAX);

	tcp_detach(&world.tcp->link, &transfer, 1);
	world.copies += !had_copy && world.tcp->tx.detached;
	for (uint32_t i = 0; i < SOURCE_BYTES; i += 4)
		store32(&world.sources[(int)transfer][i], (i + salt) * 2654435761U);
}

static void read_and_write(void)
{
	static char bytes[1 << 20];
	ssize_t got = read(world.reader, bytes, 1 + random_below(sizeof(bytes)));

	if (got > 0) {
		assert_true((size_t)got <= fifo_length(&world.expected));
		assert_int_equal(memcmp(bytes, fifo_at(&world.expected, 0), (size_t)got), 0);
		fifo_drop(&world.expected, (size_t)got);
	}
	if (tcp_has_unwritten(world.tcp))
		tcp_write(world.tcp);
}

static void the_stream_is_intact(void **state)
{
	int fds[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
	world.tcp = test_calloc(1, sizeof(*world.tcp));
	world.tcp->link.fd = fds[0];
	world.reader = fds[1];
	for (int i = 0; i < TRANSFERS; i++)
		take_back_and_overwrite((char)i);
	for (int step = 0; step < STEPS; step++) {
		/* Some stretches are of chunks alone, so that the most gather. */
		uint32_t dice = step % 500 < 50 ? 0 : random_below(100);

		if (dice < 60)
			send_chunk();
		else if (dice < 80)
			send_frame();
		else if (dice < 86)
			take_back_and_overwrite((char)random_below(TRANSFERS));
		else
			read_and_write();
	}
	for (int turn = 0; turn < STEPS && fifo_length(&world.expected); turn++)
		read_and_write();
	assert_int_equal(fifo_length(&world.expected), 0);
	assert_false(tcp_has_unwritten(world.tcp));
	assert_true(world.most_gathered > TCP_GATHERED_CHUNKS / 2);
	assert_true(world.copies > 0);
	fifo_free(&world.expected);
	test_free(world.tcp);
	close(fds[0]);
	close(fds[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_stream_is_intact),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

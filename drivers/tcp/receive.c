#include "drivers/tcp/link.h"

#include "engine/base/bytes.h"

#include <errno.h>
#include <sys/socket.h>

enum {
	/* What is read blind may be the start of a chunk, which would then be copied twice. */
	SHORT_READ_BYTES = 9 << 10,
	AFTER_CHUNK_BYTES = 512,
	READS_PER_POLL = 8,
};

/* The size of the record at the head, without a chunk's payload; 0 if it is malformed. */
static size_t record_size(uint32_t word)
{
	size_t length = word & ~TCP_CHUNK_BIT;

	if (word & TCP_CHUNK_BIT)
		return length <= LINK_HEAD_MAX ? TCP_CHUNK_PREFIX_BYTES + length : 0;
	return length <= TCP_FRAME_MAX ? TCP_WORD_BYTES + length : 0;
}

static int begin_chunk(struct tcp_link *tcp, const char *record, size_t size)
{
	size_t length = load32(record + TCP_WORD_BYTES);

	if (!length || length > TCP_CHUNK_MAX)
		return -EPROTO;
	tcp->rx.payload_left = length;
	tcp->rx.streaming = false;
	return link_chunk_begin(&tcp->link, record + TCP_CHUNK_PREFIX_BYTES,
				size - TCP_CHUNK_PREFIX_BYTES, length);
}

/* Delivers all that the buffer holds whole. Returns how many bytes its last record still lacks. */
static ssize_t deliver_buffered(struct tcp_link *tcp)
{
	for (;;) {
		const char *record = tcp->rx_buffer + tcp->rx.head;
		size_t have = tcp->rx.tail - tcp->rx.head, size;
		int rc;

		if (tcp->rx.payload_left && have) {
			size = min_u64(have, tcp->rx.payload_left);
			tcp->rx.payload_left -= size;
			tcp->rx.head += size;
			link_chunk_copy(&tcp->link, record, size);
			continue;
		}
		if (have < TCP_WORD_BYTES)
			return 0;
		size = record_size(load32(record));
		if (unlikely(!size))
			return -EPROTO;
		if (size > have)
			return (ssize_t)(size - have);

		tcp->rx.head += size;
		if (load32(record) & TCP_CHUNK_BIT)
			rc = begin_chunk(tcp, record, size);
		else
			rc = link_deliver(&tcp->link, record + TCP_WORD_BYTES,
					  size - TCP_WORD_BYTES);
		if (unlikely(rc < 0))
			return rc;
	}
}

static void compact(struct tcp_link *tcp)
{
	size_t have = tcp->rx.tail - tcp->rx.head;

	if (have && tcp->rx.head)
		memmove(tcp->rx_buffer, tcp->rx_buffer + tcp->rx.head, have);
	tcp->rx.head = 0;
	tcp->rx.tail = have;
}

/* Both readers return what recv() does, and set `*asked`. */

static ssize_t read_frames(struct tcp_link *tcp, size_t lacking, size_t *asked)
{
	size_t room = TCP_BUFFER_BYTES - tcp->rx.tail;
	ssize_t got;

	*asked = tcp->rx.streaming ? room : min_u64(room, lacking + SHORT_READ_BYTES);
	got = recv(tcp->link.fd, tcp->rx_buffer + tcp->rx.tail, *asked, MSG_DONTWAIT);
	if (got > 0) {
		tcp->rx.tail += (size_t)got;
		tcp->rx.streaming = got >= SHORT_READ_BYTES;
		tcp->rx.owes_ack = !tcp->rx.streaming && ++tcp->rx.lone_reads >= TCP_ONE_WAY_READS;
	}
	return got;
}

/* The buffer is empty, since it would have held this payload's next bytes. */
static NOINLINE ssize_t read_payload(struct tcp_link *tcp, size_t *asked)
{
	struct iovec spans[LINK_SPANS_MAX + 1];
	uint64_t length;
	int count = link_chunk_spans(&tcp->link, spans, LINK_SPANS_MAX, &length);
	struct msghdr message = { .msg_iov = spans, .msg_iovlen = (size_t)count };
	size_t landed;
	ssize_t got;

	if (!count)
		return read_frames(tcp, tcp->rx.payload_left, asked);
	*asked = length;
	if (length == tcp->rx.payload_left) {
		spans[message.msg_iovlen++] = (struct iovec){ tcp->rx_buffer, AFTER_CHUNK_BYTES };
		*asked += AFTER_CHUNK_BYTES;
	}
	got = recvmsg(tcp->link.fd, &message, MSG_DONTWAIT);
	if (got <= 0)
		return got;
	landed = min_u64((size_t)got, length);
	tcp->rx.tail = (size_t)got - landed;
	tcp->rx.payload_left -= landed;
	link_chunk_landed(&tcp->link, landed);
	return got;
}

/* The kernel reports a socket's error once, perhaps to a write, and then only an end. */
static COLD int why_ended(const struct tcp_link *tcp)
{
	return tcp->tx.error ? tcp->tx.error : -ECONNRESET;
}

int tcp_read(struct tcp_link *tcp)
{
	ssize_t lacking = 0;
	int work = 0;

	for (int reads = 0; reads < READS_PER_POLL; reads++) {
		size_t asked;
		ssize_t got = tcp->rx.payload_left ? read_payload(tcp, &asked)
						   : read_frames(tcp, (size_t)lacking, &asked);

		if (got < 0 && (errno == EAGAIN || errno == EINTR))
			break;
		if (unlikely(got <= 0))
			return got ? -errno : why_ended(tcp);
		work++;
		lacking = deliver_buffered(tcp);
		if (unlikely(lacking < 0))
			return (int)lacking;
		compact(tcp);
		if ((size_t)got < asked)
			break;
	}
	return work;
}

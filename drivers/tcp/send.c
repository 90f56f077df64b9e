#include "drivers/tcp/link.h"

#include "engine/base/bytes.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
	SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL
};

static void end_spans(struct tcp_link *tcp)
{
	tcp->tx.first_span = tcp->tx.end_span = tcp->tx.chunk_count = 0;
	tcp->tx.gathered = 0;
	free(tcp->tx.detached);
	tcp->tx.detached = NULL;
}

/* What had arrived is still to be read, so the poll reports the error once that is done. */
static COLD void stop_writing(struct tcp_link *tcp, int error)
{
	if (!tcp->tx.error)
		tcp->tx.error = error == -EPIPE ? -ECONNRESET : error;
	tcp->tx.head = tcp->tx.tail = 0;
	tcp->tx.full = false;
	end_spans(tcp);
}

static struct iovec buffered_rest(struct tcp_link *tcp)
{
	return (struct iovec){ tcp->tx_buffer + tcp->tx.head, tcp->tx.tail - tcp->tx.head };
}

static ssize_t write_with_spans(struct tcp_link *tcp)
{
	struct msghdr message = { .msg_iov = tcp->spans + tcp->tx.first_span,
				  .msg_iovlen =
					  (size_t)(tcp->tx.end_span - tcp->tx.first_span) + 1 };

	tcp->spans[tcp->tx.end_span] = buffered_rest(tcp);
	return sendmsg(tcp->link.fd, &message, SEND_FLAGS);
}

/* Returns how many of the written bytes came after the spans. */
static size_t advance_spans(struct tcp_link *tcp, size_t written)
{
	for (; tcp->tx.first_span < tcp->tx.end_span; tcp->tx.first_span++) {
		struct iovec *span = &tcp->spans[tcp->tx.first_span];

		if (written < span->iov_len) {
			span->iov_base = (char *)span->iov_base + written;
			span->iov_len -= written;
			return 0;
		}
		written -= span->iov_len;
	}
	end_spans(tcp);
	return written;
}

void tcp_write(struct tcp_link *tcp)
{
	ssize_t written;

	if (unlikely(tcp->tx.error)) {
		stop_writing(tcp, tcp->tx.error);
		return;
	}
	if (tcp->tx.end_span)
		written = write_with_spans(tcp);
	else
		written = send(tcp->link.fd, tcp->tx_buffer + tcp->tx.head,
			       tcp->tx.tail - tcp->tx.head, SEND_FLAGS);
	if (written < 0 && errno != EAGAIN && errno != EINTR && errno != ENOBUFS &&
	    errno != ENOMEM) {
		stop_writing(tcp, -errno);
		return;
	}

	if (written > 0) {
		size_t frames =
			tcp->tx.end_span ? advance_spans(tcp, (size_t)written) : (size_t)written;

		tcp->tx.head += frames;
		tcp->rx.lone_reads = 0;
	}
	tcp->tx.full = tcp_has_unwritten(tcp);
	if (!tcp->tx.full)
		tcp->tx.head = tcp->tx.tail = 0;
}

/* A full socket is tried again by the poll, and not by every send. */
bool tcp_flush(struct link *link)
{
	struct tcp_link *tcp = tcp_link(link);

	if (tcp_has_unwritten(tcp) && !tcp->tx.full)
		tcp_write(tcp);
	return !tcp->tx.full && !tcp->tx.error;
}

static NOINLINE bool make_room(struct tcp_link *tcp, size_t size)
{
	tcp_flush(&tcp->link);
	if (size <= TCP_BUFFER_BYTES - tcp->tx.tail)
		return true;
	tcp->tx.refused = true;
	return false;
}

void *tcp_reserve(struct link *link, size_t length)
{
	struct tcp_link *tcp = tcp_link(link);
	size_t size = TCP_WORD_BYTES + length;

	if (unlikely(size > TCP_BUFFER_BYTES - tcp->tx.tail) && !make_room(tcp, size))
		return NULL;
	return tcp->tx_buffer + tcp->tx.tail + TCP_WORD_BYTES;
}

void tcp_commit(struct link *link, size_t length)
{
	struct tcp_link *tcp = tcp_link(link);

	store32(tcp->tx_buffer + tcp->tx.tail, (uint32_t)length);
	tcp->tx.tail += TCP_WORD_BYTES + length;
}

static char *reserve_chunk(struct tcp_link *tcp, size_t head_length, int span_count)
{
	char *record;

	if (tcp->tx.end_span + 1 + span_count > TCP_SPANS_MAX)
		tcp_flush(&tcp->link);
	record = tcp->tx.full ? NULL : tcp_reserve(&tcp->link, TCP_WORD_BYTES + head_length);
	/* Making room may have filled the socket. */
	return tcp->tx.full ? NULL : record;
}

bool tcp_send_chunk(struct link *link, const void *head, size_t head_length,
		    const struct iovec *spans, int count, size_t length)
{
	struct tcp_link *tcp = tcp_link(link);
	char *record = reserve_chunk(tcp, head_length, count);

	if (!record) {
		tcp->tx.refused = true;
		return false;
	}
	store32(record - TCP_WORD_BYTES, TCP_CHUNK_BIT | (uint32_t)head_length);
	store32(record, (uint32_t)length);
	memcpy(record + TCP_WORD_BYTES, head, head_length);
	tcp->tx.tail += TCP_CHUNK_PREFIX_BYTES + head_length;

	tcp->spans[tcp->tx.end_span++] = buffered_rest(tcp);
	tcp->tx.head = tcp->tx.tail;
	memcpy(tcp->spans + tcp->tx.end_span, spans, (size_t)count * sizeof(*spans));
	tcp->tx.end_span += count;
	tcp->chunks[tcp->tx.chunk_count++] =
		(struct tcp_chunk){ record + TCP_WORD_BYTES, head_length, tcp->tx.end_span };
	tcp->tx.gathered += length;
	/* Scattered pages are translated here side by side, where the kernel would wait for each.
	 */
	for (int i = 1; i < count; i++)
		__builtin_prefetch(spans[i].iov_base);
	if (tcp->tx.chunk_count == TCP_GATHERED_CHUNKS || tcp->tx.gathered >= TCP_GATHERED_BYTES)
		tcp_write(tcp);
	return true;
}

static bool is_reading(const struct tcp_link *tcp, const void *prefix, size_t length)
{
	for (int i = 0; i < tcp->tx.chunk_count; i++) {
		const struct tcp_chunk *chunk = &tcp->chunks[i];

		if (chunk->end_span > tcp->tx.first_span && chunk->head_length >= length &&
		    memcmp(chunk->head, prefix, length) == 0)
			return true;
	}
	return false;
}

static void copy_spans(struct tcp_link *tcp)
{
	size_t length = 0;
	char *copy;

	for (int i = tcp->tx.first_span; i < tcp->tx.end_span; i++)
		length += tcp->spans[i].iov_len;
	copy = length ? malloc(length) : NULL;
	if (!copy) {
		stop_writing(tcp, -ENOMEM);
		return;
	}
	tcp->tx.detached = copy;
	for (int i = tcp->tx.first_span; i < tcp->tx.end_span; i++)
		copy = mempcpy(copy, tcp->spans[i].iov_base, tcp->spans[i].iov_len);
	tcp->spans[0] = (struct iovec){ tcp->tx.detached, length };
	tcp->tx.first_span = tcp->tx.chunk_count = 0;
	tcp->tx.end_span = 1;
}

/* The link is full if it copies, and so takes no other chunk until the copy has been written. */
void tcp_detach(struct link *link, const void *prefix, size_t length)
{
	struct tcp_link *tcp = tcp_link(link);

	if (!is_reading(tcp, prefix, length))
		return;
	tcp_flush(link);
	if (is_reading(tcp, prefix, length))
		copy_spans(tcp);
}

#include "drivers/tcp/link.h"

#include "engine/base/bytes.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
	SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL
};

static void end_payload(struct tcp_link *tcp)
{
	tcp->tx.span_count = 0;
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
	end_payload(tcp);
}

static ssize_t write_with_payload(struct tcp_link *tcp)
{
	struct iovec parts[LINK_SPANS_MAX + 2];
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = (size_t)tcp->tx.span_count + 2 };

	parts[0] = (struct iovec){ tcp->tx_buffer + tcp->tx.head, tcp->tx.split - tcp->tx.head };
	memcpy(parts + 1, tcp->spans + tcp->tx.first_span,
	       (size_t)tcp->tx.span_count * sizeof(*parts));
	parts[tcp->tx.span_count + 1] =
		(struct iovec){ tcp->tx_buffer + tcp->tx.split, tcp->tx.tail - tcp->tx.split };
	return sendmsg(tcp->link.fd, &message, SEND_FLAGS);
}

/* Returns how many of the written bytes came after the payload. */
static size_t advance_payload(struct tcp_link *tcp, size_t written)
{
	size_t before = min_u64(written, tcp->tx.split - tcp->tx.head);

	tcp->tx.head += before;
	written -= before;
	for (; tcp->tx.span_count; tcp->tx.span_count--, tcp->tx.first_span++) {
		struct iovec *span = &tcp->spans[tcp->tx.first_span];

		if (written < span->iov_len) {
			span->iov_base = (char *)span->iov_base + written;
			span->iov_len -= written;
			return 0;
		}
		written -= span->iov_len;
	}
	end_payload(tcp);
	return written;
}

void tcp_write(struct tcp_link *tcp)
{
	ssize_t written;

	if (unlikely(tcp->tx.error)) {
		stop_writing(tcp, tcp->tx.error);
		return;
	}
	if (tcp->tx.span_count)
		written = write_with_payload(tcp);
	else
		written = send(tcp->link.fd, tcp->tx_buffer + tcp->tx.head,
			       tcp->tx.tail - tcp->tx.head, SEND_FLAGS);
	if (written < 0 && errno != EAGAIN && errno != EINTR && errno != ENOBUFS &&
	    errno != ENOMEM) {
		stop_writing(tcp, -errno);
		return;
	}

	if (written > 0) {
		size_t frames = tcp->tx.span_count ? advance_payload(tcp, (size_t)written)
						   : (size_t)written;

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

bool tcp_send_chunk(struct link *link, const void *head, size_t head_length,
		    const struct iovec *spans, int count, size_t length)
{
	struct tcp_link *tcp = tcp_link(link);
	char *record = tcp->tx.full ? NULL : tcp_reserve(link, TCP_WORD_BYTES + head_length);

	if (!record) {
		tcp->tx.refused = true;
		return false;
	}
	store32(record - TCP_WORD_BYTES, TCP_CHUNK_BIT | (uint32_t)head_length);
	store32(record, (uint32_t)length);
	memcpy(record + TCP_WORD_BYTES, head, head_length);
	tcp->tx.tail += TCP_CHUNK_PREFIX_BYTES + head_length;

	tcp->tx.split = tcp->tx.tail;
	tcp->tx.first_span = 0;
	tcp->tx.span_count = count;
	memcpy(tcp->spans, spans, (size_t)count * sizeof(*spans));
	/* Scattered pages are translated here side by side, where the kernel would wait for each.
	 */
	for (int i = 1; i < count; i++)
		__builtin_prefetch(spans[i].iov_base);
	tcp_write(tcp);
	return true;
}

void tcp_detach(struct link *link)
{
	struct tcp_link *tcp = tcp_link(link);
	const struct iovec *spans = tcp->spans + tcp->tx.first_span;
	size_t length = 0;
	char *copy;

	for (int i = 0; i < tcp->tx.span_count; i++)
		length += spans[i].iov_len;
	if (!length || tcp->tx.detached)
		return;
	copy = malloc(length);
	if (!copy) {
		stop_writing(tcp, -ENOMEM);
		return;
	}
	tcp->tx.detached = copy;
	for (int i = 0; i < tcp->tx.span_count; i++)
		copy = mempcpy(copy, spans[i].iov_base, spans[i].iov_len);
	tcp->spans[0] = (struct iovec){ tcp->tx.detached, length };
	tcp->tx.first_span = 0;
	tcp->tx.span_count = 1;
}

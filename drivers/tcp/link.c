#include "drivers/tcp/link.h"

#include "engine/base/clock.h"
#include "engine/base/fd.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

static int tcp_poll(struct link *link)
{
	struct tcp_link *tcp = tcp_link(link);
	int work;

	/* Not counted as work: a kernel takes bytes for a stopped peer too. */
	if (unlikely(tcp_has_unwritten(tcp)))
		tcp_write(tcp);
	if (unlikely(tcp->rx.owes_ack))
		tcp_acknowledge(tcp);
	work = tcp_read(tcp);
	return unlikely(!work && tcp->tx.error) ? tcp->tx.error : work;
}

static int tcp_arm(struct link *link)
{
	struct tcp_link *tcp = tcp_link(link);
	bool wants_room = tcp_has_unwritten(tcp) || tcp->tx.refused;

	if (tcp->tx.error)
		return -EAGAIN;
	if (tcp->rx.owes_ack)
		tcp_acknowledge(tcp);
	tcp->tx.refused = false;
	return EPOLLIN | (wants_room ? EPOLLOUT : 0);
}

static void tcp_close(struct link *link)
{
	struct tcp_link *tcp = tcp_link(link);

	if (link->fd >= 0) {
		tcp_flush(link);
		shutdown(link->fd, SHUT_RDWR);
		fd_close(&link->fd);
	}
	free(tcp->tx.detached);
	free(tcp);
}

/* Any size turns off the kernel's own tuning, so "auto" must set none. */
static int size_buffer(int fd, int option, uint64_t setting)
{
	const int bytes = (int)setting;

	return setting == SETTING_AUTO ? 0
				       : setsockopt(fd, SOL_SOCKET, option, &bytes, sizeof(bytes));
}

static int tcp_adopt(const struct settings *settings, int fd, struct link **link)
{
	const int on = 1;
	struct tcp_link *tcp;

	if (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0)
		return fail_errno("setting TCP_NODELAY");
	if (size_buffer(fd, SO_SNDBUF, settings->tcp.send_buffer) < 0 ||
	    size_buffer(fd, SO_RCVBUF, settings->tcp.receive_buffer) < 0)
		return fail_errno("applying tcp.send_buffer and tcp.receive_buffer");
	tcp = malloc(sizeof(*tcp));
	if (!tcp)
		return fail(-ENOMEM, "no memory for a link");
	/* The buffers stay untouched, and so cost no memory until they are used. */
	memset(tcp, 0, offsetof(struct tcp_link, spans));
	tcp->link = (struct link){ .driver = &tcp_driver,
				   .fd = fd,
				   .frame_max = TCP_FRAME_MAX,
				   .chunk_max = TCP_CHUNK_MAX,
				   .poll_cost = LINK_COST_SYSCALL,
				   .batches = true };
	tcp->patience_ms = (unsigned int)(settings->engine.peer_timeout / 4 / MILLISECOND);
	*link = &tcp->link;
	return 0;
}

/* A new socket finds a mended network long before the kernel's backed-off retries would. */
static void tcp_attach(struct link *link)
{
	const struct tcp_link *tcp = container_of(link, struct tcp_link, link);

	if (link->has_siblings)
		setsockopt(link->fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &tcp->patience_ms,
			   sizeof(tcp->patience_ms));
}

const struct driver tcp_driver = {
	.name = "tcp",

	.reserve = tcp_reserve,
	.commit = tcp_commit,
	.flush = tcp_flush,
	.poll = tcp_poll,
	.send_chunk = tcp_send_chunk,
	.detach = tcp_detach,

	.attach = tcp_attach,
	.arm = tcp_arm,
	.close = tcp_close,

	.adopt = tcp_adopt,
};

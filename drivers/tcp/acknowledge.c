/*
 * On a socket that only receives, the kernel has no reply to carry its ACK, and sends one inside
 * every recv(): before the message is delivered. So such a link has the kernel delay its ACKs, and
 * sends them itself at its next poll. Left to the kernel's timer, they could stall a
 * sender whose congestion window is full of short packets.
 */
#include "drivers/tcp/link.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

/* Values of TCP_QUICKACK. */
enum {
	DELAY = 0,
	SEND_THEN_DELAY = 2, /* with none to send, it ends the delaying */
};

static void set_quick_ack(const struct tcp_link *tcp, int value)
{
	setsockopt(tcp->link.fd, IPPROTO_TCP, TCP_QUICKACK, &value, sizeof(value));
}

void tcp_acknowledge(struct tcp_link *tcp)
{
	set_quick_ack(tcp, SEND_THEN_DELAY);
	if (tcp->rx.lone_reads % TCP_ONE_WAY_READS == 0)
		set_quick_ack(tcp, DELAY);
	tcp->rx.owes_ack = false;
}

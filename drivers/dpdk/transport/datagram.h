/* Ethernet, IPv4 and UDP: the headers in front of every packet of ours. */
#ifndef DRIVERS_DPDK_TRANSPORT_DATAGRAM_H
#define DRIVERS_DPDK_TRANSPORT_DATAGRAM_H

#include "drivers/dpdk/transport/checksum.h"
#include "drivers/dpdk/transport/packet.h"

#include <byteswap.h>
#include <net/ethernet.h>
#include <netinet/in.h>

enum {
	MAC_TARGET_AT = 0,
	MAC_SOURCE_AT = 6,
	FRAME_TYPE_AT = 12,
	IP_VERSION_AT = ETHERNET_BYTES,
	IP_CLASS_AT = ETHERNET_BYTES + 1,
	IP_LENGTH_AT = ETHERNET_BYTES + 2,
	IP_FRAGMENT_AT = ETHERNET_BYTES + 6,
	IP_HOPS_AT = ETHERNET_BYTES + 8,
	IP_PROTOCOL_AT = ETHERNET_BYTES + 9,
	IP_CHECKSUM_AT = ETHERNET_BYTES + 10,
	IP_SOURCE_AT = ETHERNET_BYTES + 12,
	IP_TARGET_AT = ETHERNET_BYTES + 16,
	UDP_SOURCE_AT = UDP_AT,
	UDP_TARGET_AT = UDP_AT + 2,
	UDP_LENGTH_AT = UDP_AT + 4,
	UDP_CHECKSUM_AT = UDP_AT + 6,

	IP_HOPS = 64,
	HEADING_BYTES = 48, /* DATAGRAM_AT, rounded up to whole moves */
};

static ALWAYS_INLINE uint16_t load_big16(const void *from)
{
	return bswap_16(load16(from));
}

static ALWAYS_INLINE void store_big16(void *to, uint16_t value)
{
	store16(to, bswap_16(value));
}

/* One end of a path, in host order. The far end's `mac` is that of the next hop. */
struct station {
	uint8_t mac[MAC_BYTES];
	uint16_t port;
	uint32_t ip;
};

static ALWAYS_INLINE uint32_t load_ip(const void *from)
{
	return bswap_32(load32(from));
}

static ALWAYS_INLINE void store_ip(void *to, uint32_t ip)
{
	store32(to, bswap_32(ip));
}

/* What all the packets of one path share, with the sums of the parts that never change. */
struct heading {
	uint8_t bytes[HEADING_BYTES];
	uint32_t ip_sum, pseudo_sum, udp_sum;
};

void heading_make(struct heading *heading, const struct station *from, const struct station *to,
		  uint8_t traffic_class);

/* Comes before the datagram is written, since it overwrites the first few bytes of that. */
static ALWAYS_INLINE void datagram_begin(const struct heading *heading, struct packet *packet)
{
	uint16_t ip_length = bswap_16((uint16_t)(packet->length - ETHERNET_BYTES));
	uint8_t *bytes = packet->bytes;

	memcpy(bytes, heading->bytes, HEADING_BYTES);
	store16(bytes + IP_LENGTH_AT, ip_length);
	store16(bytes + IP_CHECKSUM_AT, ~checksum_fold(heading->ip_sum + ip_length));
	store_big16(bytes + UDP_LENGTH_AT, (uint16_t)(packet->length - UDP_AT));
}

/* Adds to a packet. */
void datagram_append(struct packet *packet, const uint8_t *bytes, size_t length, bool nic_sums);
uint64_t datagram_sum_in_parts(const struct packet *packet, uint32_t from);

/*
 * `sum` is that of the datagram's bytes before the even offset `from`. A NIC that is to finish the
 * checksum wants only the sum of the pseudo-header in its place.
 */
static ALWAYS_INLINE void datagram_finish(const struct heading *heading, struct packet *packet,
					  uint64_t sum, uint32_t from, bool nic_sums)
{
	uint64_t udp_length = bswap_16((uint16_t)(packet->length - UDP_AT));
	uint16_t checksum;

	if (nic_sums) {
		checksum = checksum_fold(heading->pseudo_sum + udp_length);
	} else {
		sum += packet->summed_to
			       ? datagram_sum_in_parts(packet, from)
			       : checksum_add(packet->bytes + from, packet->length - from);
		checksum = ~checksum_fold(heading->udp_sum + 2 * udp_length + sum);
		checksum =
			checksum ? checksum : CHECKSUM_INTACT; /* 0 would mean that there is none */
	}
	store16(packet->bytes + UDP_CHECKSUM_AT, checksum);
	packet->nic_sums = nic_sums;
}

enum frame_kind {
	KIND_DATAGRAM,
	KIND_ARP,
	KIND_ICMP,
	KIND_FOREIGN,
	KIND_MALFORMED,
};

/*
 * Checks all but the UDP checksum, and cuts off any padding. Fragments and IP options are nothing
 * that a peer sends, so they count as foreign.
 */
enum frame_kind datagram_inspect(struct packet *packet, const struct station *self);

/*
 * For a KIND_DATAGRAM. One that has no checksum is not trusted. `target` is where the payload is
 * likely to be copied next, or NULL.
 */
bool datagram_is_intact(const struct packet *packet, void *target);

#endif

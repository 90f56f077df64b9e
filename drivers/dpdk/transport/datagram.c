#include "drivers/dpdk/transport/datagram.h"

#include "engine/base/copy.h"

#include <netinet/ip.h>

enum {
	PLAIN_IPV4 = 0x45, /* version 4, and five words of header */
	ADDRESSES_BYTES = 8,
};

void heading_make(struct heading *heading, const struct station *from, const struct station *to,
		  uint8_t traffic_class)
{
	uint8_t *bytes = memset(heading->bytes, 0, sizeof(heading->bytes));

	memcpy(bytes + MAC_TARGET_AT, to->mac, MAC_BYTES);
	memcpy(bytes + MAC_SOURCE_AT, from->mac, MAC_BYTES);
	store_big16(bytes + FRAME_TYPE_AT, ETHERTYPE_IP);
	bytes[IP_VERSION_AT] = PLAIN_IPV4;
	/* Nothing here answers a congestion mark, so no packet may invite one. */
	bytes[IP_CLASS_AT] = traffic_class & ~IPTOS_ECN_MASK;
	store_big16(bytes + IP_FRAGMENT_AT, IP_DF);
	bytes[IP_HOPS_AT] = IP_HOPS;
	bytes[IP_PROTOCOL_AT] = IPPROTO_UDP;
	store_ip(bytes + IP_SOURCE_AT, from->ip);
	store_ip(bytes + IP_TARGET_AT, to->ip);
	store_big16(bytes + UDP_SOURCE_AT, from->port);
	store_big16(bytes + UDP_TARGET_AT, to->port);

	heading->ip_sum = checksum_fold(checksum_add(bytes + ETHERNET_BYTES, IP_BYTES));
	heading->pseudo_sum = checksum_fold(checksum_add(bytes + IP_SOURCE_AT, ADDRESSES_BYTES) +
					    bswap_16(IPPROTO_UDP));
	heading->udp_sum =
		checksum_fold(heading->pseudo_sum + checksum_add(bytes + UDP_AT, UDP_BYTES));
}

void datagram_append(struct packet *packet, const uint8_t *bytes, size_t length, bool nic_sums)
{
	uint32_t at = packet->length;

	packet->length += length;
	if (nic_sums || length < CHECKSUM_SHORT_BYTES ||
	    (packet->summed_to && packet->summed_to != at)) {
		copy_bytes(packet->bytes + at, bytes, length);
		return;
	}
	if (!packet->summed_to)
		packet->summed_from = (uint16_t)at;
	packet->summed_to = (uint16_t)packet->length;
	packet->sum =
		checksum_fold((uint64_t)packet->sum +
			      checksum_at(at, checksum_copy(packet->bytes + at, bytes, length)));
}

uint64_t datagram_sum_in_parts(const struct packet *packet, uint32_t from)
{
	uint32_t end = packet->summed_to;

	return checksum_add(packet->bytes + from, packet->summed_from - from) + packet->sum +
	       checksum_at(end, checksum_add(packet->bytes + end, packet->length - end));
}

/*
 * Here and below, no load crosses a multiple of 16. A software device has only just stored these
 * bytes in such pieces, and a load that spans two of them waits until both have reached the cache.
 */
static bool has_intact_ip_header(const uint8_t *bytes)
{
	return checksum_fold(load16(bytes + ETHERNET_BYTES) +
			     checksum_of_word(load64(bytes + IP_LENGTH_AT)) +
			     checksum_of_word(load64(bytes + IP_CHECKSUM_AT)) +
			     load16(bytes + UDP_AT - 2)) == CHECKSUM_INTACT;
}

static bool is_addressed_to(const uint8_t *bytes, uint32_t ip)
{
	return load_big16(bytes + IP_TARGET_AT) == ip >> 16 &&
	       load_big16(bytes + IP_TARGET_AT + 2) == (uint16_t)ip;
}

enum frame_kind datagram_inspect(struct packet *packet, const struct station *self)
{
	const uint8_t *bytes = packet->bytes;
	uint32_t length;

	/* ARP, ICMP and UDP all need this much. */
	if (unlikely(packet->length < DATAGRAM_AT))
		return KIND_MALFORMED;
	if (unlikely(load_big16(bytes + FRAME_TYPE_AT) != ETHERTYPE_IP))
		return load_big16(bytes + FRAME_TYPE_AT) == ETHERTYPE_ARP ? KIND_ARP : KIND_FOREIGN;
	if (unlikely(memcmp(bytes + MAC_TARGET_AT, self->mac, MAC_BYTES) != 0 ||
		     bytes[IP_VERSION_AT] != PLAIN_IPV4))
		return KIND_FOREIGN;

	length = ETHERNET_BYTES + load_big16(bytes + IP_LENGTH_AT);
	if (unlikely(length < DATAGRAM_AT || length > packet->length ||
		     !has_intact_ip_header(bytes)))
		return KIND_MALFORMED;
	packet->length = length;
	if (unlikely(!is_addressed_to(bytes, self->ip) ||
		     (load_big16(bytes + IP_FRAGMENT_AT) & (IP_MF | IP_OFFMASK))))
		return KIND_FOREIGN;
	if (unlikely(bytes[IP_PROTOCOL_AT] != IPPROTO_UDP))
		return bytes[IP_PROTOCOL_AT] == IPPROTO_ICMP ? KIND_ICMP : KIND_FOREIGN;
	if (unlikely(load_big16(bytes + UDP_TARGET_AT) != self->port))
		return KIND_FOREIGN;
	return load_big16(bytes + UDP_LENGTH_AT) == length - UDP_AT ? KIND_DATAGRAM
								    : KIND_MALFORMED;
}

bool datagram_is_intact(const struct packet *packet, void *target)
{
	const size_t rest_at = IP_TARGET_AT + 2;
	const uint8_t *bytes = packet->bytes;
	size_t rest = packet->length - rest_at;
	uint64_t sum = (uint64_t)bswap_16(IPPROTO_UDP) + load16(bytes + UDP_LENGTH_AT) +
		       load32(bytes + IP_SOURCE_AT) + load16(bytes + IP_TARGET_AT);

	if (unlikely(!load16(bytes + UDP_CHECKSUM_AT)))
		return false;
	if (packet->nic_sums)
		return true;
	sum += rest < CHECKSUM_SHORT_BYTES ? checksum_add_short(bytes + rest_at, rest)
					   : checksum_add_long(bytes + rest_at, rest, target);
	return checksum_fold(sum) == CHECKSUM_INTACT;
}

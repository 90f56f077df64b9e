#include "drivers/dpdk/transport/neighbour.h"

#include <net/if_arp.h>
#include <netinet/ip_icmp.h>

enum {
	ARP_MEDIUM_AT = ETHERNET_BYTES,
	ARP_PROTOCOL_AT = ETHERNET_BYTES + 2,
	ARP_MAC_BYTES_AT = ETHERNET_BYTES + 4,
	ARP_IP_BYTES_AT = ETHERNET_BYTES + 5,
	ARP_OPERATION_AT = ETHERNET_BYTES + 6,
	ARP_SENDER_MAC_AT = ETHERNET_BYTES + 8,
	ARP_SENDER_IP_AT = ETHERNET_BYTES + 14,
	ARP_TARGET_MAC_AT = ETHERNET_BYTES + 18,
	ARP_TARGET_IP_AT = ETHERNET_BYTES + 24,

	ICMP_TYPE_AT = ETHERNET_BYTES + IP_BYTES,
	ICMP_CODE_AT = ICMP_TYPE_AT + 1,
	ICMP_CHECKSUM_AT = ICMP_TYPE_AT + 2,
};

static bool is_group(const uint8_t *mac)
{
	return *mac & 1;
}

/* Not every device pads a short frame itself. */
static void pad(struct packet *packet)
{
	if (packet->length < ETH_ZLEN) {
		memset(packet->bytes + packet->length, 0, ETH_ZLEN - packet->length);
		packet->length = ETH_ZLEN;
	}
	packet->nic_sums = false;
}

static void write_arp(struct packet *packet, uint16_t operation, const struct station *self,
		      const struct station *target)
{
	uint8_t *bytes = packet->bytes;

	memcpy(bytes + MAC_TARGET_AT, target->mac, MAC_BYTES);
	memcpy(bytes + MAC_SOURCE_AT, self->mac, MAC_BYTES);
	store_big16(bytes + FRAME_TYPE_AT, ETHERTYPE_ARP);
	store_big16(bytes + ARP_MEDIUM_AT, ARPHRD_ETHER);
	store_big16(bytes + ARP_PROTOCOL_AT, ETHERTYPE_IP);
	bytes[ARP_MAC_BYTES_AT] = MAC_BYTES;
	bytes[ARP_IP_BYTES_AT] = sizeof(self->ip);
	store_big16(bytes + ARP_OPERATION_AT, operation);
	memcpy(bytes + ARP_SENDER_MAC_AT, self->mac, MAC_BYTES);
	store_ip(bytes + ARP_SENDER_IP_AT, self->ip);
	memcpy(bytes + ARP_TARGET_MAC_AT, target->mac, MAC_BYTES);
	store_ip(bytes + ARP_TARGET_IP_AT, target->ip);
	packet->length = ARP_TARGET_IP_AT + sizeof(self->ip);
	pad(packet);
}

void arp_ask(struct packet *packet, const struct station *self, uint32_t ip)
{
	write_arp(packet, ARPOP_REQUEST, self, &(struct station){ .ip = ip });
	memset(packet->bytes + MAC_TARGET_AT, 0xff, MAC_BYTES);
}

static struct station sender_of(const struct packet *packet)
{
	struct station sender = { .ip = load_ip(packet->bytes + ARP_SENDER_IP_AT) };

	memcpy(sender.mac, packet->bytes + ARP_SENDER_MAC_AT, MAC_BYTES);
	return sender;
}

bool arp_read_sender(const struct packet *packet, struct station *sender)
{
	const uint8_t *bytes = packet->bytes;

	*sender = sender_of(packet);
	return load_big16(bytes + ARP_MEDIUM_AT) == ARPHRD_ETHER &&
	       load_big16(bytes + ARP_PROTOCOL_AT) == ETHERTYPE_IP &&
	       bytes[ARP_MAC_BYTES_AT] == MAC_BYTES &&
	       bytes[ARP_IP_BYTES_AT] == sizeof(sender->ip) && !is_group(sender->mac);
}

bool arp_answer(struct packet *packet, const struct station *self)
{
	struct station asker = sender_of(packet);

	/* Some devices show a port its own broadcasts. */
	if (load_big16(packet->bytes + ARP_OPERATION_AT) != ARPOP_REQUEST ||
	    load_ip(packet->bytes + ARP_TARGET_IP_AT) != self->ip ||
	    memcmp(asker.mac, self->mac, MAC_BYTES) == 0)
		return false;
	write_arp(packet, ARPOP_REPLY, self, &asker);
	return true;
}

static void swap(uint8_t *first, uint8_t *second, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		uint8_t byte = first[i];

		first[i] = second[i];
		second[i] = byte;
	}
}

static void renew_checksum(uint8_t *bytes, size_t length, uint8_t *checksum)
{
	store16(checksum, 0);
	store16(checksum, ~checksum_fold(checksum_add(bytes, length)));
}

bool icmp_answer(struct packet *packet)
{
	uint8_t *bytes = packet->bytes;
	size_t length = packet->length - ICMP_TYPE_AT;

	if (bytes[ICMP_TYPE_AT] != ICMP_ECHO || bytes[ICMP_CODE_AT] ||
	    is_group(bytes + MAC_SOURCE_AT) ||
	    checksum_fold(checksum_add(bytes + ICMP_TYPE_AT, length)) != CHECKSUM_INTACT)
		return false;
	swap(bytes + MAC_TARGET_AT, bytes + MAC_SOURCE_AT, MAC_BYTES);
	swap(bytes + IP_TARGET_AT, bytes + IP_SOURCE_AT, sizeof(uint32_t));
	bytes[IP_HOPS_AT] = IP_HOPS;
	renew_checksum(bytes + ETHERNET_BYTES, IP_BYTES, bytes + IP_CHECKSUM_AT);
	bytes[ICMP_TYPE_AT] = ICMP_ECHOREPLY;
	renew_checksum(bytes + ICMP_TYPE_AT, length, bytes + ICMP_CHECKSUM_AT);
	pad(packet);
	return true;
}

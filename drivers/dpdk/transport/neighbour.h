/* What any host on an Ethernet owes its neighbours: ARP, and an answer to ping. */
#ifndef DRIVERS_DPDK_TRANSPORT_NEIGHBOUR_H
#define DRIVERS_DPDK_TRANSPORT_NEIGHBOUR_H

#include "drivers/dpdk/transport/datagram.h"

/* Fills an empty packet. Asking for one's own address announces it. */
void arp_ask(struct packet *packet, const struct station *self, uint32_t ip);

/* Who sent a KIND_ARP. Returns false if it is not about IPv4 on Ethernet, or names no one host. */
bool arp_read_sender(const struct packet *packet, struct station *sender);

/*
 * Both turn a packet into its answer, or return false if it needs none. The first takes one whose
 * sender could be read, and the second a KIND_ICMP.
 */
bool arp_answer(struct packet *packet, const struct station *self);
bool icmp_answer(struct packet *packet);

#endif

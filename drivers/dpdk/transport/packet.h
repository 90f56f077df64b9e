/* One Ethernet frame, in one piece. */
#ifndef DRIVERS_DPDK_TRANSPORT_PACKET_H
#define DRIVERS_DPDK_TRANSPORT_PACKET_H

#include "engine/base/rcu.h"

#include <stdbool.h>
#include <stdint.h>

enum {
	MAC_BYTES = 6,
	ETHERNET_BYTES = 14,
	IP_BYTES = 20,
	UDP_BYTES = 8,
	UDP_AT = ETHERNET_BYTES + IP_BYTES,
	DATAGRAM_AT = UDP_AT + UDP_BYTES,
};

struct packet {
	struct cds_wfcq_node node; /* while it is being handed to another lane */
	uint8_t *bytes;
	uint32_t length;
	uint16_t summed_from, summed_to, sum; /* a range that was summed as it was copied in */
	uint8_t users; /* all on one lane: a stream that may resend it, and the outgoing burst */
	bool nic_sums; /* the NIC has checked its UDP checksum, or is to finish it */
	bool is_on_heap;
	bool may_be_kept; /* it has arrived, and whoever receives it ends with carrier_put() */
	uint8_t queue;	  /* that it arrived on */
};

#endif

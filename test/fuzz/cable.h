/*
 * Two NICs and the cable between them, in place of DPDK. All of the driver but its ethdev module
 * runs on them. Every packet that they are given must be well formed, and every buffer come back.
 */
#ifndef TEST_FUZZ_CABLE_H
#define TEST_FUZZ_CABLE_H

#include "drivers/dpdk/nic.h"
#include "test/fuzz/input.h"

enum {
	CABLE_MTU = 1500,
	CABLE_FRAME_MAX = ETHERNET_BYTES + CABLE_MTU + 100,
};

struct parcel {
	size_t length;
	uint8_t bytes[CABLE_FRAME_MAX];
};

/* Gives each side of the prepared pair its NIC. */
void cable_plug(void);
/* The engines are closed. */
void cable_unplug(void);

/* Of the packets on their way to a side, the one at `place` modulo their number; or NULL. */
struct parcel *cable_peek(int side, unsigned int place);
void cable_drop(int side, unsigned int place);
void cable_add(int side, const struct parcel *parcel);
/* The side's next `count` requests for buffers, or to send, fail. */
void cable_starve(int side, unsigned int count);

/* Makes the checksums of IP, and of UDP or ICMP, right, as far as the packet has those. */
void parcel_seal(struct parcel *parcel);

#endif

/* What follows the UDP header, little-endian. docs/wire.md describes each field. */
#ifndef DRIVERS_DPDK_TRANSPORT_HEADER_H
#define DRIVERS_DPDK_TRANSPORT_HEADER_H

#include "drivers/dpdk/transport/datagram.h"

/* Offsets from the start of the frame. */
enum {
	TYPE_AT = DATAGRAM_AT,
	FLAGS_AT = DATAGRAM_AT + 1,
	CREDIT_AT = DATAGRAM_AT + 2,
	DELAY_AT = DATAGRAM_AT + 4,
	CONNECTION_AT = DATAGRAM_AT + 6,
	SEQUENCE_AT = DATAGRAM_AT + 14,
	ACK_AT = DATAGRAM_AT + 18,
	SERIAL_AT = DATAGRAM_AT + 22,
	ECHO_AT = DATAGRAM_AT + 26,
	PAYLOAD_AT = DATAGRAM_AT + 30,
};

enum packet_type {
	PACKET_DATA = 1,
	PACKET_ACK,   /* its payload has a bit for each packet after the first missing one */
	PACKET_PROBE, /* the same, and it asks for an ACK */
	/* The handshake's test of the path, which no stream sees. */
	PACKET_TRIAL,
	PACKET_VERDICT,
};

enum packet_flag {
	FLAG_PRESSING = 1 << 0, /* its sender is filling its window, and wants an ACK at once */
	FLAG_GAPS = 1 << 1,	/* more has arrived than it reports, so its echo proves no loss */
};

enum {
	DELAY_SHIFT = 10, /* its unit is about a microsecond */
	CREDIT_MIN = 2,
	CREDIT_MAX = 384,
};

/* Sequence numbers and serials wrap around. */
static ALWAYS_INLINE bool precedes(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

#endif

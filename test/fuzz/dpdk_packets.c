/* Packets for the dpdk driver: Ethernet, ARP, ICMP, UDP, its streams and their records. */
#include "drivers/dpdk/transport/neighbour.h"
#include "drivers/dpdk/transport/records.h"
#include "test/fuzz/cable.h"
#include "test/fuzz/exchanges.h"
#include "test/fuzz/mischief.h"

#include <netinet/ip_icmp.h>

enum {
	FIRST_HAS_LEAST_MTU = 1 << 0,
	FIRST_HAS_TCP = 1 << 1,
};

static bool run(struct input input)
{
	uint8_t first = take_byte(&input);
	bool is_good;

	pair_prepare(first & FIRST_HAS_TCP ? "dpdk,tcp" : "dpdk");
	cable_plug();
	if (first & FIRST_HAS_LEAST_MTU)
		pair.sides[0].settings.dpdk.mtu = MTU_MIN;
	is_good = script_run(&(struct venue){ .play = mischief_play }, first, input);
	cable_unplug();
	return is_good;
}

static void sow_injection(struct nursery *nursery, const struct packet *packet)
{
	struct draft draft = { 0 };

	draft_byte(&draft, 0);
	draft_move(&draft, (struct move){ MOVE_INJECT });
	draft_block(&draft, packet->bytes, packet->length);
	sow_draft(nursery, &draft);
}

static void sow_neighbours(struct nursery *nursery)
{
	const struct station gateway = { { 2, 0, 0, 0, 0, 9 }, 0, 0xc00002fe };
	const struct station listener = { { 2 }, 0, 0xc0000201 };
	uint8_t bytes[PAYLOAD_AT] = { 0 };
	struct packet packet = { .bytes = bytes, .length = sizeof(bytes) };
	struct heading heading;

	heading_make(&heading, &gateway, &listener, 0);
	datagram_begin(&heading, &packet);
	bytes[IP_PROTOCOL_AT] = IPPROTO_ICMP;
	bytes[UDP_AT] = ICMP_ECHO;
	sow_injection(nursery, &packet);

	arp_ask(&packet, &gateway, listener.ip);
	sow_injection(nursery, &packet);
}

/* The move meets the packets of a message, or if `is_late` their acknowledgement. */
static void sow_mischief(struct nursery *nursery, struct move move, bool is_late)
{
	struct draft draft = { 0 };

	draft_byte(&draft, move.kind % 2 ? FIRST_HAS_LEAST_MTU : FIRST_HAS_TCP);
	draft_message(&draft, 1, KIB(6), 0);
	draft_move(&draft, (struct move){ MOVE_STEP, 1 });
	if (is_late) {
		draft_move(&draft, (struct move){ MOVE_DROP, 0, .c = 1 });
		draft_move(&draft, (struct move){ MOVE_STEP, 0 });
	}
	move.side = is_late;
	draft_move(&draft, move);
	draft_move(&draft, (struct move){ MOVE_WAIT, 0, 1, .x = KIB(20) });
	nursery->take(nursery, move.kind == MOVE_POKE ? CROP_MISHAP : CROP_SEED, draft.bytes,
		      draft.length);
}

static void sow_pokes(struct nursery *nursery, uint8_t field)
{
	static const uint16_t changes[] = { NUMBER_SMALL | 1, NUMBER_SMALL | CREDIT_MAX,
					    NUMBER_POWER | 31 << 8 };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(changes); i++)
		sow_mischief(nursery, (struct move){ MOVE_POKE, .b = field, .x = changes[i / 2] },
			     i % 2);
}

static void sow(struct nursery *nursery)
{
	static const uint8_t fields[] = { TYPE_AT,   CREDIT_AT, SEQUENCE_AT, ACK_AT,
					  SERIAL_AT, ECHO_AT,	PAYLOAD_AT };

	sow_exchanges(nursery, 0);
	sow_neighbours(nursery);
	for (unsigned int kind = MOVE_DROP; kind <= MOVE_STARVE; kind++)
		sow_mischief(nursery, (struct move){ kind, .b = 3 }, false);
	sow_mischief(nursery, (struct move){ MOVE_RESIZE, .x = PAYLOAD_AT + 2 }, true);
	for (size_t i = 0; i < sizeof(fields); i++)
		sow_pokes(nursery, fields[i]);
	sow_moves(nursery, MISCHIEF_END);
}

const struct target dpdk_packets_target = { "dpdk_packets", sow, run, 1000, true };

#include "test/fuzz/cable.h"

#include "drivers/dpdk/library.h"
#include "drivers/dpdk/port.h"
#include "test/fuzz/pair.h"
#include "test/fuzz/target.h"
#include "test/fuzz/world.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	QUEUES = 2,
	PARCELS_MAX = 512,
};

struct nic {
	unsigned int count, refusals;
	struct parcel *coming[PARCELS_MAX];
};

static struct nic nics[2];
static long buffers_out;

/* RFC 1071 at its plainest, so that it shares no mistake with the driver's. */
static uint16_t sum_of(uint32_t sum, const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i + 1 < length; i += 2)
		sum += load_big16(bytes + i);
	if (length % 2)
		sum += (uint32_t)bytes[length - 1] << 8;
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return (uint16_t)sum;
}

/* `field` lies among the bytes. */
static void set_checksum(uint8_t *field, uint32_t start, const uint8_t *bytes, size_t length)
{
	store16(field, 0);
	store_big16(field, ~sum_of(start, bytes, length));
}

void parcel_seal(struct parcel *parcel)
{
	uint8_t *bytes = parcel->bytes;
	size_t end = ETHERNET_BYTES + load_big16(bytes + IP_LENGTH_AT);

	if (parcel->length < DATAGRAM_AT || load_big16(bytes + FRAME_TYPE_AT) != ETHERTYPE_IP)
		return;
	set_checksum(bytes + IP_CHECKSUM_AT, 0, bytes + ETHERNET_BYTES, IP_BYTES);
	if (end < DATAGRAM_AT || end > parcel->length)
		return;
	if (bytes[IP_PROTOCOL_AT] == IPPROTO_ICMP) {
		set_checksum(bytes + UDP_AT + 2, 0, bytes + UDP_AT, end - UDP_AT);
		return;
	}
	set_checksum(bytes + UDP_CHECKSUM_AT, (uint32_t)(IPPROTO_UDP + end - UDP_AT),
		     bytes + IP_SOURCE_AT, end - IP_SOURCE_AT);
	if (!load16(bytes + UDP_CHECKSUM_AT))
		store16(bytes + UDP_CHECKSUM_AT, UINT16_MAX);
}

struct parcel *cable_peek(int side, unsigned int place)
{
	return nics[side].count ? nics[side].coming[place % nics[side].count] : NULL;
}

void cable_drop(int side, unsigned int place)
{
	struct nic *nic = &nics[side];

	place %= nic->count;
	free(nic->coming[place]);
	memmove(&nic->coming[place], &nic->coming[place + 1],
		(--nic->count - place) * sizeof(*nic->coming));
}

void cable_add(int side, const struct parcel *parcel)
{
	struct nic *nic = &nics[side];

	if (nic->count < PARCELS_MAX)
		nic->coming[nic->count++] =
			exact_copy((struct input){ (const uint8_t *)parcel, sizeof(*parcel) });
}

void cable_starve(int side, unsigned int count)
{
	nics[side].refusals = count;
}

static bool refuses(struct nic *nic)
{
	return nic->refusals && nic->refusals--;
}

/* It has no more room than it needs, so that ASan sees any overrun. */
static struct packet *new_packet(unsigned int queue, size_t room)
{
	struct packet *packet = malloc(sizeof(*packet) + room);

	REQUIRE(packet != NULL);
	*packet = (struct packet){ .bytes = memset(packet + 1, 0, room),
				   .users = 1,
				   .queue = (uint8_t)queue };
	buffers_out++;
	return packet;
}

static bool allocate(struct nic *nic, unsigned int queue, int cache, struct packet **packets,
		     unsigned int count)
{
	if (refuses(nic))
		return false;
	for (unsigned int i = 0; i < count; i++)
		packets[i] = new_packet(queue, ETHERNET_BYTES + CABLE_MTU);
	return true;
}

static void release(struct nic *nic, int cache, struct packet **packets, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		free(packets[i]);
	buffers_out -= count;
}

/* The UDP source port picks the queue, as a NIC's hash does. */
static unsigned int receive(struct nic *nic, unsigned int queue, int cache, struct packet **packets,
			    unsigned int most)
{
	unsigned int count = 0;

	for (unsigned int place = 0; place < nic->count && count < most;) {
		const struct parcel *parcel = nic->coming[place];

		if (parcel->bytes[UDP_SOURCE_AT + 1] % QUEUES != queue) {
			place++;
			continue;
		}
		packets[count] = new_packet(queue, max_u64(parcel->length, ETH_ZLEN));
		packets[count]->length = (uint32_t)parcel->length;
		memcpy(packets[count++]->bytes, parcel->bytes, parcel->length);
		cable_drop((int)(nic - nics), place);
	}
	return count;
}

static unsigned int transmit(struct nic *nic, unsigned int queue, int cache,
			     struct packet **packets, unsigned int count)
{
	if (refuses(nic))
		return 0;
	for (unsigned int i = 0; i < count; i++) {
		struct parcel parcel = { .length = packets[i]->length };

		REQUIRE(parcel.length >= ETH_ZLEN && parcel.length <= CABLE_FRAME_MAX);
		memcpy(parcel.bytes, packets[i]->bytes, parcel.length);
		parcel_seal(&parcel);
		REQUIRE(!memcmp(parcel.bytes, packets[i]->bytes, parcel.length));
		cable_add(nic == nics, &parcel);
		if (!--packets[i]->users)
			release(nic, cache, &packets[i], 1);
	}
	return count;
}

static bool is_eal_started(void)
{
	return true;
}

static int set_alarm(uint64_t microseconds, void (*run)(void *arg), void *arg)
{
	world_set_alarm(microseconds * MICROSECOND, run, arg);
	return 0;
}

static int find(const char *name, struct nic **nic, struct nic_facts *facts)
{
	uint8_t side = *name == '1';

	*nic = &nics[side];
	*facts = (struct nic_facts){ .mac = { 2, 0, 0, 0, 0, side },
				     .numa_node = -1,
				     .queues_max = QUEUES };
	snprintf(facts->name, sizeof(facts->name), "cable%u", side);
	return 0;
}

static int configure(struct nic *nic, struct nic_layout *layout)
{
	return 0;
}

static int start(struct nic *nic)
{
	return 0;
}

static void stop(struct nic *nic)
{
	while (nic->count)
		cable_drop((int)(nic - nics), 0);
}

static struct nic_status status(struct nic *nic)
{
	return (struct nic_status){ .is_up = true };
}

static struct nic_losses losses(struct nic *nic)
{
	return (struct nic_losses){ 0 };
}

static const struct nic_ops cable_ops = {
	.release = "cable",
	.is_eal_started = is_eal_started,
	.set_alarm = set_alarm,
	.find = find,
	.configure = configure,
	.start = start,
	.stop = stop,
	.status = status,
	.losses = losses,
	.receive = receive,
	.send = transmit,
	.allocate = allocate,
	.free = release,
};

/* A process sets each port up only once. Doing that ahead makes the first input like any other. */
static void set_ports_up(void)
{
	ethdev = cable_ops;
	for (int side = 0; side < 2; side++) {
		struct dpdk_port *port;

		REQUIRE(dpdk_port_open(&pair.sides[side].settings, &port) == 0);
		dpdk_port_close(port);
	}
	cable_unplug();
	world_reset();
}

void cable_plug(void)
{
	pair_set("dpdk.queues", "2");
	pair_set("dpdk.gateway", "192.0.2.254");
	for (int side = 0; side < 2; side++) {
		struct settings *settings = &pair.sides[side].settings;

		settings->dpdk.port[0] = (char)('0' + side);
		settings->dpdk.address = (struct ip_in_subnet){ 0xc0000201 + (uint32_t)side, 24 };
		settings->dpdk.mtu = CABLE_MTU;
	}
	if (!ethdev.release)
		set_ports_up();
}

void cable_unplug(void)
{
	/* The keeper's last alarm finds no port, and sets no other. */
	world_pass_time(SECOND);
	for (int side = 0; side < 2; side++) {
		stop(&nics[side]);
		nics[side].refusals = 0;
	}
	REQUIRE(buffers_out == 0);
}

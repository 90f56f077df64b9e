#include "test/unit/dpdk/network.h"

#include <stdlib.h>

#define TICK MICROSECOND
#define NIC_QUEUE_TIME (100 * MICROSECOND)

enum {
	ENDS_MAX = 2 * HOSTS_MAX,
	TAPE_BYTES = 1 << 18,
	HEAD_BYTES = 20,
	PORT = 22342,
};

struct flight {
	struct list node;
	uint64_t due;
	struct packet packet;
};

struct record {
	bool is_chunk;
	size_t length;
	const uint8_t *bytes;
};

struct weather weather;
struct host hosts[HOSTS_MAX];
uint64_t now;

static struct end *ends[ENDS_MAX];
static unsigned int hosts_used, end_count;
static uint64_t state;
static int64_t buffers_out;
static uint8_t tape[TAPE_BYTES];

static uint64_t mix(uint64_t x)
{
	x = (x ^ x >> 31) * UINT64_C(0x9e3779b97f4a7c15);
	x = (x ^ x >> 29) * UINT64_C(0xd6e8feb86659fd93);
	return x ^ x >> 32;
}

uint64_t network_random(void)
{
	return mix(state += UINT64_C(0x2545f4914f6cdd1d));
}

static bool happens(double chance)
{
	return chance > 0 && (double)(network_random() >> 11) < chance * (double)(1ULL << 53);
}

static uint64_t wire_time(uint64_t bytes)
{
	return bytes * 8 / GIGABITS;
}

double network_load(uint64_t bytes, uint64_t time)
{
	return (double)wire_time(bytes) / (double)time;
}

/* Exactly as long as it may be, so that a sanitizer sees any overrun. */
static struct flight *new_flight(size_t room)
{
	struct flight *flight = malloc(sizeof(*flight) + room);

	assert_non_null(flight);
	flight->packet = (struct packet){ .bytes = (uint8_t *)(flight + 1), .users = 1 };
	return flight;
}

static bool allocate(struct carrier *carrier, struct packet **packets, unsigned int count)
{
	if (happens(weather.shortage))
		return false;
	for (unsigned int i = 0; i < count; i++)
		packets[i] = &new_flight(ETHERNET_BYTES + weather.mtu)->packet;
	buffers_out += count;
	return true;
}

static void release(struct carrier *carrier, struct packet **packets, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		free(container_of(packets[i], struct flight, packet));
	buffers_out -= count;
}

static void schedule(struct list *flights, const struct packet *packet, uint64_t due)
{
	struct flight *flight = new_flight(packet->length);
	struct list *later = flights;

	memcpy(flight->packet.bytes, packet->bytes, packet->length);
	flight->packet.length = packet->length;
	flight->due = due;
	while (later->prev != flights && container_of(later->prev, struct flight, node)->due > due)
		later = later->prev;
	list_append(later, &flight->node);
}

static struct flight *next_due(struct list *flights)
{
	if (list_is_empty(flights) || container_of(flights->next, struct flight, node)->due > now)
		return NULL;
	return container_of(list_pop(flights), struct flight, node);
}

static void carry(struct host *from, const struct packet *packet)
{
	struct host *to = &hosts[(uint8_t)load_ip(packet->bytes + IP_TARGET_AT) - 1];
	bool is_doomed = from->doomed > 0;

	assert_in_range(packet->length, ETH_ZLEN, ETHERNET_BYTES + weather.mtu);
	/* Hosts poll out of step with each other. */
	if (from->sends_until < now)
		from->sends_until = now + network_random() % TICK;
	from->sends_until += wire_time(packet->length);
	from->doomed -= is_doomed;
	if (is_doomed || from->is_cut_off || to->is_cut_off ||
	    packet->length > weather.longest_carried || happens(weather.loss))
		from->lost++;
	else
		schedule(&to->at_switch, packet, from->sends_until + from->cable_time);
}

static void forward(struct host *to, struct packet *packet, uint64_t time)
{
	uint64_t queue = to->switch_until - min_u64(time, to->switch_until), due;

	if (queue + wire_time(packet->length) > wire_time(weather.switch_bytes)) {
		to->switch_drops++;
		return;
	}
	to->longest_queue = max_u64(to->longest_queue, queue);
	to->switch_until = time + queue + wire_time(packet->length);
	due = to->switch_until + to->cable_time;
	if (happens(weather.duplication))
		schedule(&to->coming, packet, due + network_random() % (100 * MICROSECOND));
	if (happens(weather.reordering))
		due += network_random() % weather.reorder_time;
	if (happens(weather.corruption))
		packet->bytes[network_random() % packet->length] ^= 1 + network_random() % 255;
	schedule(&to->coming, packet, due);
}

static unsigned int send_burst(struct carrier *carrier, struct packet **packets, unsigned int count)
{
	struct host *host = container_of(carrier, struct host, carrier);
	unsigned int taken = 0;

	for (; taken < count && host->sends_until < now + NIC_QUEUE_TIME; taken++) {
		carry(host, packets[taken]);
		if (!--packets[taken]->users)
			release(carrier, &packets[taken], 1);
	}
	return taken;
}

void network_open(uint64_t seed, unsigned int host_count, uint32_t mtu)
{
	static const struct carrier_ops ops = { allocate, release, send_burst };
	const struct carrier_spec spec = { .ops = &ops,
					   .budget = 1024,
					   .capacity = RECEIVE_RING / 2,
					   .allowance = 50 * MICROSECOND };

	state = seed;
	now = SECOND;
	weather = (struct weather){ .switch_bytes = 2 * MILLISECOND * GIGABITS / 8,
				    .mtu = mtu,
				    .longest_carried = UINT32_MAX };
	hosts_used = host_count;
	buffers_out = end_count = 0;
	for (size_t i = 0; i < sizeof(tape); i += sizeof(uint64_t))
		store64(tape + i, network_random());
	for (unsigned int i = 0; i < host_count; i++) {
		struct host *host = memset(&hosts[i], 0, sizeof(*host));

		carrier_init(&host->carrier, &spec);
		host->station = (struct station){ { 2, 0, 0, 0, 0, i }, PORT, 0xc0000201 + i };
		host->cable_time = 5 * MICROSECOND;
		list_init(&host->at_switch);
		list_init(&host->coming);
		list_init(&host->arrived);
	}
}

static void free_flights(struct list *flights)
{
	for (struct list *node; (node = list_pop(flights));)
		free(container_of(node, struct flight, node));
}

void network_close(void)
{
	while (end_count--) {
		records_close(&ends[end_count]->records);
		free(ends[end_count]);
	}
	for (struct host *host = hosts; host < hosts + hosts_used; host++) {
		assert_int_equal(host->carrier.kept, 0);
		assert_int_equal(host->carrier.early_bytes, 0);
		carrier_close(&host->carrier);
		free_flights(&host->at_switch);
		free_flights(&host->coming);
		free_flights(&host->arrived);
	}
	assert_int_equal(buffers_out, 0);
}

struct end *network_connect(unsigned int from, unsigned int to, enum workload workload,
			    uint64_t goal)
{
	struct end *pair[] = { calloc(1, sizeof(struct end)), calloc(1, sizeof(struct end)) };
	uint64_t ids[2];

	for (int i = 0; i < 2; i++) {
		assert_non_null(pair[i]);
		ids[i] = (UINT32_MAX - network_random() % 500) << 32 | end_count;
		pair[i]->host = &hosts[i ? to : from];
		ends[end_count++] = pair[i];
	}
	for (int i = 0; i < 2; i++) {
		struct stream_spec spec = { ids[i], ids[!i], .mtu = weather.mtu };
		struct end *end = pair[i];

		end->peer = pair[!i];
		end->workload = workload;
		end->seed = network_random();
		end->trusts_peer = true;
		heading_make(&spec.heading, &end->host->station, &end->peer->host->station, 0);
		records_init(&end->records, &end->host->carrier, &spec);
		stream_start(&end->records.stream);
	}
	pair[0]->goal = goal;
	return pair[0];
}

static struct record record_of(const struct end *sender, uint64_t index)
{
	uint64_t draw = mix(sender->seed + index), kind = draw % 16, size = draw >> 32;
	struct record record = { .bytes = tape + (draw >> 8) % (TAPE_BYTES / 2) };
	uint32_t chunk_max = sender->records.link.chunk_max;

	record.is_chunk = sender->workload == BULK || (sender->workload == MIXED && kind == 0);
	if (sender->workload != MIXED)
		record.length = sender->workload == BULK ? chunk_max : 20;
	else if (record.is_chunk)
		record.length = 1 + size % chunk_max;
	else if (kind == 1)
		record.length = size % (FRAME_BYTES_MAX + 1);
	else if (kind == 2)
		record.length =
			weather.mtu - 70 + size % 16; /* just fits one packet, or just not */
	else
		record.length = size % 100;
	return record;
}

static bool post(struct end *end, struct record record)
{
	struct link *link = &end->records.link;
	size_t half = record.length / 2;
	struct iovec spans[] = { { (void *)record.bytes, half },
				 { (void *)(record.bytes + half), record.length - half } };
	void *room;

	if (record.is_chunk)
		return records_send_chunk(link, record.bytes, HEAD_BYTES, spans, 2, record.length);
	room = records_reserve(link, record.length);
	if (room) {
		memcpy(room, record.bytes, record.length);
		records_commit(link, record.length);
	}
	return room != NULL;
}

static struct end *end_of(struct link *link)
{
	return container_of(link, struct end, records.link);
}

static void expect(struct end *end, bool is_chunk, size_t length, const void *bytes, size_t part)
{
	struct record record = record_of(end->peer, end->received);

	if (!end->trusts_peer)
		return;
	assert_true(end->received < end->peer->sent);
	assert_int_equal(is_chunk, record.is_chunk);
	assert_int_equal(length, record.length);
	assert_true(memcmp(bytes, record.bytes + end->landed, part) == 0);
}

int link_deliver(struct link *link, const void *frame, size_t length)
{
	struct end *end = end_of(link);

	expect(end, false, length, frame, length);
	end->received++;
	end->received_bytes += length;
	return 0;
}

int link_chunk_begin(struct link *link, const void *head, size_t head_length, size_t length)
{
	expect(end_of(link), true, length, head, head_length);
	return 0;
}

int link_chunk_spans(struct link *link, struct iovec *spans, int capacity, uint64_t *length)
{
	*length = 0;
	return 0;
}

void link_chunk_copy(struct link *link, const void *bytes, size_t length)
{
	struct end *end = end_of(link);
	size_t whole = record_of(end->peer, end->received).length;

	expect(end, true, whole, bytes, length);
	end->received_bytes += length;
	end->landed += length;
	if (end->landed == whole) {
		end->landed = 0;
		end->received++;
	}
}

static bool take(struct host *host, struct packet *packet)
{
	uint64_t id;

	if (datagram_inspect(packet, &host->station) != KIND_DATAGRAM ||
	    !datagram_is_intact(packet, NULL))
		return false;
	id = load64(packet->bytes + CONNECTION_AT);
	assert_true(stream_receive(&ends[(uint32_t)id]->records.stream, packet));
	assert_int_equal(ends[(uint32_t)id]->records.stream.error, 0);
	return true;
}

static void receive(struct host *host)
{
	struct flight *flight;
	struct list *node;

	for (; (flight = next_due(&host->at_switch)); free(flight))
		forward(host, &flight->packet, flight->due);
	while ((flight = next_due(&host->coming))) {
		if (host->arrived_count < RECEIVE_RING) {
			list_append(&host->arrived, &flight->node);
			host->arrived_count++;
		} else {
			free(flight);
			host->ring_drops++;
		}
	}
	while (host->busy_until <= now && (node = list_pop(&host->arrived))) {
		flight = container_of(node, struct flight, node);
		host->arrived_count--;
		host->busy_until = now + host->packet_time;
		flight->packet.may_be_kept = true;
		buffers_out++;
		host->rejected += !take(host, &flight->packet);
		carrier_put(&host->carrier, &flight->packet);
	}
	if (!host->arrived_count)
		carrier_drained(&host->carrier);
}

static void feed(struct end *end)
{
	uint64_t before = end->sent;

	while (end->sent < end->goal && post(end, record_of(end, end->sent)))
		end->sent++;
	if (end->sent != before) {
		stream_transmit(&end->records.stream);
		stream_unsettle(&end->records.stream);
	}
}

static void tick(void)
{
	now += TICK;
	for (unsigned int i = 0; i < hosts_used; i++)
		receive(&hosts[i]);
	for (unsigned int i = 0; i < end_count; i++)
		feed(ends[i]);
	for (unsigned int i = 0; i < hosts_used; i++)
		carrier_settle(&hosts[i].carrier, now);
}

void network_run(uint64_t time)
{
	for (uint64_t end = now + time; now < end;)
		tick();
}

static bool is_finished(void)
{
	for (unsigned int i = 0; i < end_count; i++) {
		if (ends[i]->peer->received < ends[i]->goal ||
		    !stream_is_delivered(&ends[i]->records.stream))
			return false;
	}
	return true;
}

uint64_t network_finish(uint64_t patience)
{
	uint64_t start = now;

	while (!is_finished()) {
		assert_true(now - start < patience);
		tick();
	}
	return now - start;
}

#include "drivers/dpdk/trial.h"

#include "drivers/dpdk/queue.h"

/* A trial and a verdict have no use for a stream's fields, and put these in their place. */
enum {
	ARRIVAL_QUEUE_AT = SEQUENCE_AT,
	TRIED_SOURCE_AT = ACK_AT,
};

static void set_trial(struct dpdk_port *port, uint64_t id, struct dpdk_trial *trial)
{
	pthread_mutex_lock(&port->lock);
	port->slots[dpdk_slot_of(id)].trial = trial;
	pthread_mutex_unlock(&port->lock);
}

void dpdk_trial_open(struct dpdk_port *port, struct dpdk_trial *trial)
{
	set_trial(port, trial->own.id, trial);
}

void dpdk_trial_close(struct dpdk_port *port, struct dpdk_trial *trial)
{
	set_trial(port, trial->own.id, NULL);
}

struct dpdk_findings dpdk_trial_findings(struct dpdk_port *port, const struct dpdk_trial *trial)
{
	struct dpdk_findings findings;

	pthread_mutex_lock(&port->lock);
	findings = trial->findings;
	pthread_mutex_unlock(&port->lock);
	return findings;
}

bool dpdk_trial_heading(struct dpdk_port *port, const struct dpdk_trial *trial, uint16_t source,
			struct heading *heading)
{
	struct station from = trial->own.station, to = trial->peer.station;
	bool is_routed = dpdk_port_route(port, &to);

	from.port = source;
	heading_make(heading, &from, &to, trial->traffic_class);
	return is_routed;
}

/* Keeps the packet's length, and what it has after the header. */
static bool write_packet(struct dpdk_port *port, const struct dpdk_trial *trial,
			 struct packet *packet, enum packet_type type, uint16_t source)
{
	uint8_t *bytes = packet->bytes;
	struct heading heading;

	if (!dpdk_trial_heading(port, trial, source, &heading))
		return false;
	datagram_begin(&heading, packet);
	memset(bytes + DATAGRAM_AT, 0, PAYLOAD_AT - DATAGRAM_AT);
	bytes[TYPE_AT] = (uint8_t)type;
	store64(bytes + CONNECTION_AT, trial->peer.id);
	store32(bytes + ARRIVAL_QUEUE_AT, type == PACKET_VERDICT ? packet->queue : 0);
	store32(bytes + TRIED_SOURCE_AT, source);
	datagram_finish(&heading, packet, 0, DATAGRAM_AT, port->facts.sums_udp);
	return true;
}

void dpdk_trial_send(struct dpdk_port *port, const struct dpdk_trial *trial, uint16_t source,
		     bool fills_mtu)
{
	struct packet *packet;

	if (!ethdev.allocate(port->nic, trial->own.queue, NO_CACHE, &packet, 1)) {
		dpdk_port_count(port, COUNT_BUFFER_SHORTAGES, 1);
		return;
	}
	packet->length = fills_mtu ? ETHERNET_BYTES + dpdk_trial_mtu(trial) : PAYLOAD_AT;
	memset(packet->bytes, 0, packet->length);
	if (write_packet(port, trial, packet, PACKET_TRIAL, source))
		dpdk_queue_send_one(port, trial->own.queue, packet);
	else
		ethdev.free(port->nic, NO_CACHE, &packet, 1);
}

static void note_verdict(struct dpdk_trial *trial, const struct packet *packet, uint16_t source)
{
	struct dpdk_findings *findings = &trial->findings;

	findings->verdicts++;
	findings->carries_mtu |= packet->length == ETHERNET_BYTES + dpdk_trial_mtu(trial);
	if (load32(packet->bytes + ARRIVAL_QUEUE_AT) == trial->peer.queue)
		findings->own_source = source;
	if (packet->queue == trial->own.queue)
		findings->peer_source = source;
}

bool dpdk_trial_hear(struct dpdk_port *port, struct packet *packet)
{
	uint16_t source = load16(packet->bytes + TRIED_SOURCE_AT);
	uint64_t id = load64(packet->bytes + CONNECTION_AT);
	struct dpdk_trial *trial;
	bool answers = false;

	if (!dpdk_port_knows(port, id)) {
		dpdk_port_count(port, COUNT_DROPS_FOREIGN, 1);
		return false;
	}
	pthread_mutex_lock(&port->lock);
	trial = dpdk_port_knows(port, id) ? port->slots[dpdk_slot_of(id)].trial : NULL;
	if (trial && packet->bytes[TYPE_AT] == PACKET_VERDICT)
		note_verdict(trial, packet, source);
	else if (trial)
		answers = write_packet(port, trial, packet, PACKET_VERDICT, source);
	pthread_mutex_unlock(&port->lock);
	return answers;
}

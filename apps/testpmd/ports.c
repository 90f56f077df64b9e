#include "ports.h"

#include "tool.h"

#include <ctype.h>
#include <endian.h>
#include <stddef.h>
#include <string.h>

#define FIELD(field) .name = #field, .offset = offsetof(struct weft_port_info, field)

const struct port_counter port_counters[PORT_COUNTERS] = {
	{ FIELD(frames_sent), .label = "TX-frames:" },
	{ FIELD(packets_sent), .label = "TX-packets:" },
	{ FIELD(packets_received), .label = "RX-packets:" },
	{ FIELD(work_requests), .label = "Work-requests:" },
	{ FIELD(doorbells), .label = "Doorbells:" },
	{ FIELD(send_completions), .label = "Completions:" },
	{ FIELD(rdma_read_bytes), .label = "Read-bytes:" },
	{ FIELD(rdma_written_bytes), .label = "Written-bytes:" },
	{ FIELD(rdma_atomics), .label = "Atomics:" },
	{ FIELD(copied_bytes), .label = "Copied-bytes:" },
	{ FIELD(transfer_registrations), .label = "Registrations:" },
	{ FIELD(credit_stalls), .label = "Credit-stalls:" },
	{ FIELD(queue_pair_renewals), .label = "QP-renewals:" },
	{ FIELD(failed_links), .label = "Failed-links:" },
	{ FIELD(retransmissions), .label = "Retransmits:" },
	{ FIELD(tail_probes), .label = "Tail-probes:" },
	{ FIELD(duplicates), .label = "Duplicates:" },
	{ FIELD(handoffs), .label = "Hand-offs:" },
	{ FIELD(misdirected), .label = "Misdirected:" },
	{ FIELD(buffer_shortages), .label = "No-mbuf:" },
	{ FIELD(dropped_malformed), .label = "Drop-bad:" },
	{ FIELD(dropped_foreign), .label = "Drop-foreign:" },
	{ FIELD(dropped_no_room), .label = "Drop-no-room:" },
	{ FIELD(dropped_in_device), .label = "Drop-device:" },
	{ FIELD(dropped_injected), .label = "Drop-injected:" },
	{ FIELD(gpu_copied_bytes), .label = "GPU-copied:" },
	{ FIELD(gpu_flushes), .label = "GPU-flushes:" },
};

/* A name goes to terminals and into JSON, and may come from the peer. */
static void tame_name(char name[PORT_NAME_BYTES])
{
	name[PORT_NAME_BYTES - 1] = '\0';
	for (; *name; name++) {
		if (!isprint((unsigned char)*name))
			*name = '?';
	}
}

void ports_read(struct ports *ports, struct weft_engine *engine)
{
	int count = weft_engine_ports(engine);

	for (int i = 0; i < count && i < PORTS_MAX; i++) {
		struct weft_port_info info = WEFT_PORT_INFO_INIT;
		struct port *port = &ports->ports[i];

		if (weft_engine_port_info(engine, i, &info) < 0)
			return;
		for (size_t c = 0; c < PORT_COUNTERS; c++)
			memcpy(&port->last[c], (char *)&info + port_counters[c].offset,
			       sizeof(uint64_t));
		if ((size_t)i < ports->count)
			continue;
		memcpy(port->first, port->last, sizeof(port->first));
		memcpy(port->name, info.name, sizeof(port->name));
		tame_name(port->name);
		ports->count++;
	}
}

void ports_merge(struct ports *total, const struct ports *more)
{
	for (size_t i = 0; i < more->count; i++) {
		struct port *port = &total->ports[i];

		if (i == total->count)
			total->ports[total->count++] = more->ports[i];
		for (size_t c = 0; c < PORT_COUNTERS; c++) {
			port->first[c] = smaller(port->first[c], more->ports[i].first[c]);
			port->last[c] = larger(port->last[c], more->ports[i].last[c]);
		}
	}
}

uint64_t port_difference(const struct port *port, size_t counter)
{
	uint64_t first = port->first[counter], last = port->last[counter];

	/* Whatever a peer sent, it must suit a JSON integer. */
	return last > first ? smaller(last - first, INT64_MAX) : 0;
}

bool port_was_used(const struct port *port)
{
	return memcmp(port->first, port->last, sizeof(port->first)) != 0;
}

void port_encode(const struct port *port, uint64_t *words)
{
	for (size_t offset = 0; offset < PORT_NAME_BYTES; offset += sizeof(*words), words++) {
		memcpy(words, port->name + offset, sizeof(*words));
		*words = be64toh(*words);
	}
	memcpy(words, port->first, sizeof(port->first));
	memcpy(words + PORT_COUNTERS, port->last, sizeof(port->last));
}

void port_decode(const uint64_t *words, struct port *port)
{
	for (size_t offset = 0; offset < PORT_NAME_BYTES; offset += sizeof(*words), words++) {
		uint64_t word = htobe64(*words);

		memcpy(port->name + offset, &word, sizeof(word));
	}
	tame_name(port->name);
	memcpy(port->first, words, sizeof(port->first));
	memcpy(port->last, words + PORT_COUNTERS, sizeof(port->last));
}

#include "drivers/dpdk/link.h"

#include "drivers/dpdk/dpdk.h"

#include <errno.h>
#include <stdlib.h>

static struct dpdk_link *link_of(struct link *base)
{
	return container_of(base, struct dpdk_link, records.link);
}

struct link *dpdk_link_create(struct dpdk_hub *hub, const struct dpdk_trial *trial, uint16_t source)
{
	struct stream_spec spec = { .own_id = trial->own.id,
				    .peer_id = trial->peer.id,
				    .mtu = dpdk_trial_mtu(trial) };
	struct dpdk_link *link = malloc(sizeof(*link));

	if (!link)
		return NULL;
	link->hub = hub;
	link->peer = trial->peer.station;
	link->is_local = link->peer.ip == hub->port->self.ip;
	list_init(&link->node);
	dpdk_trial_heading(hub->port, trial, source, &spec.heading);
	records_init(&link->records, &hub->carrier, &spec);
	link->records.link.driver = &dpdk_driver;
	link->records.link.hub = &hub->hub;
	link->records.link.port = hub->port->facts.name;
	link->records.link.is_port_stopped = hub->fabric->is_stopped;
	return &link->records.link;
}

void dpdk_link_attach(struct link *base)
{
	struct dpdk_link *link = link_of(base);
	struct dpdk_hub *hub = link->hub;

	hub->by_slot[dpdk_slot_of(link->records.stream.spec.own_id)] = link;
	hub->local_links += link->is_local;
	list_append(&hub->links, &link->node);
	stream_start(&link->records.stream);
	hub->has_worked = true;
	hub_wake(&hub->hub);
}

void dpdk_link_tick(struct dpdk_link *link)
{
	struct dpdk_port *port = link->hub->port;
	struct link *base = &link->records.link;

	/* A gateway that is replaced has another MAC, which is in no checksum. */
	if (dpdk_port_route(port, &link->peer))
		memcpy(link->records.stream.spec.heading.bytes + MAC_TARGET_AT, link->peer.mac,
		       MAC_BYTES);
	base->problem =
		link->is_local || atomic_load(&port->is_up) ? NULL : "the dpdk port has no link";
	if (stream_is_stuck(&link->records.stream, link->hub->peer_timeout / 2)) {
		base->problem =
			"probes get through and data does not; check the path's MTU against "
			"dpdk.mtu";
		link_failed(base, -ETIMEDOUT);
	}
}

/* The clock is read only once the packets have left. */
bool dpdk_link_flush(struct link *base)
{
	struct dpdk_link *link = link_of(base);
	struct stream *stream = &link->records.stream;

	stream_transmit(stream);
	carrier_send(stream->carrier);
	stream_unsettle(stream);
	dpdk_hub_settle(link->hub);
	link->hub->has_worked = true;
	return stream->sent == stream->filled && !stream->carrier->out_count;
}

bool dpdk_link_send_chunk(struct link *base, const void *head, size_t head_length,
			  const struct iovec *spans, int count, size_t length)
{
	if (!records_send_chunk(base, head, head_length, spans, count, length))
		return false;
	dpdk_link_flush(base);
	return true;
}

bool dpdk_link_is_delivered(struct link *base)
{
	return stream_is_delivered(&link_of(base)->records.stream);
}

void dpdk_link_gauge(struct link *base, struct link_gauges *gauges)
{
	const struct stream *stream = &link_of(base)->records.stream;

	*gauges = (struct link_gauges){ .retransmissions = stream->retransmissions,
					.window_bytes = stream->congestion.window,
					.round_trip = stream->round_trip };
}

/* One that was never attached may be closed by the set-up thread, and has nothing of the lane's. */
void dpdk_link_close(struct link *base)
{
	struct dpdk_link *link = link_of(base);
	uint64_t id = link->records.stream.spec.own_id;
	struct dpdk_hub *hub = link->hub;

	if (list_is_linked(&link->node)) {
		hub->by_slot[dpdk_slot_of(id)] = NULL;
		hub->local_links -= link->is_local;
		list_remove(&link->node);
		records_close(&link->records);
	}
	dpdk_port_return_id(hub->port, id);
	free(link);
}

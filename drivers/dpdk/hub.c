#include "drivers/dpdk/hub.h"

#include "drivers/dpdk/link.h"
#include "engine/base/clock.h"
#include "engine/base/fd.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

/* Not every port can raise an interrupt, so a sleeping lane looks again after one of these. */
#define SHORTEST_NAP (50 * MICROSECOND)
#define LONGEST_NAP MILLISECOND

enum {
	IDLE_POLLS_PER_CLOCK_READ = 32,
	HANDOFFS_PER_POLL = 512,
	/* More than this in the receive queue would only delay other peers' messages. */
	WAITING_BYTES_MAX = 2 << 20,
};

_Static_assert((int)BURST <= (int)NIC_BURST_MAX, "the NIC takes a carrier's burst");

static struct dpdk_hub *hub_of(struct link *link)
{
	return container_of(link, struct dpdk_hub, hub.link);
}

static struct dpdk_hub *hub_carrying(struct carrier *carrier)
{
	return container_of(carrier, struct dpdk_hub, carrier);
}

static bool allocate(struct carrier *carrier, struct packet **packets, unsigned int count)
{
	struct dpdk_hub *hub = hub_carrying(carrier);

	return ethdev.allocate(hub->port->nic, hub->home, hub->cache, packets, count);
}

static void release(struct carrier *carrier, struct packet **packets, unsigned int count)
{
	struct dpdk_hub *hub = hub_carrying(carrier);

	ethdev.free(hub->port->nic, hub->cache, packets, count);
}

static void loop_back(struct dpdk_hub *hub, const struct packet *packet)
{
	struct packet *copy;

	if (!allocate(&hub->carrier, &copy, 1)) {
		carrier_count(&hub->carrier, COUNT_BUFFER_SHORTAGES);
		return;
	}
	memcpy(copy->bytes, packet->bytes, packet->length);
	copy->length = packet->length;
	carrier_count(&hub->carrier, COUNT_PACKETS_RECEIVED);
	dpdk_queue_loop_back(hub->port, copy);
}

static NOINLINE unsigned int send_one_by_one(struct dpdk_hub *hub, struct packet **packets,
					     unsigned int count)
{
	struct dpdk_port *port = hub->port;

	for (unsigned int i = 0; i < count; i++) {
		if (load_ip(packets[i]->bytes + IP_TARGET_AT) == port->self.ip)
			loop_back(hub, packets[i]);
		else if (!atomic_load_explicit(&port->is_up, memory_order_relaxed))
			carrier_count(&hub->carrier, COUNT_DROPS_IN_DEVICE);
		else if (dpdk_queue_send(port, hub->home, hub->cache, &packets[i], 1))
			continue;
		else
			return i;
		carrier_put(&hub->carrier, packets[i]);
	}
	return count;
}

static unsigned int send_burst(struct carrier *carrier, struct packet **packets, unsigned int count)
{
	struct dpdk_hub *hub = hub_carrying(carrier);

	if (unlikely(hub->local_links ||
		     !atomic_load_explicit(&hub->port->is_up, memory_order_relaxed)))
		return send_one_by_one(hub, packets, count);
	return dpdk_queue_send(hub->port, hub->home, hub->cache, packets, count);
}

static const struct carrier_ops carrier_ops = { allocate, release, send_burst };

/* Knuth's 64-bit linear congruential generator, of which only the upper half is any good. */
static bool draws_loss(struct dpdk_hub *hub)
{
	hub->loss_state = hub->loss_state * UINT64_C(6364136223846793005) + 1;
	return hub->loss_state >> 32 < hub->loss_threshold;
}

static ALWAYS_INLINE void take_packet(struct dpdk_hub *hub, struct packet *packet)
{
	uint64_t id = load64(packet->bytes + CONNECTION_AT);
	struct dpdk_link *link = hub->by_slot[dpdk_slot_of(id)];
	struct carrier *carrier = &hub->carrier;

	/* A cache on every lane for every mempool would soon hold all their buffers. */
	packet->may_be_kept = packet->queue == hub->home;
	if (unlikely(!link || link->records.stream.spec.own_id != id)) {
		/* A link that is on its way here will greet its peer when it arrives. */
		if (!dpdk_port_knows(hub->port, id))
			carrier_count(carrier, COUNT_DROPS_FOREIGN);
	} else if (unlikely(hub->loss_threshold) && draws_loss(hub)) {
		carrier_count(carrier, COUNT_DROPS_INJECTED);
	} else if (likely(datagram_is_intact(packet, records_target(&link->records)) &&
			  stream_receive(&link->records.stream, packet))) {
		link_heard(&link->records.link);
		if (unlikely(link->records.stream.error))
			link_failed(&link->records.link, link->records.stream.error);
		if (unlikely(packet->queue != hub->home) && !link->is_local) {
			hub->other_queues |= UINT64_C(1) << packet->queue;
			carrier_count(carrier, COUNT_MISDIRECTED);
		}
	} else {
		carrier_count(carrier, COUNT_DROPS_MALFORMED);
	}

	if (likely(packet->may_be_kept))
		carrier_put(carrier, packet);
	else
		ethdev.free(hub->port->nic, NO_CACHE, &packet, 1);
}

static NOINLINE int take_handed_off(struct dpdk_hub *hub)
{
	struct packet *packet;
	int count = 0;

	for (; count < HANDOFFS_PER_POLL && (packet = dpdk_mailbox_pop(hub->port, hub->mailbox));
	     count++)
		take_packet(hub, packet);
	return count;
}

static bool has_mail(struct dpdk_hub *hub)
{
	return !inbox_is_empty(&hub->port->mailboxes[hub->mailbox].inbox);
}

/* What is in the mailbox left the queue before this burst did. */
static ALWAYS_INLINE int fetch(struct dpdk_hub *hub, unsigned int queue, struct dpdk_burst *burst)
{
	dpdk_queue_take(hub->port, queue, hub->mailbox, queue == hub->home ? hub->cache : NO_CACHE,
			burst);
	if (burst->count)
		count_up(&hub->carrier.counters[COUNT_PACKETS_RECEIVED], burst->count);
	return unlikely(has_mail(hub)) ? take_handed_off(hub) : 0;
}

static bool has_leftovers(const struct dpdk_hub *hub)
{
	return hub->burst_taken < hub->burst.count;
}

/*
 * A burst can hold thousands of short messages. Delivered at once, most would find no receive
 * posted, and cost twice as much. So the rest of such a burst waits until the program has run.
 */
static ALWAYS_INLINE int take_from_home(struct dpdk_hub *hub, bool *is_drained)
{
	int work = 0;

	if (likely(!has_leftovers(hub))) {
		hub->burst_taken = 0;
		work = fetch(hub, hub->home, &hub->burst);
	}
	hub->carrier.frames_delivered = 0;
	for (; has_leftovers(hub) && hub->carrier.frames_delivered < PACKET_FRAMES_MAX; work++)
		take_packet(hub, hub->burst.packets[hub->burst_taken++]);
	hub->burst.is_last &= !has_leftovers(hub);
	*is_drained = hub->burst.is_last;
	return work;
}

/* Their own lanes may be asleep. */
static NOINLINE int take_from_others(struct dpdk_hub *hub, bool *is_drained)
{
	int work = 0;

	for (uint64_t rest = hub->other_queues; rest; rest &= rest - 1) {
		struct dpdk_burst burst;

		work += fetch(hub, (unsigned int)__builtin_ctzll(rest), &burst);
		for (unsigned int i = 0; i < burst.count; i++, work++)
			take_packet(hub, burst.packets[i]);
		*is_drained &= burst.is_last;
	}
	return work;
}

void dpdk_hub_settle(struct dpdk_hub *hub)
{
	carrier_settle(&hub->carrier, clock_now());
	hub->has_put_off = false;
	hub->idle_polls = 0;
}

static int hub_poll(struct link *link)
{
	struct dpdk_hub *hub = hub_of(link);
	struct carrier *carrier = &hub->carrier;
	bool is_drained;
	int work = take_from_home(hub, &is_drained);

	if (unlikely(hub->other_queues))
		work += take_from_others(hub, &is_drained);
	if (is_drained)
		carrier_drained(carrier);
	if (work) {
		hub->has_worked = true;
		/* The program's answer goes first. */
		if (!carrier->is_pressed && !hub->has_put_off) {
			hub->has_put_off = true;
			return work;
		}
	} else if (carrier_is_settled(carrier) && ++hub->idle_polls < IDLE_POLLS_PER_CLOCK_READ) {
		return 0;
	}
	dpdk_hub_settle(hub);
	return work;
}

/* The longer that nothing has come, the longer the nap. */
static int hub_arm(struct link *link)
{
	struct dpdk_hub *hub = hub_of(link);
	struct carrier *carrier = &hub->carrier;
	uint64_t nap;

	dpdk_hub_settle(hub);
	if (has_mail(hub) || has_leftovers(hub))
		return -EAGAIN;
	if (hub->has_worked)
		hub->idle_since = carrier->now;
	hub->has_worked = false;
	nap = min_u64(SHORTEST_NAP + (carrier->now - hub->idle_since) / 4, LONGEST_NAP);
	if (list_is_empty(&hub->links) && carrier_is_settled(carrier))
		fd_set_timer(link->fd, NEVER);
	else
		fd_set_timer(link->fd, min_u64(carrier->now + nap, carrier->next_deadline));
	return EPOLLIN;
}

static void hub_disarm(struct link *link, bool fd_ready)
{
	if (fd_ready)
		fd_drain(link->fd);
}

static unsigned int budget_of(const struct dpdk_hub *hub)
{
	unsigned int lanes = atomic_load(&hub->port->queues[hub->home].lanes);

	return (unsigned int)max_u64(dpdk_resend_share(hub->port) / lanes,
				     2 * (uint64_t)SPARES_MAX);
}

static void hub_tick(struct link *link)
{
	struct dpdk_hub *hub = hub_of(link);

	hub->carrier.spec.budget = budget_of(hub);
	pool_trim(&hub->carrier.heap);
	list_for_each(node, &hub->links)
		dpdk_link_tick(container_of(node, struct dpdk_link, node));
	if (list_is_empty(&hub->links))
		hub->other_queues = 0;
	if (has_mail(hub))
		hub_wake(&hub->hub);
}

static const struct driver hub_driver = {
	.name = "dpdk",
	.poll = hub_poll,
	.arm = hub_arm,
	.disarm = hub_disarm,
	.trim = hub_tick,
};

static void fill(struct dpdk_hub *hub, const struct settings *settings)
{
	const struct nic_layout *layout = &hub->port->layout;

	hub->home = hub->mailbox % layout->queues;
	hub->cache =
		hub->mailbox / layout->queues < CACHES_PER_QUEUE ? (int)hub->mailbox : NO_CACHE;
	hub->loss_threshold = (uint32_t)((settings->dpdk.inject_loss << 32) / MILLION);
	hub->loss_state = (uint64_t)hub->port->self.ip << 32 | hub->mailbox;
	hub->peer_timeout = settings->engine.peer_timeout;
	list_init(&hub->links);
	atomic_fetch_add(&hub->port->queues[hub->home].lanes, 1);
	carrier_init(&hub->carrier,
		     &(struct carrier_spec){
			     .ops = &carrier_ops,
			     .budget = budget_of(hub),
			     .capacity = (unsigned int)min_u64(layout->receive_ring / 2,
							       WAITING_BYTES_MAX / layout->mtu),
			     .allowance = settings->dpdk.target_delay,
			     .nic_sums = hub->port->facts.sums_udp });
}

static int create(struct dpdk_fabric *fabric, struct dpdk_hub **created)
{
	struct dpdk_hub *hub = calloc(1, sizeof(*hub));

	if (!hub)
		return fail(-ENOMEM, "no memory for a lane's share of a port");
	hub->port = fabric->port;
	hub->fabric = &fabric->fabric;
	hub->mailbox = dpdk_port_take_mailbox(hub->port);
	if (hub->mailbox == NO_MAILBOX) {
		free(hub);
		return fail(-ENOSPC, "%d lanes use %s already", LANES_MAX,
			    fabric->port->facts.name);
	}
	fill(hub, fabric->settings);
	*created = hub;
	hub->by_slot = calloc(SLOTS_MAX, sizeof(*hub->by_slot));
	hub->hub.link = (struct link){ .driver = &hub_driver,
				       .fd = fd_timer(),
				       .poll_cost = 2 * LINK_COST_MEMORY };
	if (hub->hub.link.fd < 0)
		return fail_errno("opening a lane's timer");
	return hub->by_slot ? 0 : fail(-ENOMEM, "no memory for a lane's table of links");
}

int dpdk_hub_get(struct dpdk_fabric *fabric, const struct site *site, struct dpdk_hub **hub)
{
	int rc;

	*hub = atomic_load(&fabric->hubs[site->index]);
	if (*hub)
		return 0;
	rc = create(fabric, hub);
	if (rc == 0)
		rc = hub_enlist(&(*hub)->hub, site->lane);
	if (rc == 0)
		atomic_store(&fabric->hubs[site->index], *hub);
	else
		dpdk_hub_destroy(*hub);
	return rc;
}

void dpdk_hub_destroy(struct dpdk_hub *hub)
{
	if (!hub)
		return;
	while (has_leftovers(hub))
		carrier_put(&hub->carrier, hub->burst.packets[hub->burst_taken++]);
	carrier_close(&hub->carrier);
	atomic_fetch_sub(&hub->port->queues[hub->home].lanes, 1);
	dpdk_port_return_mailbox(hub->port, hub->mailbox);
	fd_close(&hub->hub.link.fd);
	free(hub->by_slot);
	free(hub);
}

#include "drivers/dpdk/queue.h"

#include "drivers/dpdk/transport/neighbour.h"
#include "drivers/dpdk/trial.h"
#include "engine/base/clock.h"
#include "engine/base/fd.h"

/* The thread that is waited for may need this CPU, and a yield need not give it that. */
#define BAR_NAP (10 * MICROSECOND)

enum {
	BAR_SPINS = 200,
	SEND_ATTEMPTS = 1000,
	BURSTS_PER_SERVICE = 8,
};

/* Pairs with the exchange in claim(), and with the load in await_release(). */
static ALWAYS_INLINE void release(atomic_bool *held)
{
	atomic_store_explicit(held, false, memory_order_release);
}

/* Either this sees the bar, or dpdk_queues_bar() sees the claim: all four accesses are in order. */
static ALWAYS_INLINE bool claim(struct dpdk_port *port, atomic_bool *held)
{
	if (unlikely(atomic_exchange(held, true)))
		return false;
	if (likely(!atomic_load(&port->is_barred)))
		return true;
	release(held);
	return false;
}

static void await_release(atomic_bool *held)
{
	for (unsigned int spins = 0; atomic_load(held); spins++) {
		if (spins < BAR_SPINS)
			cpu_relax();
		else
			fd_sleep(-1, -1, clock_now() + BAR_NAP);
	}
}

void dpdk_queues_bar(struct dpdk_port *port)
{
	atomic_store(&port->is_barred, true);
	for (unsigned int i = 0; i < port->layout.queues; i++) {
		await_release(&port->queues[i].receive_claim);
		await_release(&port->queues[i].send_claim);
	}
}

void dpdk_queues_unbar(struct dpdk_port *port)
{
	atomic_store(&port->is_barred, false);
}

unsigned int dpdk_queue_send(struct dpdk_port *port, unsigned int queue, int cache,
			     struct packet **packets, unsigned int count)
{
	if (!claim(port, &port->queues[queue].send_claim))
		return 0;
	count = ethdev.send(port->nic, queue, cache, packets, count);
	release(&port->queues[queue].send_claim);
	return count;
}

static COLD void drop(struct dpdk_port *port, struct packet *packet, enum port_counter cause)
{
	dpdk_port_count(port, cause, 1);
	ethdev.free(port->nic, NO_CACHE, &packet, 1);
}

void dpdk_queue_send_one(struct dpdk_port *port, unsigned int queue, struct packet *packet)
{
	for (int i = 0; i < SEND_ATTEMPTS && atomic_load(&port->queues[queue].send_claim); i++)
		cpu_relax();
	if (dpdk_queue_send(port, queue, NO_CACHE, &packet, 1))
		dpdk_port_count(port, COUNT_PACKETS_SENT, 1);
	else
		drop(port, packet, COUNT_DROPS_IN_DEVICE);
}

/* As with a stream's buffers, a lane that does not collect can fill only half of what is left. */
static void hand_off(struct dpdk_port *port, struct packet *packet, uint64_t id)
{
	struct dpdk_mailbox *mailbox = &port->mailboxes[dpdk_mailbox_of(id)];

	if (!dpdk_port_knows(port, id)) {
		drop(port, packet, COUNT_DROPS_FOREIGN);
	} else if (atomic_load(&mailbox->waiting) + atomic_load(&port->waiting) >=
		   dpdk_handoff_share(port)) {
		drop(port, packet, COUNT_DROPS_NO_ROOM);
	} else {
		atomic_fetch_add(&mailbox->waiting, 1);
		atomic_fetch_add(&port->waiting, 1);
		dpdk_port_count(port, COUNT_HANDOFFS, 1);
		inbox_push(&mailbox->inbox, &packet->node);
	}
}

void dpdk_queue_loop_back(struct dpdk_port *port, struct packet *packet)
{
	packet->nic_sums = true;
	hand_off(port, packet, load64(packet->bytes + CONNECTION_AT));
}

struct packet *dpdk_mailbox_pop(struct dpdk_port *port, unsigned int mailbox)
{
	struct cds_wfcq_node *node = inbox_pop(&port->mailboxes[mailbox].inbox);

	if (!node)
		return NULL;
	atomic_fetch_sub(&port->mailboxes[mailbox].waiting, 1);
	atomic_fetch_sub(&port->waiting, 1);
	return container_of(node, struct packet, node);
}

static void take_arp(struct dpdk_port *port, struct packet *packet)
{
	struct station sender;
	bool is_valid = arp_read_sender(packet, &sender);
	bool is_gateway = is_valid && port->gateway && sender.ip == port->gateway;
	uint64_t mac = 0;

	memcpy(&mac, sender.mac, MAC_BYTES);
	if (is_gateway)
		atomic_store_explicit(&port->gateway_mac, mac, memory_order_relaxed);
	if (is_valid && arp_answer(packet, &port->self))
		dpdk_queue_send_one(port, packet->queue, packet);
	else if (is_gateway)
		ethdev.free(port->nic, NO_CACHE, &packet, 1);
	else
		drop(port, packet, COUNT_DROPS_FOREIGN);
}

static void take_trial(struct dpdk_port *port, struct packet *packet)
{
	if (!datagram_is_intact(packet, NULL))
		drop(port, packet, COUNT_DROPS_MALFORMED);
	else if (dpdk_trial_hear(port, packet))
		dpdk_queue_send_one(port, packet->queue, packet);
	else
		ethdev.free(port->nic, NO_CACHE, &packet, 1);
}

static ALWAYS_INLINE bool is_trial(const struct packet *packet)
{
	return packet->bytes[TYPE_AT] == PACKET_TRIAL || packet->bytes[TYPE_AT] == PACKET_VERDICT;
}

static NOINLINE void dispose_of(struct dpdk_port *port, struct packet *packet, enum frame_kind kind)
{
	dpdk_port_count(port, COUNT_PACKETS_RECEIVED, 1);
	if (kind == KIND_ARP)
		take_arp(port, packet);
	else if (kind == KIND_ICMP && icmp_answer(packet))
		dpdk_queue_send_one(port, packet->queue, packet);
	else if (kind == KIND_ICMP || kind == KIND_FOREIGN)
		drop(port, packet, COUNT_DROPS_FOREIGN);
	else if (kind == KIND_MALFORMED || packet->length < PAYLOAD_AT)
		drop(port, packet, COUNT_DROPS_MALFORMED);
	else if (is_trial(packet))
		take_trial(port, packet);
	else
		hand_off(port, packet, load64(packet->bytes + CONNECTION_AT));
}

/* It hands off before it lets go, or the next taker's packets could overtake these. */
void dpdk_queue_take(struct dpdk_port *port, unsigned int queue, unsigned int mailbox, int cache,
		     struct dpdk_burst *burst)
{
	struct dpdk_queue *pair = &port->queues[queue];
	unsigned int count;

	burst->count = 0;
	burst->is_last = false;
	if (!claim(port, &pair->receive_claim))
		return;
	atomic_store_explicit(&pair->was_polled, mailbox != NO_MAILBOX, memory_order_relaxed);
	count = ethdev.receive(port->nic, queue, cache, burst->packets, NIC_BURST_MAX);
	burst->is_last = count < NIC_BURST_MAX;
	for (unsigned int i = 0; i < count; i++) {
		struct packet *packet = burst->packets[i];
		enum frame_kind kind = datagram_inspect(packet, &port->self);

		if (likely(kind == KIND_DATAGRAM && packet->length >= PAYLOAD_AT &&
			   !is_trial(packet) &&
			   dpdk_mailbox_of(load64(packet->bytes + CONNECTION_AT)) == mailbox))
			burst->packets[burst->count++] = packet;
		else
			dispose_of(port, packet, kind);
	}
	release(&pair->receive_claim);
}

void dpdk_queue_serve(struct dpdk_port *port, unsigned int queue)
{
	struct dpdk_burst burst = { 0 };

	for (int i = 0; i < BURSTS_PER_SERVICE && !burst.is_last; i++)
		dpdk_queue_take(port, queue, NO_MAILBOX, NO_CACHE, &burst);
}

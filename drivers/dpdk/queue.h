/*
 * A port's queue pairs, for any thread. Whoever takes a burst from one also sorts it: it answers
 * ARP, ping and trials, and hands the packets of other lanes to those.
 */
#ifndef DRIVERS_DPDK_QUEUE_H
#define DRIVERS_DPDK_QUEUE_H

#include "drivers/dpdk/port.h"

struct dpdk_burst {
	unsigned int count; /* of packets for the taker's own mailbox */
	bool is_last;	    /* the queue was found empty, or has been emptied */
	struct packet *packets[NIC_BURST_MAX];
};

/* Takes nothing if another thread has the queue. The UDP checksums are still to be checked. */
void dpdk_queue_take(struct dpdk_port *port, unsigned int queue, unsigned int mailbox, int cache,
		     struct dpdk_burst *burst);
/* The same, for a thread that has no lane. It gives up on a queue that keeps filling. */
void dpdk_queue_serve(struct dpdk_port *port, unsigned int queue);

/* As nic_ops.send(). Takes nothing if another thread has the queue. */
unsigned int dpdk_queue_send(struct dpdk_port *port, unsigned int queue, int cache,
			     struct packet **packets, unsigned int count);
/* Sends a packet that has one user, or loses it. Either way it is gone. */
void dpdk_queue_send_one(struct dpdk_port *port, unsigned int queue, struct packet *packet);
/* Sorts a packet that the port has sent to its own address, and takes it over. */
void dpdk_queue_loop_back(struct dpdk_port *port, struct packet *packet);

/* Returns once no thread is in any queue. None gets in until the bar is lifted. */
void dpdk_queues_bar(struct dpdk_port *port);
void dpdk_queues_unbar(struct dpdk_port *port);

/* For the mailbox's owner. Returns NULL if no packet can be had yet. */
struct packet *dpdk_mailbox_pop(struct dpdk_port *port, unsigned int mailbox);

#endif

/* A stream of records between two lanes. */
#ifndef DRIVERS_DPDK_LINK_H
#define DRIVERS_DPDK_LINK_H

#include "drivers/dpdk/hub.h"
#include "drivers/dpdk/transport/records.h"
#include "drivers/dpdk/trial.h"

struct dpdk_link {
	struct dpdk_hub *hub;
	struct list node; /* among the hub's, once it is attached */
	bool is_local;	  /* its peer has the same port */
	struct station peer;
	struct records records;
};

/* On the set-up thread. The link takes over the trial's own id. NULL without memory. */
struct link *dpdk_link_create(struct dpdk_hub *hub, const struct dpdk_trial *trial,
			      uint16_t source);

/* On each of the lane's ticks. */
void dpdk_link_tick(struct dpdk_link *link);

/* As in struct driver. */
void dpdk_link_attach(struct link *base);
bool dpdk_link_flush(struct link *base);
bool dpdk_link_send_chunk(struct link *base, const void *head, size_t head_length,
			  const struct iovec *spans, int count, size_t length);
bool dpdk_link_is_delivered(struct link *base);
void dpdk_link_gauge(struct link *base, struct link_gauges *gauges);
void dpdk_link_close(struct link *base);

#endif

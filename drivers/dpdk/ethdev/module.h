/* What the files of the module share. nic.h says what each function does. */
#ifndef DRIVERS_DPDK_ETHDEV_MODULE_H
#define DRIVERS_DPDK_ETHDEV_MODULE_H

#include "drivers/dpdk/nic.h"

#include <rte_ethdev.h>

struct nic {
	uint16_t id;
	struct nic_facts facts;
	/* The lcore whose place in our mempools each cache takes; NO_CACHE's comes first. */
	unsigned int lcores[1 + LANES_MAX];
	struct rte_mempool *pools[LANES_MAX];
};

/* eal.c */

void eal_meet(const struct nic_host *theirs);
bool eal_is_started(void);
int eal_start(int argc, char **argv);
int eal_probe(const char *device);
int eal_set_alarm(uint64_t microseconds, void (*run)(void *arg), void *arg);

/* From here on, this thread's failures quote the errors that DPDK logs. */
void complaints_forget(void);
/* Adds those that it logged while it started. */
void complaints_recall_start(void);
/* Sets the failure text, and returns `error`. */
int complain(int error, const char *format, ...) PRINTF_LIKE(2, 3);

/* find.c */

int port_find(const char *name, struct nic **found, struct nic_facts *facts);
/* Returns the text after "key=" among the device's arguments, or NULL. */
const char *port_argument(const struct rte_eth_dev_info *info, const char *key);

/* port.c */

int port_configure(struct nic *nic, struct nic_layout *layout);
int port_start(struct nic *nic);
void port_stop(struct nic *nic);
struct nic_status port_status(struct nic *nic);
struct nic_losses port_losses(struct nic *nic);

/* burst.c */

unsigned int burst_receive(struct nic *nic, unsigned int queue, int cache, struct packet **packets,
			   unsigned int count);
unsigned int burst_send(struct nic *nic, unsigned int queue, int cache, struct packet **packets,
			unsigned int count);
bool burst_allocate(struct nic *nic, unsigned int queue, int cache, struct packet **packets,
		    unsigned int count);
void burst_free(struct nic *nic, int cache, struct packet **packets, unsigned int count);

#endif

/* Which port is meant, and what kind it is. */
#include "drivers/dpdk/ethdev/module.h"

#include <rte_devargs.h>
#include <rte_pci.h>
#include <stdio.h>
#include <stdlib.h>

static struct nic nics[RTE_MAX_ETHPORTS];

const char *port_argument(const struct rte_eth_dev_info *info, const char *key)
{
	const struct rte_devargs *devargs = info->device ? rte_dev_devargs(info->device) : NULL;
	size_t length = strlen(key);

	for (const char *at = devargs ? devargs->args : NULL; at; at = strchr(at, ',')) {
		at += *at == ',';
		if (strncmp(at, key, length) == 0 && at[length] == '=')
			return at + length + 1;
	}
	return NULL;
}

/* Those that have an owner count too: that may be weft. */
static unsigned int list_ports(char names[LOG_LINE_MAX / 4], uint16_t *last)
{
	unsigned int count = 0;

	*names = '\0';
	for (uint16_t id = 0; id < RTE_MAX_ETHPORTS; id++) {
		char name[RTE_ETH_NAME_MAX_LEN];
		size_t used = strlen(names);

		if (!rte_eth_dev_is_valid_port(id) || rte_eth_dev_get_name_by_port(id, name) < 0)
			continue;
		snprintf(names + used, LOG_LINE_MAX / 4 - used, "%s%s", count++ ? ", " : "", name);
		*last = id;
	}
	return count;
}

static bool look_up(const char *name, uint16_t *id)
{
	char full_name[PCI_PRI_STR_SIZE], *end;
	unsigned long number = strtoul(name, &end, 10);
	struct rte_pci_addr address;

	if (!*end) {
		*id = (uint16_t)min_u64(number, RTE_MAX_ETHPORTS - 1);
		return *id == number && rte_eth_dev_is_valid_port(*id);
	}
	if (rte_pci_addr_parse(name, &address) == 0) {
		rte_pci_device_name(&address, full_name, sizeof(full_name));
		name = full_name;
	}
	return rte_eth_dev_get_port_by_name(name, id) == 0;
}

static int choose(const char *name, uint16_t *id)
{
	char names[LOG_LINE_MAX / 4];
	unsigned int count = list_ports(names, id);

	if (*name ? look_up(name, id) : count == 1)
		return 0;
	if (!*name && count)
		return complain(-EINVAL, "DPDK has several ports; set dpdk.port to one of %s",
				names);
	complaints_recall_start();
	if (count)
		return complain(-ENXIO,
				"DPDK has no port %s; it has %s; check dpdk.port and dpdk.eal",
				name, names);
	return complain(
		-ENXIO,
		"DPDK has no port%s%s; bind the NIC to vfio-pci (dpdk-devbind.py), and check "
		"dpdk.eal",
		*name ? " " : "", name);
}

static int describe(struct nic *nic)
{
	struct nic_facts *facts = &nic->facts;
	struct rte_eth_dev_info info;
	struct rte_ether_addr mac;
	const char *role;

	_Static_assert(sizeof(facts->name) >= RTE_ETH_NAME_MAX_LEN, "any port's name fits");
	if (rte_eth_dev_get_name_by_port(nic->id, facts->name) < 0 ||
	    rte_eth_dev_info_get(nic->id, &info) < 0 || rte_eth_macaddr_get(nic->id, &mac) < 0)
		return complain(-EIO, "DPDK cannot describe its port %u", nic->id);
	memcpy(facts->mac, mac.addr_bytes, sizeof(facts->mac));
	facts->numa_node = rte_eth_dev_socket_id(nic->id);
	facts->queues_max = (unsigned int)min_u64(info.max_rx_queues, info.max_tx_queues);
	facts->sums_udp = info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
	facts->is_fragile = strcmp(info.driver_name, "net_memif") == 0;
	/* With more than its other end has, memif silently makes two queues of one ring. */
	if (facts->is_fragile)
		facts->queues_max = 1;
	role = port_argument(&info, "role");
	facts->dials = facts->is_fragile && (!role || *role == 'c' || strncmp(role, "sl", 2) == 0);
	return 0;
}

int port_find(const char *name, struct nic **found, struct nic_facts *facts)
{
	uint16_t id = 0;
	int rc;

	complaints_forget();
	rc = choose(name, &id);
	/* Other threads may be using one that has been configured. */
	if (rc == 0 && !nics[id].pools[0]) {
		nics[id].id = id;
		rc = describe(&nics[id]);
	}
	*found = &nics[id];
	*facts = nics[id].facts;
	return rc;
}

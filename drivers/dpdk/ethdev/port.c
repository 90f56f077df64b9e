/* Setting a port up, starting it and stopping it. */
#include "drivers/dpdk/ethdev/module.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	/* Buffers that overflow a cache come back cold, so it should hold a whole window. */
	CACHE_FRACTION = 16,
	/* Devices size their receive buffers in kilobytes, and leave room for two VLAN tags. */
	ROOM_UNIT = 1024,
	FRAME_OVERHEAD = RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN + 2 * RTE_VLAN_HLEN,
	MEMIF_DEFAULT_SLOT = 2048,
};

/* These two advertise 1500 bytes, refuse to be told of more, and carry it all the same. */
static bool ignores_mtu(const struct rte_eth_dev_info *info)
{
	return strcmp(info->driver_name, "net_memif") == 0 ||
	       strcmp(info->driver_name, "net_af_packet") == 0;
}

static int check_mtu(const struct nic *nic, const struct rte_eth_dev_info *info, unsigned int mtu)
{
	const char *slot = port_argument(info, "bsize");
	unsigned int most = (unsigned int)min_u64(
		info->max_mtu, info->max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);

	/* memif splits a longer frame, and then joins later ones that it should not. */
	if (nic->facts.is_fragile &&
	    mtu + RTE_ETHER_HDR_LEN > (slot ? strtoul(slot, NULL, 10) : MEMIF_DEFAULT_SLOT))
		return complain(-EINVAL,
				"dpdk.mtu is %u, so %s needs bsize=%u or more, at both its ends",
				mtu, nic->facts.name, rte_align32pow2(mtu + RTE_ETHER_HDR_LEN));
	if (!ignores_mtu(info) && mtu > most)
		return complain(-EINVAL, "dpdk.mtu is %u, and %s allows at most %u", mtu,
				nic->facts.name, most);
	return 0;
}

static struct rte_eth_conf make_conf(const struct nic *nic, const struct rte_eth_dev_info *info,
				     const struct nic_layout *layout)
{
	uint64_t hashes =
		info->flow_type_rss_offloads & (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_UDP);
	struct rte_eth_conf conf = { 0 };

	conf.rxmode.mtu = ignores_mtu(info) ? 0 : layout->mtu;
	conf.rxmode.offloads = info->rx_offload_capa &
			       (RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_UDP_CKSUM);
	conf.txmode.offloads = nic->facts.sums_udp ? RTE_ETH_TX_OFFLOAD_UDP_CKSUM : 0;
	if (layout->queues > 1 && hashes) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = hashes;
	}
	return conf;
}

static struct rte_mempool *make_pool_on(int node, const char *name, const struct nic_layout *layout)
{
	uint64_t room = max_u64(round_up(layout->mtu + FRAME_OVERHEAD, ROOM_UNIT),
				RTE_MBUF_DEFAULT_DATAROOM);

	return rte_pktmbuf_pool_create(
		name, layout->buffers,
		(unsigned int)min_u64(layout->buffers / CACHE_FRACTION, RTE_MEMPOOL_CACHE_MAX_SIZE),
		RTE_ALIGN(sizeof(struct packet), CACHE_LINE),
		(uint16_t)(RTE_PKTMBUF_HEADROOM + room), node);
}

static int make_pools(struct nic *nic, const struct nic_layout *layout)
{
	for (unsigned int queue = 0; queue < layout->queues; queue++) {
		char name[RTE_MEMPOOL_NAMESIZE];

		snprintf(name, sizeof(name), "weft_%u_%u", nic->id, (uint8_t)queue);
		nic->pools[queue] = make_pool_on(nic->facts.numa_node, name, layout);
		if (!nic->pools[queue])
			return complain(
				-ENOMEM,
				"%s needs about %u MB of DPDK's memory on its NUMA node (%d): "
				"reserve more hugepages there, raise -m in dpdk.eal, or lower "
				"dpdk.buffers",
				nic->facts.name,
				1 + layout->queues * (layout->buffers / 1024) *
						(layout->mtu + 2048) / 1024,
				nic->facts.numa_node);
	}
	return 0;
}

static int make_queues(struct nic *nic, struct nic_layout *layout)
{
	uint16_t receive_ring = (uint16_t)layout->receive_ring;
	uint16_t send_ring = (uint16_t)layout->send_ring;
	unsigned int node = (unsigned int)nic->facts.numa_node;
	int rc = rte_eth_dev_adjust_nb_rx_tx_desc(nic->id, &receive_ring, &send_ring);

	for (uint16_t queue = 0; rc == 0 && queue < layout->queues; queue++) {
		rc = rte_eth_rx_queue_setup(nic->id, queue, receive_ring, node, NULL,
					    nic->pools[queue]);
		if (rc == 0)
			rc = rte_eth_tx_queue_setup(nic->id, queue, send_ring, node, NULL);
	}
	layout->receive_ring = (unsigned int)min_u64(receive_ring, layout->receive_ring);
	if (rc < 0)
		return complain(-EIO, "%s refuses its queues: %s; check dpdk.mtu and dpdk.buffers",
				nic->facts.name, rte_strerror(-rc));
	return 0;
}

/*
 * A mempool has a cache for every lcore that there could be, and nobody else uses ours. So a lane
 * borrows the number of one that does not exist, and its cache follows it from thread to thread.
 * rte_thread_register() would tie it to a thread, and end the host's use of secondary processes.
 */
static void choose_lcores(struct nic *nic)
{
	unsigned int lcore = RTE_MAX_LCORE;

	nic->lcores[0] = LCORE_ID_ANY;
	for (unsigned int cache = 1; cache <= LANES_MAX; cache++) {
		while (lcore && !rte_lcore_has_role(lcore - 1, ROLE_OFF))
			lcore--;
		nic->lcores[cache] = lcore ? --lcore : LCORE_ID_ANY;
	}
}

static int set_up(struct nic *nic, struct nic_layout *layout)
{
	struct rte_eth_dev_info info;
	struct rte_eth_conf conf;
	int rc;

	if (rte_eth_dev_info_get(nic->id, &info) < 0)
		return complain(-EIO, "DPDK cannot describe %s", nic->facts.name);
	rc = check_mtu(nic, &info, layout->mtu);
	if (rc < 0)
		return rc;
	conf = make_conf(nic, &info, layout);
	rc = rte_eth_dev_configure(nic->id, (uint16_t)layout->queues, (uint16_t)layout->queues,
				   &conf);
	if (rc == -EBUSY)
		return complain(rc,
				"this program has started %s itself; give weft another dpdk.port",
				nic->facts.name);
	if (rc < 0)
		return complain(-EIO, "%s refuses %u queue pairs with an MTU of %u: %s",
				nic->facts.name, layout->queues, layout->mtu, rte_strerror(-rc));
	choose_lcores(nic);
	rc = make_pools(nic, layout);
	return rc < 0 ? rc : make_queues(nic, layout);
}

int port_configure(struct nic *nic, struct nic_layout *layout)
{
	struct rte_eth_dev_owner owner = { .name = "weft" };
	int rc;

	complaints_forget();
	if (rte_eth_dev_owner_new(&owner.id) < 0 || rte_eth_dev_owner_set(nic->id, &owner) < 0)
		return complain(-EBUSY, "%s has another owner; give weft another dpdk.port",
				nic->facts.name);
	rc = set_up(nic, layout);
	if (rc == 0)
		return 0;
	/* A port takes no buffers until it is started. */
	for (unsigned int queue = 0; queue < LANES_MAX; queue++) {
		rte_mempool_free(nic->pools[queue]);
		nic->pools[queue] = NULL;
	}
	rte_eth_dev_owner_unset(nic->id, owner.id);
	return rc;
}

int port_start(struct nic *nic)
{
	int rc;

	complaints_forget();
	rc = rte_eth_dev_start(nic->id);
	return rc < 0 ? complain(-EIO, "%s does not start: %s", nic->facts.name, rte_strerror(-rc))
		      : 0;
}

void port_stop(struct nic *nic)
{
	rte_eth_dev_stop(nic->id);
}

struct nic_status port_status(struct nic *nic)
{
	struct rte_eth_link link = { 0 };
	int rc = rte_eth_link_get_nowait(nic->id, &link);

	/* A device that cannot tell is given the benefit of the doubt. */
	return (struct nic_status){
		.is_up = rc == -ENOTSUP || (rc == 0 && link.link_status == RTE_ETH_LINK_UP),
		.megabits_per_second =
			link.link_speed == RTE_ETH_SPEED_NUM_UNKNOWN ? 0 : link.link_speed,
	};
}

struct nic_losses port_losses(struct nic *nic)
{
	struct rte_eth_stats stats;

	if (rte_eth_stats_get(nic->id, &stats) < 0)
		return (struct nic_losses){ 0 };
	return (struct nic_losses){ stats.imissed + stats.ierrors + stats.oerrors,
				    stats.rx_nombuf };
}

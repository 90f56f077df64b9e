/* The data path. A packet lies in its mbuf's private area. */
#include "drivers/dpdk/ethdev/module.h"

static ALWAYS_INLINE struct rte_mbuf *mbuf_of(struct packet *packet)
{
	return (struct rte_mbuf *)(void *)packet - 1;
}

static ALWAYS_INLINE struct packet *packet_of(struct rte_mbuf *mbuf, unsigned int queue)
{
	struct packet *packet = (struct packet *)(void *)(mbuf + 1);

	*packet = (struct packet){ .bytes = rte_pktmbuf_mtod(mbuf, uint8_t *),
				   .users = 1,
				   .queue = (uint8_t)queue };
	return packet;
}

/* Poll-mode drivers find a mempool's cache by the thread's lcore; see choose_lcores(). */
static ALWAYS_INLINE unsigned int become(unsigned int lcore)
{
	unsigned int own = RTE_PER_LCORE(_lcore_id);

	RTE_PER_LCORE(_lcore_id) = lcore;
	return own;
}

static ALWAYS_INLINE struct rte_mempool_cache *cache_in(struct rte_mempool *pool,
							const struct nic *nic, int cache)
{
	return rte_mempool_default_cache(pool, nic->lcores[1 + cache]);
}

/* "None" is a virtual device's word for intact data whose checksum was never filled in. */
static ALWAYS_INLINE bool is_vouched_for(const struct rte_mbuf *mbuf)
{
	uint64_t verdict = mbuf->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK;

	return verdict == RTE_MBUF_F_RX_L4_CKSUM_GOOD || verdict == RTE_MBUF_F_RX_L4_CKSUM_NONE;
}

unsigned int burst_receive(struct nic *nic, unsigned int queue, int cache, struct packet **packets,
			   unsigned int count)
{
	struct rte_mbuf *mbufs[NIC_BURST_MAX];
	unsigned int own = become(nic->lcores[1 + cache]);

	count = rte_eth_rx_burst(nic->id, (uint16_t)queue, mbufs, (uint16_t)count);
	become(own);
	for (unsigned int i = 0; i < count; i++) {
		packets[i] = packet_of(mbufs[i], queue);
		/* Some devices use only a power of two of each buffer. */
		packets[i]->length = rte_pktmbuf_linearize(mbufs[i]) == 0 ? mbufs[i]->data_len : 0;
		packets[i]->nic_sums = is_vouched_for(mbufs[i]);
	}
	return count;
}

static ALWAYS_INLINE struct rte_mbuf *prepare(struct packet *packet)
{
	struct rte_mbuf *mbuf = mbuf_of(packet);

	mbuf->pkt_len = mbuf->data_len = (uint16_t)packet->length;
	mbuf->ol_flags = packet->nic_sums ? RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_UDP_CKSUM : 0;
	mbuf->tx_offload = rte_mbuf_tx_offload(ETHERNET_BYTES, IP_BYTES, UDP_BYTES, 0, 0, 0, 0);
	/* It has never been sent, so no other thread knows of it. */
	rte_mbuf_refcnt_set(mbuf, packet->users);
	return mbuf;
}

unsigned int burst_send(struct nic *nic, unsigned int queue, int cache, struct packet **packets,
			unsigned int count)
{
	struct rte_mbuf *mbufs[NIC_BURST_MAX];
	unsigned int own, ready = count, sent;
	uint32_t kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		kept |= (uint32_t)(packets[i]->users > 1) << i;
		mbufs[i] = prepare(packets[i]);
	}
	own = become(nic->lcores[1 + cache]);
	if (nic->facts.sums_udp)
		ready = rte_eth_tx_prepare(nic->id, (uint16_t)queue, mbufs, (uint16_t)count);
	sent = rte_eth_tx_burst(nic->id, (uint16_t)queue, mbufs, (uint16_t)ready);
	/* One that the device finds fault with would block the queue for good, so it is lost. */
	if (unlikely(sent == ready && ready < count))
		rte_pktmbuf_free(mbufs[sent++]);
	become(own);

	/* Only those that are kept may be touched: the others can be another thread's by now. */
	for (; kept; kept &= kept - 1) {
		unsigned int i = (unsigned int)__builtin_ctz(kept);

		if (likely(i < sent))
			packets[i]->users--;
		else
			rte_mbuf_refcnt_set(mbufs[i], 1);
	}
	return sent;
}

bool burst_allocate(struct nic *nic, unsigned int queue, int cache, struct packet **packets,
		    unsigned int count)
{
	struct rte_mempool *pool = nic->pools[queue];

	if (rte_mempool_generic_get(pool, (void **)packets, count, cache_in(pool, nic, cache)) < 0)
		return false;
	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = (void *)packets[i];

		rte_pktmbuf_reset(mbuf);
		packets[i] = packet_of(mbuf, queue);
	}
	return true;
}

void burst_free(struct nic *nic, int cache, struct packet **packets, unsigned int count)
{
	unsigned int own = become(nic->lcores[1 + cache]);

	for (unsigned int i = 0; i < count; i++)
		rte_pktmbuf_free(mbuf_of(packets[i]));
	become(own);
}

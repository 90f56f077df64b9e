/*
 * Makes Soft-RoCE play a NIC with GPUDirect, toward the stand-in for libcuda. A program that links
 * with it gets it in place of libibverbs. It keeps the kernel's rules for registering, and shows
 * nothing of a real bus.
 *
 * The controls are for a rank's main thread, while no transfer is under way.
 */
#ifndef TEST_VERBS_GPU_NIC_H
#define TEST_VERBS_GPU_NIC_H

#include <limits.h>

enum nic_way {
	NIC_DMA_BUF = 1 << 0,
	NIC_PEER_MEMORY = 1 << 1,
	NIC_BOTH_WAYS = NIC_DMA_BUF | NIC_PEER_MEMORY,
};

/* What engines find from now on; at first nothing. Registering by a `refused` way still fails. */
void nic_offer(unsigned int ways, unsigned int refused);
void nic_withhold_dma_buf(const char *device);

enum nic_fault {
	NIC_REJECTS,	  /* the request completes with an error */
	NIC_STAYS_SILENT, /* it never completes */
};

#define NIC_ALWAYS UINT_MAX

/* Spoils the next `count` posts to the loopbacks of `device`, or with NULL of any. */
void nic_spoil_loopback(const char *device, enum nic_fault fault, unsigned int count);

/* Of GPU memory. */
struct nic_state {
	int registrations;
	int open_to_remote_writes;
	/* Devices that were asked to write it, and have not read it in strict order since. */
	int unflushed_devices;
	int strict_reads; /* so far */
};

struct nic_state nic_state(void);

#endif

/**
 * An engine's ways to the network: the ports that it drives itself, bypassing the kernel, and the
 * kernel's interfaces.
 */
#ifndef WEFT_PORT_H
#define WEFT_PORT_H

#include <weft/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/** What a port can do with GPU memory (gpu.h), as far as `verbs.gpu_direct` allows. */
enum weft_gpu_direct {
	WEFT_GPU_DIRECT_DMA_BUF = 1 << 0,
	WEFT_GPU_DIRECT_PEER_MEMORY = 1 << 1, /**< the kernel module nvidia-peermem is loaded */
	WEFT_GPU_DIRECT_ORDERED = 1 << 2, /**< with either: it keeps WEFT_CONN_ORDERED's order */
};

/** A snapshot of one port. The counters run from the engine's start, over all its lanes. */
struct weft_port_info {
	size_t size;
	char driver[16];   /**< "verbs" or "dpdk" */
	char name[80];	   /**< device and port, as "mlx5_0:1"; on dpdk as "0000:41:00.0" */
	char fabric[16];   /**< "InfiniBand", "RoCE v2", "RoCE v1" or "Ethernet"; or empty */
	char address[64];  /**< its IP address or GID, or "LID n" */
	uint32_t active;   /**< 1 while new connections can use it */
	int32_t numa_node; /**< or -1 */
	uint32_t mtu;
	uint32_t megabits_per_second;
	uint64_t guid;	     /**< its device's node GUID, or on dpdk its MAC address */
	uint32_t number;     /**< among its device's ports, from 1 */
	uint32_t gpu_direct; /**< enum weft_gpu_direct */
	char pci_path[256];  /**< in /sys/devices, ending in the PCI address; or empty */

	uint64_t frames_sent;  /**< short messages, pieces of copied ones, and the protocol's own */
	uint64_t packets_sent; /**< send work requests or Ethernet frames; a burst shares them */
	uint64_t packets_received; /**< receive completions or Ethernet frames */
	uint64_t work_requests;	   /**< of every kind but receives */
	uint64_t doorbells;	   /**< calls that posted those, or that gave the NIC a burst */
	uint64_t send_completions; /**< completions that work requests raised */
	uint64_t credit_stalls;	   /**< times that a link used up its peer's receive buffers */
	uint64_t rdma_read_bytes;
	uint64_t rdma_written_bytes;
	uint64_t rdma_atomics;
	/** Bytes of long messages, puts and gets that the CPU copied to or from a bounce buffer. */
	uint64_t copied_bytes;
	uint64_t transfer_registrations; /**< unregistered buffers, registered for one transfer */
	uint64_t queue_pair_renewals;	 /**< after a stale key, or a transfer that was cut short */
	uint64_t failed_links;

	/* dpdk alone counts the rest. */
	uint64_t retransmissions; /**< packets sent again, since later ones had arrived */
	uint64_t tail_probes;	  /**< times that a silent peer was asked what it had */
	uint64_t duplicates;	  /**< packets that had arrived before */
	uint64_t handoffs;	  /**< packets that one thread took from the port for another */
	uint64_t misdirected; /**< packets that the NIC put on another queue than their lane's */
	uint64_t buffer_shortages;  /**< times that the mempool was empty, to send or to receive */
	uint64_t dropped_malformed; /**< for a bad checksum, length or field */
	uint64_t dropped_foreign;   /**< not for this address, or for no connection that is open */
	uint64_t dropped_no_room;   /**< their lane or stream had too many waiting */
	uint64_t dropped_in_device; /**< missed or refused by the NIC, or sent with its link down */
	uint64_t dropped_injected;  /**< by `dpdk.inject_loss` */

	/* verbs alone counts these, for a device on the first of its ports. */
	uint64_t gpu_copied_bytes; /**< that it moved between a GPU and this host's own memory */
	uint64_t gpu_flushes;
};
#define WEFT_PORT_INFO_INIT WEFT_OPTIONS_INIT(weft_port_info)

/** Returns the number of ports, active or not. It stays the same while the engine is open. */
WEFT_API int weft_engine_ports(struct weft_engine *engine);

/**
 * Describe a port. It takes no lane, so it serves in any thread or callback.
 *
 * @retval -ENOENT `port` is past the last one.
 * @retval -EINVAL It is negative.
 */
WEFT_API int weft_engine_port_info(struct weft_engine *engine, int port,
				   struct weft_port_info *info);

/**
 * Stop using a port, as if its cable had been pulled, or use it again. Neither waits, nor changes
 * the device. Its connections fail over within a sixteenth of `peer_timeout`; one that has no other
 * link fails. Those that are made meanwhile never use the port. After a start, links come back
 * when they are next dialled: after a quarter of the time that they were down, and at most 30 s.
 *
 * @retval -EINVAL There is no such port.
 */
WEFT_API int weft_engine_port_stop(struct weft_engine *engine, int port);
WEFT_API int weft_engine_port_start(struct weft_engine *engine, int port);

/** A snapshot of one of the kernel's interfaces. */
struct weft_interface_info {
	size_t size;
	char name[16];
	char address[64];     /**< the first that `tcp.interfaces` allows */
	uint32_t prefix_bits; /**< the length of that address's subnet */
	/** 1 for loopback, a container's bridge or a port without carrier, unless asked for. */
	uint32_t is_last_resort;
	int32_t numa_node;	      /**< or -1 */
	uint32_t megabits_per_second; /**< 0 if the kernel does not know */
	uint64_t guid;		      /**< from its hardware address, or else its index; never 0 */
	char pci_path[256];	      /**< as a port's */
};
#define WEFT_INTERFACE_INFO_INIT WEFT_OPTIONS_INIT(weft_interface_info)

/**
 * Describe the interface at `index`, counting from 0, among those that are up and that
 * `tcp.interfaces` selects, in the engine's order of preference.
 *
 * @retval -ENOENT        It is past the last one.
 * @retval -EADDRNOTAVAIL No interface fits `tcp.interfaces`.
 */
WEFT_API int weft_engine_interface_info(struct weft_engine *engine, int index,
					struct weft_interface_info *info);

#ifdef __cplusplus
}
#endif

#endif

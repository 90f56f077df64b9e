/*
 * The part of the driver interface for devices that reach a peer's memory without its CPU.
 *
 * An errand is one such access. It may fail with its link unharmed, and the engine then does the
 * same by frames, which also finds the exact error. Errands finish in any order, and in no order
 * with frames.
 */
#ifndef ENGINE_DRIVER_RDMA_H
#define ENGINE_DRIVER_RDMA_H

#include "engine/driver_device.h"

#include <stdatomic.h>

enum right {
	RIGHT_READ = 1 << 0,
	RIGHT_WRITE = 1 << 1,
	RIGHT_ATOMIC = 1 << 2,
	RIGHT_ONCE = 1 << 3, /* the engine's alone */
};

/* Memory that a fabric's devices know. The driver embeds it. */
struct pin {
	const struct rdma_ops *ops;
	bool keeps_order; /* of GPU memory: each of its ports has GPU_DIRECT_ORDERED */
};

/* GPU memory that is to be pinned. No CPU may touch it. */
struct gpu_span {
	void *base;
	uint64_t length;
	int dma_buf;	   /* stays the caller's; -1 to go through the kernel's peer memory */
	uint64_t offset;   /* of `base` in the dma-buf */
	bool is_for_peers; /* publish() may follow, with rights */
};

/* How a peer's devices reach pinned memory. A link's `peer_device` picks the key. */
struct device_keys {
	uint64_t address;
	uint16_t devices, atomic_devices; /* a bit for each that has a key, and that does atomics */
	uint32_t keys[PORTS_MAX];
};

/* A range that a link's peer may read, from `address` on. */
struct exposure {
	const char *base;
	uint64_t length, address;
	uint32_t key;
	struct pin *pin;
};

struct remote_span {
	uint64_t address, length;
};

enum errand_kind {
	ERRAND_READ,
	ERRAND_WRITE, /* done only once the bytes are in the peer's memory */
	ERRAND_FETCH_ADD,
	ERRAND_COMPARE_SWAP,
	ERRAND_KINDS,
};

enum errand_outcome {
	ERRAND_DONE,
	ERRAND_REFUSED, /* it has had no effect, unless its key was withdrawn midway */
	ERRAND_LOST,	/* it may have had any part of its effect */
};

/* The engine's own, handed back. */
struct errand_label {
	uint64_t owner; /* what recall() finds it by; 0 from then on */
	uint64_t cookie, offset;
};

struct errand {
	enum errand_kind kind;
	uint32_t key;
	const struct iovec *local; /* registered or not; an atomic has none */
	const struct remote_span *remote;
	int local_count, remote_count;
	uint64_t length; /* both lists hold at least this, and no span is empty */
	uint64_t operand, expected;
	/* A read into one span that must land as by copy_in_order(), and be cut only at units. */
	bool is_ordered;
	/*
	 * The local spans are GPU memory, inside `gpu_pin` if that is set. A read that the link's
	 * device cannot do in place is bounced. A write has a pin that the link reaches().
	 */
	bool is_on_gpu;
	struct pin *gpu_pin;
	struct errand_label label;
};

struct rdma_ops {
	/* Memory; any thread. These two explain a failure with fail(). */

	/*
	 * From now until retract(), transfers through `ports` whose buffers lie in the range need
	 * no copy. One that `is_covered` by another pin for all its life takes nothing from the
	 * devices yet.
	 */
	int (*pin)(struct fabric *fabric, uint16_t ports, void *base, uint64_t length,
		   bool is_covered, struct pin **pin);
	/* Opens it to peers, with the same rights on every call. */
	int (*publish)(struct pin *pin, unsigned int rights, struct device_keys *keys);
	/* On return its keys open nothing, and no new transfer uses it. */
	void (*retract)(struct pin *pin);
	/* Ends a retracted pin or an exposure. */
	void (*release)(struct pin *pin);
	/*
	 * Applies an atomic for the engine, in a way that is atomic with those of the devices.
	 * `*value` is the expected one, and then the earlier one. Returns 0 or -EIO.
	 */
	int (*apply)(struct fabric *fabric, enum errand_kind kind, void *word, uint64_t operand,
		     uint64_t *value);

	/*
	 * GPU memory; any thread. Such a pin is never found by address, since a GPU reuses those.
	 * The last two wait for the device on the spot, serve until release(), and return 0 or
	 * -EIO. All explain a failure with fail().
	 */

	/* As pin(). Returns -EOPNOTSUPP if one of the active `ports` lacks that way, or none is. */
	int (*pin_gpu)(struct fabric *fabric, uint16_t ports, const struct gpu_span *span,
		       struct pin **pin);
	/* Has a device copy between any host memory and a range of the pin. */
	int (*copy_gpu)(struct pin *pin, void *gpu, void *host, uint64_t length, bool to_gpu);
	/*
	 * On return the GPU has what its devices have written so far, for errands and copies here,
	 * and with `for_peers` for peers' errands too.
	 */
	int (*flush_gpu)(struct pin *pin, bool for_peers);

	/* Data path. */

	/* Whether the link's device knows a pin of GPU memory. */
	bool (*reaches)(const struct link *link, const struct pin *pin);
	/* Lets the peer read all of a pin that the link reaches(). */
	void (*expose_gpu)(struct link *link, struct pin *pin, struct exposure *exposure);
	/*
	 * Lets the peer read at least the start of a span and, if `widely`, the rest of a pin that
	 * holds it. Returns false if copying is the better way.
	 */
	bool (*expose)(struct link *link, struct iovec span, bool widely,
		       struct exposure *exposure);
	/*
	 * Takes the first bytes of an errand, and returns how many; 0 while the link is full.
	 * flush() follows, and then exactly one link_errand_done(), from the hub's poll(), drain()
	 * or close().
	 */
	uint64_t (*start)(struct link *link, const struct errand *errand);
	/* On return the device is done with their local memory. Waits for no CPU of the peer's. */
	void (*recall)(struct link *link, uint64_t owner);
	/* Gives open errands a moment to finish, and reports those that have. */
	void (*drain)(struct link *link);
	/* Ends the errands of both sides for good, and reports none of them. Frames go on. */
	void (*halt)(struct link *link);
	/* The peer has closed its end. On return nothing that it had started can land here. */
	void (*shut_out)(struct link *link);
	/* Reads the peer's ticket, for link_ticket_seen(). One at a time. */
	void (*check_ticket)(struct link *link);
};

/* As apply(), for memory in which no device applies atomics. */
static inline void atomic_by_cpu(enum errand_kind kind, _Atomic uint64_t *word, uint64_t operand,
				 uint64_t *value)
{
	if (kind == ERRAND_FETCH_ADD)
		*value = atomic_fetch_add(word, operand);
	else
		atomic_compare_exchange_strong(word, value, operand);
}

/* Hands over bytes that were not read in place, or an atomic's result, before it is done. */
void link_errand_copy(struct link *link, const struct errand_label *label, const void *bytes,
		      size_t length);
void link_errand_done(struct link *link, const struct errand_label *label, uint64_t length,
		      enum errand_outcome outcome);
void link_ticket_seen(struct link *link, uint64_t ticket);

#endif

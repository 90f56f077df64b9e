/*
 * Registered memory. A region or allocation has one registration per device that lets it be a
 * transfer's buffer, and a second, with its rights, once its key has been asked for. The first is
 * counted and may outlive the region; the second ends with it at once.
 *
 * Each gets a random address in the devices' eyes. Devices reuse a key within a few hundred
 * registrations, and that address is what keeps a stale key from opening newer memory.
 */
#ifndef DRIVERS_VERBS_PINS_H
#define DRIVERS_VERBS_PINS_H

#include "drivers/verbs/fabric.h"

struct verbs_registrations {
	uint64_t address;
	struct ibv_mr *by_device[PORTS_MAX];
};

/* What only a pin of GPU memory has. */
struct verbs_gpu_pin {
	/* Fixed. */
	bool is_dma_buf;
	uint64_t offset;      /* in the dma-buf */
	unsigned int devices; /* a bit for each that knows it */
	/* Of its first byte, for flushes: relaxed ordering might let those pass the writes. */
	struct verbs_registrations strict;

	int dma_buf; /* under the pin's lock; kept until it is published or retracted, else -1 */
	atomic_uint writers; /* a bit for each device that has ever been asked to write it */
	atomic_uint copier;  /* the device that copies try first */
	atomic_bool peers_may_write;
};

struct verbs_pin {
	struct pin pin;
	struct verbs_fabric *fabric;
	atomic_uint references;
	char *base;
	uint64_t length;
	uint16_t ports;

	/* Fixed once it can be found. */
	struct verbs_registrations own;
	bool is_writable;

	pthread_mutex_t lock; /* guards this group */
	struct interval among_pins, among_atomic_pins;
	struct verbs_listing {
		struct interval interval;
		struct verbs_pin *pin;
	} * listings; /* by device */
	bool is_listed, is_published, takes_atomics, is_retracted;
	struct verbs_registrations published;

	struct verbs_gpu_pin gpu;
};

static inline struct verbs_pin *verbs_pin_of(struct pin *pin)
{
	return container_of(pin, struct verbs_pin, pin);
}

int verbs_pin(struct fabric *fabric, uint16_t ports, void *base, uint64_t length, bool is_covered,
	      struct pin **pin);
/* With the device of each of `ports`, active or not. Explains a failure with fail(). */
int verbs_pin_register_gpu(struct verbs_fabric *fabric, uint16_t ports, const struct gpu_span *span,
			   struct verbs_pin **pin);
int verbs_publish(struct pin *base, unsigned int rights, struct device_keys *keys);
void verbs_retract(struct pin *base);
void verbs_release(struct pin *base);
/* Ends the pins of allocations that outlive the engine. */
void verbs_pins_close(struct verbs_fabric *fabric);

/* For lanes. Both return a reference, or NULL. */

/* Finds a region or allocation that holds the span's start. */
struct verbs_pin *verbs_pin_find(struct verbs_fabric *fabric, const struct verbs_device *device,
				 const void *base, bool for_writing);
/* Registers exactly the span for one transfer, if that is cheaper than copying it. */
struct verbs_pin *verbs_pin_briefly(struct verbs_fabric *fabric, struct verbs_device *device,
				    struct iovec span, unsigned int access);

static inline uint64_t verbs_pin_address(const struct verbs_pin *pin,
					 const struct verbs_registrations *registrations,
					 const void *place)
{
	return registrations->address + (uint64_t)((const char *)place - pin->base);
}

/* A random address for devices, aligned as `place` is. Explains a failure with fail(). */
int verbs_choose_address(uint64_t place, uint64_t *address);
/* Registers the driver's own memory under its true address. Returns NULL with errno. */
struct ibv_mr *verbs_register(const struct verbs_device *device, void *base, size_t length,
			      unsigned int access);
/* The flag for memory that holds only payload. */
unsigned int verbs_payload_access(const struct settings *settings);

#endif

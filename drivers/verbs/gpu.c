#include "drivers/verbs/gpu.h"

#include "drivers/verbs/loopback.h"
#include "engine/base/log.h"

#include <errno.h>
#include <unistd.h>

static const char *name_of(const struct verbs_device *device)
{
	return device->context->device->name;
}

/* Only a kernel and a device that have dma-buf get as far as looking at the descriptor. */
static bool has_dma_buf(const struct verbs_device *device)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);

	return !ibv.reg_dmabuf_mr(device->domain, 0, page, 0, -1, IBV_ACCESS_LOCAL_WRITE) &&
	       errno == EBADF;
}

/* The last two are also those of nv_peer_mem, which came before nvidia-peermem. */
static bool has_peer_memory(void)
{
	return access("/sys/module/nvidia_peermem/version", F_OK) == 0 ||
	       access("/sys/kernel/mm/memory_peers/nv_mem/version", F_OK) == 0 ||
	       access("/sys/kernel/mm/memory_peers/nv_mem_nc/version", F_OK) == 0;
}

uint32_t verbs_gpu_survey(const struct verbs_device *device)
{
	enum gpu_route route = device->fabric->settings->verbs.gpu_direct;
	uint32_t ways = 0;

	if ((route == GPU_ROUTE_AUTO || route == GPU_ROUTE_DMA_BUF) && has_dma_buf(device))
		ways |= GPU_DIRECT_DMA_BUF;
	if ((route == GPU_ROUTE_AUTO || route == GPU_ROUTE_PEER_MEMORY) && has_peer_memory())
		ways |= GPU_DIRECT_PEER_MEMORY;
	if (!ways && route == GPU_ROUTE_DMA_BUF)
		log_write(LOG_WARN, "verbs.gpu_direct asks for dma-buf, which %s lacks",
			  name_of(device));
	if (!ways && route == GPU_ROUTE_PEER_MEMORY)
		log_write(LOG_WARN,
			  "verbs.gpu_direct asks %s for peermem, and nvidia-peermem is not loaded",
			  name_of(device));
	return ways && verbs_keeps_order(device) ? ways | GPU_DIRECT_ORDERED : ways;
}

/* A device that keeps failing is warned of once. */
static int note_outcome(struct verbs_device *device, int rc)
{
	bool was_failing = atomic_load(&device->fails_on_gpu);

	if (was_failing != (rc < 0))
		atomic_store(&device->fails_on_gpu, rc < 0);
	if (rc == 0)
		return 0;
	failure_set("%s cannot reach GPU memory: %s", name_of(device), failure_text());
	log_write(was_failing ? LOG_DEBUG : LOG_WARN, "%s", failure_text());
	return rc;
}

/* On PCIe a read does not pass its device's earlier writes, and the GPU answers it after them. */
static int touch(const struct verbs_pin *pin, struct verbs_device *device)
{
	const struct verbs_registrations *strict = &pin->gpu.strict;

	return note_outcome(device, verbs_loopback_touch(device, strict->address,
							 strict->by_device[device->index]->lkey));
}

/* Returns a bit for each of the `wanted` that is active, or -EOPNOTSUPP. */
static int choose_ports(const struct verbs_fabric *fabric, uint16_t wanted, enum gpu_direct way)
{
	int chosen = 0;

	for (unsigned int i = 0; i < fabric->fabric.port_count; i++) {
		const struct verbs_port *port = &fabric->ports[i];

		if (!(wanted >> i & 1) || !atomic_load(&port->is_active))
			continue;
		if (!(port->device->gpu_direct & way))
			return fail(-EOPNOTSUPP, "%s lacks %s, or verbs.gpu_direct rules that out",
				    port->name,
				    way == GPU_DIRECT_DMA_BUF ? "dma-buf" : "nvidia-peermem");
		chosen |= 1 << i;
	}
	return chosen ? chosen : fail(-EOPNOTSUPP, "no RDMA port is active");
}

/*
 * Registering succeeds even where the bus keeps a device from the GPU, as an IOMMU may. So each
 * reads the pin once, while the engine can still stage it. That also opens the loopbacks.
 */
int verbs_pin_gpu(struct fabric *base, uint16_t ports, const struct gpu_span *span,
		  struct pin **pin)
{
	struct verbs_fabric *fabric = verbs_fabric(base);
	int rc = choose_ports(fabric, ports,
			      span->dma_buf < 0 ? GPU_DIRECT_PEER_MEMORY : GPU_DIRECT_DMA_BUF);
	struct verbs_pin *made;

	if (rc >= 0)
		rc = verbs_pin_register_gpu(fabric, (uint16_t)rc, span, &made);
	if (rc < 0)
		return rc;
	made->pin.keeps_order = true;
	for (unsigned int i = 0; rc == 0 && i < fabric->device_count; i++) {
		if (made->gpu.devices >> i & 1) {
			made->pin.keeps_order &= verbs_keeps_order(&fabric->devices[i]);
			rc = touch(made, &fabric->devices[i]);
		}
	}
	if (rc < 0)
		verbs_release(&made->pin);
	else
		*pin = &made->pin;
	return rc;
}

static int copy_through(struct verbs_pin *pin, struct verbs_device *device, struct verbs_copy copy)
{
	int rc;

	copy.key = pin->own.by_device[device->index]->lkey;
	if (!copy.to_host)
		verbs_gpu_note_writer(pin, device);
	rc = note_outcome(device, verbs_loopback_copy(device, &copy));
	if (rc == 0)
		atomic_fetch_add(&device->gpu_copied_bytes, copy.length);
	return rc;
}

/* Copies keep to one device for as long as it works, and so need one flush. */
int verbs_copy_gpu(struct pin *base, void *gpu, void *host, uint64_t length, bool to_gpu)
{
	struct verbs_pin *pin = verbs_pin_of(base);
	struct verbs_copy copy = { .address = verbs_pin_address(pin, &pin->own, gpu),
				   .host = host,
				   .length = length,
				   .to_host = !to_gpu };
	unsigned int first = atomic_load(&pin->gpu.copier), count = pin->fabric->device_count;

	if (!length)
		return 0;
	for (unsigned int tried = 0; tried < count; tried++) {
		unsigned int i = (first + tried) % count;

		if (!(pin->gpu.devices >> i & 1) ||
		    copy_through(pin, &pin->fabric->devices[i], copy) < 0)
			continue;
		if (i != first)
			atomic_store(&pin->gpu.copier, i);
		return 0;
	}
	return -EIO;
}

/* Returns whether any of `devices` has done it. */
static bool flush_through(const struct verbs_pin *pin, unsigned int devices)
{
	bool is_flushed = false;

	for (; devices; devices &= devices - 1) {
		struct verbs_device *device = &pin->fabric->devices[__builtin_ctz(devices)];

		if (touch(pin, device) == 0) {
			atomic_fetch_add(&device->gpu_flushes, 1);
			is_flushed = true;
		}
	}
	return is_flushed;
}

/*
 * A connection outlives the loss of a rail, and so must its regions. Finding out that a device has
 * failed takes far longer than its last write takes to cross the bus, so another's read will do.
 */
int verbs_flush_gpu(struct pin *base, bool for_peers)
{
	struct verbs_pin *pin = verbs_pin_of(base);
	unsigned int writers = for_peers && atomic_load(&pin->gpu.peers_may_write)
				       ? pin->gpu.devices
				       : atomic_load(&pin->gpu.writers);

	if (!writers || flush_through(pin, writers) ||
	    flush_through(pin, pin->gpu.devices & ~writers))
		return 0;
	return -EIO;
}

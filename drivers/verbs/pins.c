#include "drivers/verbs/pins.h"

#include "drivers/verbs/threshold.h"
#include "drivers/verbs/verbs.h"
#include "engine/base/bytes.h"
#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "engine/base/log.h"
#include "engine/base/token.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* A device's address keeps these bits of the true one, so that it can map huge pages whole. */
#define KEPT_ADDRESS_BITS ((UINT64_C(1) << 30) - 1)
#define ADDRESS_BITS ((UINT64_C(1) << 62) - 1)
#define PAUSE_AFTER_REFUSAL SECOND

enum {
	OWN_BYTES_MIN = 4096 /* less is quicker to copy than to look up */
};

struct ibv_mr *verbs_register(const struct verbs_device *device, void *base, size_t length,
			      unsigned int access)
{
	return ibv.reg_mr_iova2(device->domain, base, length, (uintptr_t)base, access);
}

unsigned int verbs_payload_access(const struct settings *settings)
{
	return settings->verbs.relaxed_ordering ? IBV_ACCESS_RELAXED_ORDERING : 0;
}

static void deregister(struct verbs_registrations *registrations)
{
	for (unsigned int i = 0; i < PORTS_MAX; i++) {
		if (registrations->by_device[i])
			ibv.dereg_mr(registrations->by_device[i]);
		registrations->by_device[i] = NULL;
	}
}

int verbs_choose_address(uint64_t place, uint64_t *address)
{
	struct token random;
	int rc = token_random(&random);

	if (rc == 0)
		*address = (load64(random.bytes) & ADDRESS_BITS & ~KEPT_ADDRESS_BITS) |
			   (place & KEPT_ADDRESS_BITS);
	return rc;
}

static int choose_address(const struct verbs_pin *pin, struct verbs_registrations *registrations)
{
	uint64_t place = (uintptr_t)pin->base;

	/* The kernel wants it to lie in its page as the offset does. */
	if (pin->gpu.is_dma_buf) {
		uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);

		place += pin->gpu.offset % page - place % page;
	}
	return verbs_choose_address(place, &registrations->address);
}

/* Every registration of a caller's memory goes through here, and nothing else knows its kind. */
static int register_start(const struct verbs_pin *pin, uint64_t length,
			  const struct verbs_device *device, unsigned int access,
			  struct verbs_registrations *registrations)
{
	struct ibv_mr **made = &registrations->by_device[device->index];

	if (pin->gpu.is_dma_buf)
		*made = ibv.reg_dmabuf_mr(device->domain, pin->gpu.offset, length,
					  registrations->address, pin->gpu.dma_buf, (int)access);
	else
		*made = ibv.reg_mr_iova2(device->domain, pin->base, length, registrations->address,
					 access);
	if (*made)
		return 0;
	return verbs_fail_pinning("registering %" PRIu64 " bytes with %s", length,
				  device->context->device->name);
}

static int register_with(const struct verbs_pin *pin, const struct verbs_device *device,
			 unsigned int access, struct verbs_registrations *registrations)
{
	return register_start(pin, pin->length, device,
			      access | verbs_payload_access(pin->fabric->settings), registrations);
}

/* With the device of each of its active ports. Only the first port's gets `atomic_access`. */
static int register_everywhere(const struct verbs_pin *pin, unsigned int access,
			       unsigned int atomic_access,
			       struct verbs_registrations *registrations)
{
	struct verbs_fabric *fabric = pin->fabric;
	int rc = choose_address(pin, registrations);

	for (unsigned int i = 0; rc == 0 && i < fabric->fabric.port_count; i++) {
		struct verbs_port *port = &fabric->ports[i];
		unsigned int all = access | (port->device->index ? 0 : atomic_access);

		if (all && (pin->ports >> i & 1) && atomic_load(&port->is_active) &&
		    !registrations->by_device[port->device->index])
			rc = register_with(pin, port->device, all, registrations);
	}
	if (rc < 0)
		deregister(registrations);
	return rc;
}

static struct verbs_pin *pin_new(struct verbs_fabric *fabric, void *base, uint64_t length)
{
	struct interval range = { .start = (uintptr_t)base, .end = (uintptr_t)base + length };
	struct verbs_pin *pin = malloc(sizeof(*pin));

	if (pin)
		*pin = (struct verbs_pin){ .pin = { verbs_driver.rdma },
					   .fabric = fabric,
					   .references = 1,
					   .base = base,
					   .length = length,
					   .lock = PTHREAD_MUTEX_INITIALIZER,
					   .among_pins = range,
					   .among_atomic_pins = range,
					   .gpu.dma_buf = -1 };
	return pin;
}

void verbs_release(struct pin *base)
{
	struct verbs_pin *pin = verbs_pin_of(base);

	if (atomic_fetch_sub(&pin->references, 1) > 1)
		return;
	deregister(&pin->own);
	deregister(&pin->gpu.strict);
	fd_close(&pin->gpu.dma_buf);
	free(pin->listings);
	free(pin);
}

/* `change` is intervals_add() or intervals_remove(). */
static void change_lists(struct verbs_fabric *fabric, struct verbs_pin *pin,
			 void (*change)(struct intervals *set, struct interval *interval))
{
	pthread_mutex_lock(&fabric->pins_lock);
	change(&fabric->pins, &pin->among_pins);
	for (unsigned int i = 0; i < fabric->device_count; i++) {
		if (pin->own.by_device[i])
			change(&fabric->device_pins[i], &pin->listings[i].interval);
	}
	pthread_mutex_unlock(&fabric->pins_lock);
}

static int register_as_buffer(struct verbs_pin *pin)
{
	unsigned int devices = pin->fabric->device_count;
	int rc = register_everywhere(pin, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_LOCAL_WRITE, 0,
				     &pin->own);

	pin->is_writable = rc == 0;
	if (rc == -EFAULT)
		rc = register_everywhere(pin, IBV_ACCESS_REMOTE_READ, 0, &pin->own);
	if (rc < 0)
		return rc;
	pin->listings = malloc(devices * sizeof(*pin->listings));
	if (!pin->listings)
		return fail(-ENOMEM, "no memory for a registration");
	for (unsigned int i = 0; i < devices; i++)
		pin->listings[i] = (struct verbs_listing){ pin->among_pins, pin };
	pin->is_listed = true;
	change_lists(pin->fabric, pin, intervals_add);
	return 0;
}

int verbs_pin(struct fabric *fabric, uint16_t ports, void *base, uint64_t length, bool is_covered,
	      struct pin **pin)
{
	struct verbs_pin *made = pin_new(verbs_fabric(fabric), base, length);
	int rc;

	if (!made)
		return fail(-ENOMEM, "no memory for a registration");
	made->ports = ports;
	rc = is_covered || length < OWN_BYTES_MIN ? 0 : register_as_buffer(made);
	if (rc < 0)
		verbs_release(&made->pin);
	else
		*pin = &made->pin;
	return rc;
}

static int register_on_gpu(struct verbs_pin *pin)
{
	int rc = choose_address(pin, &pin->own);

	if (rc == 0)
		rc = choose_address(pin, &pin->gpu.strict);
	for (unsigned int i = 0; rc == 0 && i < pin->fabric->fabric.port_count; i++) {
		const struct verbs_device *device = pin->fabric->ports[i].device;

		if (!(pin->ports >> i & 1) || pin->own.by_device[device->index])
			continue;
		pin->gpu.devices |= 1U << device->index;
		rc = register_with(pin, device, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_LOCAL_WRITE,
				   &pin->own);
		if (rc == 0)
			rc = register_start(pin, 1, device, IBV_ACCESS_LOCAL_WRITE,
					    &pin->gpu.strict);
	}
	return rc;
}

static int keep_dma_buf(struct verbs_pin *pin, int dma_buf)
{
	pin->gpu.dma_buf = fcntl(dma_buf, F_DUPFD_CLOEXEC, 0);
	if (pin->gpu.dma_buf < 0 || fd_adopt(pin->gpu.dma_buf) < 0)
		return fail_errno("keeping a dma-buf's descriptor");
	return 0;
}

int verbs_pin_register_gpu(struct verbs_fabric *fabric, uint16_t ports, const struct gpu_span *span,
			   struct verbs_pin **pin)
{
	struct verbs_pin *made = pin_new(fabric, span->base, span->length);
	int rc;

	if (!made)
		return fail(-ENOMEM, "no memory for a registration");
	made->ports = ports;
	made->gpu.is_dma_buf = span->dma_buf >= 0;
	made->gpu.offset = span->offset;
	/* The caller's is only borrowed: a registration holds the memory by itself. */
	made->gpu.dma_buf = span->dma_buf;
	rc = register_on_gpu(made);
	made->gpu.dma_buf = -1;
	if (rc == 0 && made->gpu.is_dma_buf && span->is_for_peers)
		rc = keep_dma_buf(made, span->dma_buf);
	if (rc < 0)
		verbs_release(&made->pin);
	else
		*pin = made;
	return rc;
}

static bool device_does_atomics(const struct verbs_fabric *fabric)
{
	enum agent mode = fabric->settings->verbs.atomics;

	return fabric->devices[0].limits.atomic_cap != IBV_ATOMIC_NONE &&
	       (mode == AGENT_DEVICE || (mode == AGENT_AUTO && fabric->fabric.port_count == 1));
}

static int register_for_peers(struct verbs_pin *pin, unsigned int rights)
{
	struct verbs_fabric *fabric = pin->fabric;
	unsigned int access = 0, atomic_access = 0;
	int rc;

	if (rights & RIGHT_READ)
		access |= IBV_ACCESS_REMOTE_READ;
	if (rights & RIGHT_WRITE)
		access |= IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_LOCAL_WRITE;
	if ((rights & RIGHT_ATOMIC) && !pin->gpu.devices && device_does_atomics(fabric))
		atomic_access = IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_LOCAL_WRITE;
	rc = register_everywhere(pin, access, atomic_access, &pin->published);
	if (rc < 0)
		return rc;
	pin->is_published = true;
	fd_close(&pin->gpu.dma_buf);
	atomic_store(&pin->gpu.peers_may_write, (rights & RIGHT_WRITE) != 0);
	pin->takes_atomics = atomic_access && pin->published.by_device[0];
	if (pin->takes_atomics) {
		pthread_mutex_lock(&fabric->atomics_lock);
		intervals_add(&fabric->atomic_pins, &pin->among_atomic_pins);
		pthread_mutex_unlock(&fabric->atomics_lock);
	}
	return 0;
}

int verbs_publish(struct pin *base, unsigned int rights, struct device_keys *keys)
{
	struct verbs_pin *pin = verbs_pin_of(base);
	int rc = 0;

	pthread_mutex_lock(&pin->lock);
	if (!pin->is_published && !pin->is_retracted)
		rc = register_for_peers(pin, rights);
	*keys = (struct device_keys){ .address = pin->published.address,
				      .atomic_devices = pin->takes_atomics };
	for (unsigned int i = 0; i < PORTS_MAX; i++) {
		if (pin->published.by_device[i]) {
			keys->devices |= 1U << i;
			keys->keys[i] = pin->published.by_device[i]->rkey;
		}
	}
	pthread_mutex_unlock(&pin->lock);
	return rc;
}

void verbs_retract(struct pin *base)
{
	struct verbs_pin *pin = verbs_pin_of(base);
	struct verbs_fabric *fabric = pin->fabric;

	pthread_mutex_lock(&pin->lock);
	if (pin->is_listed)
		change_lists(fabric, pin, intervals_remove);
	/* In one step, or a CPU could apply an atomic to a word while the device still does. */
	if (pin->takes_atomics) {
		pthread_mutex_lock(&fabric->atomics_lock);
		ibv.dereg_mr(pin->published.by_device[0]);
		pin->published.by_device[0] = NULL;
		intervals_remove(&fabric->atomic_pins, &pin->among_atomic_pins);
		pthread_mutex_unlock(&fabric->atomics_lock);
	}
	deregister(&pin->published);
	fd_close(&pin->gpu.dma_buf);
	pin->is_listed = pin->takes_atomics = false;
	pin->is_retracted = true;
	pthread_mutex_unlock(&pin->lock);
}

void verbs_pins_close(struct verbs_fabric *fabric)
{
	struct interval *listed;

	while ((listed = fabric->pins.root)) {
		struct verbs_pin *pin = container_of(listed, struct verbs_pin, among_pins);

		change_lists(fabric, pin, intervals_remove);
		verbs_release(&pin->pin);
	}
}

struct verbs_pin *verbs_pin_find(struct verbs_fabric *fabric, const struct verbs_device *device,
				 const void *base, bool for_writing)
{
	struct verbs_pin *pin = NULL;
	struct interval *found;

	pthread_mutex_lock(&fabric->pins_lock);
	found = intervals_find(&fabric->device_pins[device->index], (uintptr_t)base);
	if (found)
		pin = container_of(found, struct verbs_listing, interval)->pin;
	if (pin && (pin->is_writable || !for_writing))
		atomic_fetch_add(&pin->references, 1);
	else
		pin = NULL;
	pthread_mutex_unlock(&fabric->pins_lock);
	return pin;
}

struct verbs_pin *verbs_pin_briefly(struct verbs_fabric *fabric, struct verbs_device *device,
				    struct iovec span, unsigned int access)
{
	uint64_t paused_until = atomic_load(&fabric->no_registering_until);
	struct verbs_pin *pin;
	int rc;

	if (!verbs_is_worth_registering(fabric, device, span.iov_len) ||
	    (paused_until && clock_now() < paused_until))
		return NULL;
	pin = pin_new(fabric, span.iov_base, span.iov_len);
	if (!pin)
		return NULL;
	rc = choose_address(pin, &pin->own);
	if (rc == 0)
		rc = register_with(pin, device, access, &pin->own);
	if (rc == 0)
		return pin;
	log_write(paused_until ? LOG_DEBUG : LOG_WARN,
		  "copying a long transfer after failing at %s", failure_text());
	atomic_store(&fabric->no_registering_until, clock_now() + PAUSE_AFTER_REFUSAL);
	verbs_release(&pin->pin);
	return NULL;
}

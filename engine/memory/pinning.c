#include "engine/memory/pinning.h"

#include "engine/base/log.h"
#include "engine/memory/allocation.h"

/* A program may register thousands of regions, and all for the same reason. */
int pinning_do_without(struct registry *registry)
{
	log_write(atomic_exchange(&registry->has_warned, true) ? LOG_INFO : LOG_WARN,
		  "transfers will be copied, after failing at %s", failure_text());
	return 0;
}

int pinning_pin_region(struct region *region, uint16_t ports)
{
	struct fabric *fabric = region->registry->fabric;
	struct allocation_pinning holder = allocation_pinning(region->allocation);
	int rc;

	if (!fabric || region->pinning == PINNING_NEVER ||
	    (holder.is_on_demand && region->pinning != PINNING_REQUIRED))
		return 0;
	rc = fabric->driver->rdma->pin(fabric, ports, region->memory.base, region->memory.length,
				       holder.engine == region->registry->engine, &region->pin);
	return rc == 0 || region->pinning == PINNING_REQUIRED
		       ? rc
		       : pinning_do_without(region->registry);
}

int pinning_publish(struct region *region, struct key *key)
{
	int rc = region->pin ? region->pin->ops->publish(region->pin, region->rights, &key->devices)
			     : 0;

	if (rc == 0 && key->devices.devices) {
		key->length = region->memory.length;
		key->rights = (uint8_t)region->rights;
	}
	return rc == 0 || region->pinning == PINNING_REQUIRED
		       ? rc
		       : pinning_do_without(region->registry);
}

void pinning_pin_allocation(struct registry *registry, void *base)
{
	struct fabric *fabric = registry->fabric;
	struct allocation_info info;
	struct pin *pin;

	if (!fabric || allocation_describe(base, &info) < 0)
		return;
	if (fabric->driver->rdma->pin(fabric, ALL_PORTS, base, info.allocation.length, false,
				      &pin) == 0)
		allocation_keep_pin(info.allocation.name, registry->engine, pin);
	else
		pinning_do_without(registry);
}

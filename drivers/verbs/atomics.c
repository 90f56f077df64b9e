#include "drivers/verbs/atomics.h"

#include "drivers/verbs/loopback.h"
#include "drivers/verbs/pins.h"
#include "engine/base/log.h"

void verbs_set_atomic(struct ibv_send_wr *request, const struct errand *errand)
{
	bool adds = errand->kind == ERRAND_FETCH_ADD;

	request->opcode = adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP;
	request->wr.atomic.remote_addr = errand->remote->address;
	request->wr.atomic.rkey = errand->key;
	request->wr.atomic.compare_add = adds ? errand->operand : errand->expected;
	request->wr.atomic.swap = adds ? 0 : errand->operand;
}

static int apply_through(struct verbs_port *port, const struct verbs_pin *pin, struct errand errand,
			 void *word, uint64_t *value)
{
	struct remote_span place = { verbs_pin_address(pin, &pin->published, word),
				     sizeof(*value) };
	struct ibv_send_wr request = { 0 };
	int rc;

	errand.remote = &place;
	errand.key = pin->published.by_device[0]->rkey;
	verbs_set_atomic(&request, &errand);
	rc = verbs_loopback_apply(port->device, request, value);
	if (rc < 0)
		log_write(LOG_WARN,
			  "an atomic through %s failed: %s; verbs.atomics = cpu does without it",
			  port->name, failure_text());
	return rc;
}

int verbs_apply(struct fabric *base, enum errand_kind kind, void *word, uint64_t operand,
		uint64_t *value)
{
	struct errand errand = { .kind = kind, .operand = operand, .expected = *value };
	struct verbs_fabric *fabric = verbs_fabric(base);
	struct verbs_port *port = NULL;
	struct interval *found;
	int rc = 0;

	pthread_mutex_lock(&fabric->atomics_lock);
	/* Whoever holds the word's first byte and reaches furthest holds all of it, if any does. */
	found = intervals_find(&fabric->atomic_pins, (uintptr_t)word);
	/* A device with no active port applies no peer's either. */
	if (found && found->end - (uintptr_t)word >= sizeof(*value) &&
	    fabric->devices[0].limits.atomic_cap != IBV_ATOMIC_GLOB)
		port = verbs_active_port(&fabric->devices[0]);
	if (port)
		rc = apply_through(port, container_of(found, struct verbs_pin, among_atomic_pins),
				   errand, word, value);
	else
		atomic_by_cpu(kind, word, operand, value);
	pthread_mutex_unlock(&fabric->atomics_lock);
	return rc;
}

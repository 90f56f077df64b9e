#include "drivers/verbs/verbs.h"

#include "drivers/verbs/atomics.h"
#include "drivers/verbs/gpu.h"
#include "drivers/verbs/parley.h"
#include "engine/base/fence.h"

static uint64_t ticket(struct link *link)
{
	return atomic_load_explicit(&verbs_link(link)->words->ticket, memory_order_relaxed);
}

/* A full fence, so the device cannot see the buffer's next bytes and then the old ticket. */
static void void_tickets(struct link *link)
{
	atomic_fetch_add(&verbs_link(link)->words->ticket, 1);
	fence_for_devices();
}

static void trim(struct link *base)
{
	struct verbs_link *link = verbs_link(base);

	verbs_credit_trim(&link->credit, &link->hub->lender);
	link->signal_owed |= link->sent.count && link->signalled != link->posted;
	if (link->signal_owed || verbs_credit_is_due(&link->credit))
		verbs_link_wake(link);
}

static const struct device_ops device_ops = {
	.open = verbs_open,
	.close = verbs_close,
	.take_events = verbs_take_events,
	.describe = verbs_describe,
	.offer = verbs_offer,
	.begin = verbs_parley_begin,
	.step = verbs_parley_step,
	.end = verbs_parley_end,
};

static const struct rdma_ops rdma_ops = {
	.pin = verbs_pin,
	.publish = verbs_publish,
	.retract = verbs_retract,
	.release = verbs_release,
	.apply = verbs_apply,
	.pin_gpu = verbs_pin_gpu,
	.copy_gpu = verbs_copy_gpu,
	.flush_gpu = verbs_flush_gpu,
	.reaches = verbs_reaches,
	.expose_gpu = verbs_expose_gpu,
	.expose = verbs_expose,
	.start = verbs_start,
	.recall = verbs_recall,
	.drain = verbs_drain,
	.halt = verbs_halt,
	.shut_out = verbs_shut_out,
	.check_ticket = verbs_check_ticket,
};

const struct driver verbs_driver = {
	.name = "verbs",
	.reserve = verbs_reserve,
	.commit = verbs_commit,
	.flush = verbs_flush,
	.send_chunk = verbs_send_chunk,
	.is_delivered = verbs_is_delivered,
	.attach = verbs_link_attach,
	.trim = trim,
	.close = verbs_link_close,
	.ticket = ticket,
	.void_tickets = void_tickets,
	.devices = &device_ops,
	.rdma = &rdma_ops,
};

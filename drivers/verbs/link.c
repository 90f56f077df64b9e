/* A link's life on its lane: attaching, failing and closing. */
#include "drivers/verbs/link.h"

#include "engine/base/clock.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void verbs_link_wake(struct verbs_link *link)
{
	if (!link->is_attached)
		return;
	list_remove(&link->among_waiting);
	list_append(&link->hub->ready, &link->among_waiting);
	hub_wake(&link->hub->hub);
}

void verbs_link_attach(struct link *base)
{
	struct verbs_link *link = verbs_link(base);

	verbs_roster_update(link->hub);
	link->is_attached = true;
	verbs_link_wake(link);
}

void verbs_link_serve(struct verbs_link *link)
{
	int error;

	verbs_deliver_held(link);
	verbs_transmit(link);
	error = link->error;
	link->error = 0;
	if (error)
		link_failed(&link->link, error);
}

COLD void verbs_link_fail(struct verbs_link *link, int error, const char *format, ...)
{
	va_list args;

	if (link->is_dead)
		return;
	va_start(args, format);
	vsnprintf(link->problem, sizeof(link->problem), format, args);
	va_end(args);
	link->is_dead = true;
	link->error = error;
	verbs_count(link->hub, COUNT_FAILED_LINKS, link->is_attached);
	verbs_link_wake(link);
}

COLD void verbs_link_fail_completion(struct verbs_link *link, const struct ibv_wc *completion)
{
	bool unanswered = completion->status == IBV_WC_RETRY_EXC_ERR;
	char text[VERBS_ADDRESS_TEXT];

	verbs_link_fail(link, -EIO, "%s reports \"%s\" (status %d, vendor code %#x) toward %s%s",
			link->link.port, ibv.wc_status_str(completion->status), completion->status,
			completion->vendor_err, verbs_address_format(&link->route.peer, text),
			unanswered ? "; check that path, or raise verbs.timeout" : "");
}

/* A connection's only link is left to the device's retries, which can outlast a short flap. */
void verbs_link_check_port(struct verbs_link *link)
{
	struct verbs_port *port = link->hub->port;

	if (!link->is_attached || link->is_dead)
		return;
	if (atomic_load(&port->device->has_failed))
		verbs_link_fail(link, -EIO, "%s has failed; see the kernel's log", port->name);
	else if (atomic_load(&port->is_active))
		*link->problem = '\0';
	else if (link->link.has_siblings)
		verbs_link_fail(link, -ENETDOWN, "%s has gone down", port->name);
	else
		snprintf(link->problem, sizeof(link->problem), "%s is down", port->name);
}

void verbs_link_close(struct link *base)
{
	struct verbs_link *link = verbs_link(base);

	if (link->qp)
		ibv.modify_qp(link->qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR },
			      IBV_QP_STATE);
	if (base->path) {
		link->is_dead = true;
		link->is_attached = false;
		list_remove(&link->among_waiting);
		verbs_pipes_close(link, true);
		verbs_pool_put_all(&link->hub->sending, &link->unsent);
		verbs_credit_close(&link->credit, &link->hub->lender);
	} else {
		for (unsigned int i = 0; i < link->pipe_count; i++) {
			verbs_qp_destroy(&link->pipes[i].asking);
			verbs_qp_destroy(&link->pipes[i].answering);
		}
	}
	/* Pairs with the acquire in hub_tick(). */
	atomic_store_explicit(&link->closed_at, clock_now(), memory_order_release);
}

void verbs_link_destroy(struct verbs_link *link)
{
	struct verbs_hub *hub = link->hub;

	verbs_qp_destroy(&link->qp);
	if (link->words_registration)
		ibv.dereg_mr(link->words_registration);
	hub->packets.open -= link->posted - link->completed;
	verbs_pool_put_all(&hub->sending, &link->sent);
	verbs_pool_put_all(&hub->receiving, &link->held);
	verbs_credit_close(&link->credit, &hub->lender);
	verbs_roster_remove(hub, link);
	list_remove(&link->among_waiting);
	free(link->words);
	free(link);
}

/* Making, connecting and testing a link, on the set-up thread. */
#include "drivers/verbs/link.h"
#include "drivers/verbs/pins.h"
#include "drivers/verbs/verbs.h"
#include "engine/base/bytes.h"
#include "engine/base/log.h"
#include "engine/base/placement.h"
#include "engine/base/token.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	SEND_DEPTH = 128,
	INLINE_BYTES = 220, /* with its headers, four cache lines of a send queue */
};

static int create_words(struct verbs_link *link)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	struct token random;
	int rc = token_random(&random);

	if (rc < 0)
		return rc;
	link->words = aligned_alloc(page, page);
	if (!link->words)
		return fail(-ENOMEM, "no memory for a link");
	memset(link->words, 0, page);
	atomic_store(&link->words->ticket, load64(random.bytes) >> 1 | 1);
	link->words_registration =
		verbs_register(link->hub->port->device, link->words, sizeof(*link->words),
			       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
	if (link->words_registration)
		return 0;
	return verbs_fail_pinning("registering a page with %s", link->hub->port->name);
}

static int create_queue_pairs(struct verbs_link *link)
{
	struct verbs_qp_spec spec = { .cq = link->hub->packets.cq,
				      .srq = link->hub->srq,
				      .access = IBV_ACCESS_REMOTE_READ,
				      .cap = { .max_send_wr = SEND_DEPTH,
					       .max_send_sge = 1,
					       .max_inline_data = INLINE_BYTES } };
	int rc = verbs_qp_create(&link->route, &spec, &link->qp);

	if (rc < 0)
		return rc;
	link->qp_number = link->qp->qp_num;
	link->depth = spec.cap.max_send_wr - 1; /* the probe's place is freed late */
	link->inline_max = spec.cap.max_inline_data;
	for (unsigned int i = 0; rc == 0 && i < link->pipe_count; i++)
		rc = verbs_pipe_create(&link->pipes[i]);
	return rc;
}

static struct verbs_link *link_new(struct verbs_hub *hub, const struct site *site,
				   const struct verbs_address *peer, unsigned int pipe_count)
{
	struct verbs_link *link = calloc(1, sizeof(*link) + pipe_count * sizeof(*link->pipes));
	struct verbs_port *port = hub->port;

	if (!link)
		return NULL;
	link->link =
		(struct link){ .driver = &verbs_driver,
			       .fd = -1,
			       .frame_max = RECORD_BYTES_MAX,
			       .chunk_max = CHUNK_BYTES_MAX,
			       .batches = true,
			       .hub = &hub->hub,
			       .port = port->name,
			       .is_port_stopped =
				       &port->fabric->fabric.is_stopped[port - port->fabric->ports],
			       .problem = link->problem,
			       .peer_device = peer->device,
			       .does_atomics = port->device->limits.atomic_cap != IBV_ATOMIC_NONE,
			       .is_far = verbs_port_is_far(port, site) };
	link->hub = hub;
	link->route = (struct verbs_route){ port, port->origin, *peer, site->has_traffic_class,
					    site->traffic_class };
	link->credit = VERBS_CREDIT_INIT;
	link->pipe_count = pipe_count;
	list_init(&link->among_waiting);
	for (unsigned int i = 0; i < pipe_count; i++)
		verbs_pipe_init(&link->pipes[i], link);
	return link;
}

int verbs_link_create(struct verbs_port *port, const struct site *site,
		      const struct verbs_address *peer, unsigned int pipe_count,
		      struct verbs_link **link)
{
	struct memory_policy policy;
	struct verbs_hub *hub;
	int rc = verbs_hub_at(port, site, &hub);

	*link = NULL;
	if (rc < 0)
		return rc;
	placement_prefer_node(hub->sending.numa_node, &policy);
	*link = link_new(hub, site, peer, pipe_count);
	rc = *link ? create_words(*link) : fail(-ENOMEM, "no memory for a link");
	if (rc == 0)
		rc = create_queue_pairs(*link);
	placement_restore(&policy);
	if (*link)
		verbs_roster_add(hub, *link);
	return rc;
}

void verbs_link_describe(const struct verbs_link *link, struct verbs_end *end)
{
	*end = (struct verbs_end){ .qp_number = link->qp_number,
				   .ticket_key = link->words_registration->rkey,
				   .ticket_address = (uintptr_t)&link->words->ticket,
				   .ticket = atomic_load(&link->words->ticket) };
	for (unsigned int i = 0; i < link->pipe_count; i++) {
		end->pipes[i].asking = link->pipes[i].asking->qp_num;
		end->pipes[i].answering = link->pipes[i].answering->qp_num;
	}
}

int verbs_link_connect(struct verbs_link *link, const struct verbs_end *peer)
{
	/* Random, so that late packets for an earlier queue pair of the same number do not fit. */
	uint32_t sequence = (uint32_t)((peer->ticket ^ atomic_load(&link->words->ticket)) >> 1);
	int rc = verbs_qp_connect(&link->route, link->qp, peer->qp_number, sequence);

	link->peer_ticket_address = peer->ticket_address;
	link->peer_ticket_key = peer->ticket_key;
	for (unsigned int i = 0; rc == 0 && i < link->pipe_count; i++) {
		struct verbs_pipe *pipe = &link->pipes[i];

		pipe->sequence = sequence;
		rc = verbs_qp_connect(&link->route, pipe->asking, peer->pipes[i].answering,
				      sequence);
		if (rc == 0)
			rc = verbs_qp_connect(&link->route, pipe->answering, peer->pipes[i].asking,
					      sequence);
	}
	return rc;
}

/* The completion queue is the lane's, so this watches for the word itself, or for an error. */
int verbs_link_probe(struct verbs_link *link, uint64_t ticket)
{
	struct ibv_send_wr request = { .wr_id = WORK_PROBE }, *refused;
	struct ibv_qp_init_attr unused;
	struct ibv_qp_attr state;
	struct ibv_sge span;

	if (!link->probe_is_posted) {
		link->probe_is_posted = true;
		verbs_set_ticket_read(link, &link->words->ticket_seen, &request, &span);
		if (ibv_post_send(link->qp, &request, &refused) != 0)
			return -EIO;
	}
	if (ticket && atomic_load(&link->words->ticket_seen) == ticket)
		return 1;
	if (ibv.query_qp(link->qp, &state, IBV_QP_STATE, &unused) != 0 ||
	    state.qp_state != IBV_QPS_RTS)
		return -EHOSTUNREACH;
	return 0;
}

#include "drivers/verbs/pipe.h"

#include "drivers/verbs/link.h"
#include "engine/base/clock.h"
#include "engine/base/log.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

#define LONGEST_RECALL SECOND
#define LONGEST_DRAIN (20 * MILLISECOND)

enum {
	DEPTH = 128,
	INLINE_BYTES = 64,
	BURST = 16,
	/* Odd, and far from where the last queue pair's numbers were. */
	SEQUENCE_STEP = 0x9e3779,
};

static struct verbs_errand *errand_at(struct verbs_pipe *pipe, uint32_t serial)
{
	return &pipe->errands[serial % PIPE_ERRANDS];
}

static unsigned int bit_of(const struct verbs_pipe *pipe)
{
	return 1U << (pipe - pipe->link->pipes);
}

void verbs_pipe_init(struct verbs_pipe *pipe, struct verbs_link *link)
{
	pipe->link = link;
	list_init(&pipe->among_due);
	list_init(&pipe->among_broken);
}

static int create_asking(struct verbs_pipe *pipe)
{
	struct verbs_hub *hub = pipe->link->hub;
	struct verbs_qp_spec spec = { .cq = hub->errands.cq,
				      .cap = { .max_send_wr = DEPTH,
					       .max_send_sge = ERRAND_SPANS_MAX,
					       .max_inline_data = INLINE_BYTES } };
	int rc = verbs_qp_create(&pipe->link->route, &spec, &pipe->asking);

	pipe->depth = spec.cap.max_send_wr;
	pipe->inline_max = spec.cap.max_inline_data;
	/* Some devices scatter a read over fewer spans than they gather a write from. */
	pipe->spans_max =
		min_u64(spec.cap.max_send_sge, max_u64(hub->port->device->limits.max_sge_rd, 1));
	return rc;
}

static int create_answering(struct verbs_pipe *pipe)
{
	struct verbs_qp_spec spec = { .cq = pipe->link->hub->errands.cq,
				      .access = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
						IBV_ACCESS_REMOTE_ATOMIC,
				      .cap = { .max_send_wr = 1, .max_send_sge = 1 } };

	return verbs_qp_create(&pipe->link->route, &spec, &pipe->answering);
}

int verbs_pipe_create(struct verbs_pipe *pipe)
{
	int rc = create_asking(pipe);

	return rc < 0 ? rc : create_answering(pipe);
}

static void make_due(struct verbs_pipe *pipe)
{
	struct verbs_hub *hub = pipe->link->hub;

	if (!list_is_linked(&pipe->among_due))
		list_append(&hub->due, &pipe->among_due);
	hub_wake(&hub->hub);
}

/* The device is done with it. */
static void let_go(struct verbs_errand *errand)
{
	struct verbs_pipe *pipe = errand->pipe;

	if (errand->pin)
		verbs_release(&errand->pin->pin);
	errand->pin = NULL;
	pipe->link->hub->errands.open -= errand->requests;
	pipe->open_requests -= errand->requests;
	errand->requests = 0;
}

/* A queue pair works in order, so all before it have succeeded too. */
static void finish_through(const struct verbs_errand *last)
{
	struct verbs_pipe *pipe = last->pipe;

	for (struct verbs_errand *errand = NULL; errand != last;) {
		errand = errand_at(pipe, pipe->finished++);
		let_go(errand);
		pipe->open_bytes -= errand->length;
		pipe->open[errand->kind]--;
	}
}

/* `first` and those after it get the outcome. */
static void mark_broken(struct verbs_pipe *pipe, uint32_t first, enum errand_outcome outcome)
{
	for (uint32_t serial = first; serial != pipe->started; serial++)
		errand_at(pipe, serial)->outcome = outcome;
	pipe->state = PIPE_BROKEN;
	list_append(&pipe->link->hub->broken, &pipe->among_broken);
}

/* Those before it have succeeded. They still wait for the renewal, having lost their pushing read.
 */
static COLD void on_failure(const struct verbs_errand *errand, const struct ibv_wc *completion)
{
	struct verbs_pipe *pipe = errand->pipe;
	const struct verbs_link *link = pipe->link;
	bool was_refused = completion->status == IBV_WC_REM_ACCESS_ERR;
	/* That provider names the oldest open request, whichever has failed. */
	bool is_vague = link->hub->port->device->limits.vendor_id == VENDOR_BROADCOM &&
			pipe->started - pipe->finished > 1;
	uint32_t serial = pipe->finished;
	char text[VERBS_ADDRESS_TEXT];

	while (errand_at(pipe, serial) != errand)
		serial++;
	log_write(was_refused ? LOG_DEBUG : LOG_WARN,
		  "%s reports \"%s\" (status %d, vendor code %#x) for an RDMA operation toward %s",
		  link->link.port, ibv.wc_status_str(completion->status), completion->status,
		  completion->vendor_err, verbs_address_format(&link->route.peer, text));
	/* The responder stops at what it refuses. */
	mark_broken(pipe, serial, was_refused && !is_vague ? ERRAND_REFUSED : ERRAND_LOST);
}

static int take_completions(struct verbs_hub *hub)
{
	struct ibv_wc completions[BURST];
	int count = ibv_poll_cq(hub->errands.cq, BURST, completions);

	for (int i = 0; i < count; i++) {
		struct verbs_errand *errand =
			(struct verbs_errand *)(uintptr_t)completions[i].wr_id;
		struct verbs_pipe *pipe = errand->pipe;

		if (unlikely(pipe->state != PIPE_UP))
			continue;
		if (unlikely(completions[i].status != IBV_WC_SUCCESS)) {
			on_failure(errand, &completions[i]);
			continue;
		}
		finish_through(errand);
		make_due(pipe);
		verbs_count(hub, COUNT_SEND_COMPLETIONS, 1);
	}
	return count > 0 ? count : 0;
}

/* Its state is not PIPE_UP. Afterwards no completion names its errands. */
static void destroy_asking(struct verbs_pipe *pipe)
{
	struct verbs_hub *hub = pipe->link->hub;

	if (hub->chain.count && hub->chain.pipe == pipe)
		hub->chain.count = 0;
	list_remove(&pipe->among_broken);
	verbs_qp_destroy(&pipe->asking);
	while (pipe->open_requests && take_completions(hub) == BURST)
		;
	for (uint32_t serial = pipe->finished; serial != pipe->started; serial++)
		let_go(errand_at(pipe, serial));
}

static int fail_renewal(struct verbs_link *link)
{
	verbs_link_fail(link, -EIO, "%s", failure_text());
	return -EIO;
}

static void renew_broken(struct verbs_hub *hub)
{
	while (!list_is_empty(&hub->broken)) {
		struct verbs_pipe *pipe =
			container_of(hub->broken.next, struct verbs_pipe, among_broken);
		struct verbs_link *link = pipe->link;

		destroy_asking(pipe);
		pipe->state = PIPE_RENEWING;
		pipe->sequence += SEQUENCE_STEP;
		if (create_asking(pipe) < 0)
			fail_renewal(link);
		else
			link->renewals_owed |= bit_of(pipe);
		verbs_count(hub, COUNT_RENEWALS, 1);
		verbs_link_wake(link);
	}
}

int verbs_pipe_on_renew(struct verbs_pipe *pipe, uint32_t peer_number, uint32_t sequence)
{
	struct verbs_link *link = pipe->link;

	if (link->is_halted)
		return 0;
	if (link->answers_owed & bit_of(pipe))
		return -EPROTO;
	verbs_qp_destroy(&pipe->answering);
	if (create_answering(pipe) < 0 ||
	    verbs_qp_connect(&link->route, pipe->answering, peer_number, sequence) < 0)
		return fail_renewal(link);
	link->answers_owed |= bit_of(pipe);
	return 0;
}

static void finish_all(struct verbs_pipe *pipe)
{
	pipe->finished = pipe->started;
	pipe->open_bytes = 0;
	memset(pipe->open, 0, sizeof(pipe->open));
}

int verbs_pipe_on_renewed(struct verbs_pipe *pipe, uint32_t peer_number)
{
	struct verbs_link *link = pipe->link;

	if (link->is_halted)
		return 0;
	if (pipe->state != PIPE_RENEWING || !pipe->asking || (link->renewals_owed & bit_of(pipe)))
		return -EPROTO;
	if (verbs_qp_connect(&link->route, pipe->asking, peer_number, pipe->sequence) < 0)
		return fail_renewal(link);
	pipe->state = PIPE_UP;
	finish_all(pipe);
	make_due(pipe);
	return 0;
}

/*
 * A write is acknowledged when the peer's device has it, which may be before its memory does. A
 * read cannot pass it on the way there, so one follows the writes, and its completion stands for
 * theirs.
 */
static void add_pushing_read(struct verbs_chain *chain)
{
	struct verbs_pipe *pipe = chain->pipe;
	struct verbs_errand *last = errand_at(pipe, pipe->started - 1);
	struct ibv_send_wr *request = &chain->requests[chain->count];

	*request = (struct ibv_send_wr){ .wr_id = (uintptr_t)last };
	verbs_set_ticket_read(pipe->link, &pipe->link->words->unread, request,
			      chain->spans[chain->count++]);
	last->requests++;
	pipe->open_requests++;
	pipe->link->hub->errands.open++;
}

void verbs_pipes_post(struct verbs_hub *hub)
{
	struct verbs_chain *chain = &hub->chain;
	struct verbs_pipe *pipe = chain->pipe;
	struct ibv_send_wr *refused;
	int error;

	if (chain->has_write)
		add_pushing_read(chain);
	chain->requests[chain->count - 1].send_flags |= IBV_SEND_SIGNALED;
	chain->requests[chain->count - 1].next = NULL;
	error = ibv_post_send(pipe->asking, chain->requests, &refused);
	verbs_count(hub, COUNT_WORK_REQUESTS, chain->count);
	verbs_count(hub, COUNT_DOORBELLS, 1);
	chain->count = 0;
	if (likely(!error))
		return;
	log_write(LOG_WARN, "%s refuses an RDMA operation: %s", hub->port->name, error_name(error));
	mark_broken(pipe, pipe->finished, ERRAND_LOST);
	renew_broken(hub);
}

int verbs_pipes_reap(struct verbs_hub *hub)
{
	int count = take_completions(hub);

	if (unlikely(!list_is_empty(&hub->broken)))
		renew_broken(hub);
	return count;
}

static void hand_over_bounced(struct verbs_link *link, struct verbs_errand *errand)
{
	struct errand_label label = errand->label;

	for (const struct verbs_buffer *buffer = errand->bounce.first; buffer && label.owner;
	     buffer = buffer->next) {
		link_errand_copy(&link->link, &label, buffer->bytes, buffer->length);
		label.offset += buffer->length;
	}
}

static int report(struct verbs_pipe *pipe, bool to_engine)
{
	struct verbs_link *link = pipe->link;
	int count = 0;

	list_remove(&pipe->among_due);
	for (; pipe->reported != pipe->finished; count++) {
		struct verbs_errand *errand = errand_at(pipe, pipe->reported++);
		struct errand_label label = errand->label;

		if (to_engine && errand->outcome == ERRAND_DONE && errand->kind != ERRAND_WRITE)
			hand_over_bounced(link, errand);
		verbs_pool_put_all(&link->hub->sending, &errand->bounce);
		if (to_engine)
			link_errand_done(&link->link, &label, errand->length, errand->outcome);
	}
	return count;
}

int verbs_pipes_report(struct verbs_hub *hub)
{
	int count = 0;

	while (!list_is_empty(&hub->due))
		count += report(container_of(hub->due.next, struct verbs_pipe, among_due), true);
	verbs_hub_feed_starved(hub);
	return count;
}

/* All of them stop before any is reported, since the engine may answer a report with a recall. */
void verbs_pipes_close(struct verbs_link *link, bool reporting)
{
	link->is_halted = true;
	link->renewals_owed = link->answers_owed = 0;
	while (link->hub->errands.open && take_completions(link->hub) == BURST)
		;
	for (unsigned int i = 0; i < link->pipe_count; i++) {
		struct verbs_pipe *pipe = &link->pipes[i];

		if (pipe->state == PIPE_UP)
			mark_broken(pipe, pipe->finished, ERRAND_LOST);
		pipe->state = PIPE_CLOSED;
		destroy_asking(pipe);
		verbs_qp_destroy(&pipe->answering);
		finish_all(pipe);
	}
	renew_broken(link->hub);
	for (unsigned int i = 0; i < link->pipe_count; i++)
		report(&link->pipes[i], reporting);
}

void verbs_halt(struct link *link)
{
	verbs_pipes_close(verbs_link(link), false);
}

void verbs_shut_out(struct link *base)
{
	struct verbs_link *link = verbs_link(base);

	for (unsigned int i = 0; i < link->pipe_count; i++) {
		if (link->pipes[i].answering)
			ibv.modify_qp(link->pipes[i].answering,
				      &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR },
				      IBV_QP_STATE);
	}
}

void verbs_drain(struct link *base)
{
	struct verbs_link *link = verbs_link(base);
	uint64_t deadline = clock_now() + LONGEST_DRAIN;

	if (link->hub->chain.count)
		verbs_pipes_post(link->hub);
	for (unsigned int i = 0; i < link->pipe_count; i++) {
		while (link->pipes[i].open_requests && clock_now() < deadline) {
			if (!verbs_pipes_reap(link->hub))
				sched_yield();
		}
		report(&link->pipes[i], true);
	}
}

/* Disowns them, and returns the last that the device is still working on in the engine's memory. */
static const struct verbs_errand *disown(struct verbs_pipe *pipe, uint64_t owner)
{
	const struct verbs_errand *last = NULL;

	for (uint32_t serial = pipe->reported; serial != pipe->started; serial++) {
		struct verbs_errand *errand = errand_at(pipe, serial);

		if (errand->label.owner != owner)
			continue;
		errand->label.owner = 0;
		if (errand->pin)
			last = errand;
	}
	return last;
}

/*
 * A work request cannot be taken back, but a pipe holds only a few round trips' worth, and the
 * peer's device answers whatever its CPU does. If the network does not, the pipe is broken.
 */
void verbs_recall(struct link *base, uint64_t owner)
{
	struct verbs_link *link = verbs_link(base);
	struct verbs_hub *hub = link->hub;
	uint64_t timeout = hub->port->fabric->settings->engine.peer_timeout;
	uint64_t deadline = clock_now() + min_u64(LONGEST_RECALL, timeout / 4);

	/* Inline bytes are read when they are posted. */
	if (hub->chain.count)
		verbs_pipes_post(hub);
	for (unsigned int i = 0; i < link->pipe_count; i++) {
		const struct verbs_errand *last = disown(&link->pipes[i], owner);

		while (last && last->pin) {
			if (verbs_pipes_reap(hub))
				continue;
			if (!link->is_dead && clock_now() < deadline) {
				sched_yield();
			} else {
				mark_broken(&link->pipes[i], link->pipes[i].finished, ERRAND_LOST);
				renew_broken(hub);
			}
		}
	}
}

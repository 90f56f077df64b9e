#include "engine/protocol/inquiry.h"

#include "engine/protocol/endpoint.h"
#include "engine/protocol/transmit.h"

static bool waits_for(const struct collectives *all, int peer)
{
	for (unsigned int i = 0; i < all->transfer_count; i++) {
		if (all->transfers[i]->peer == peer)
			return true;
	}
	return false;
}

void inquiry_tick(struct conn *conn, uint64_t now)
{
	struct endpoint *endpoint = conn->endpoint;
	struct inquiry *inquiry = &endpoint->collectives.inquiry;
	const struct request *request = collective_running(&endpoint->collectives);
	const struct peer *peer = &endpoint->peers[conn->peer];

	if (conn->state != CONN_OPEN || !waits_for(&endpoint->collectives, conn->peer))
		return;
	if (inquiry->watched != request->subject + 1) {
		inquiry->watched = request->subject + 1;
		inquiry->since = now;
	}
	/* Not at once: that rank may have done its part, and then left without a goodbye. */
	if (inquiry->casualty && now - inquiry->since >= endpoint->peer_timeout / 2)
		breakdown_on_loss(endpoint, request->subject, inquiry->casualty->peer,
				  inquiry->casualty->error, inquiry->casualty->reason);
	else if (now != inquiry->since)
		transmit_control(conn, &(struct frame){ FRAME_INQUIRY,
							0,
							{ request->subject, request->tag,
							  peer->collective_steps[STEP_SEND],
							  peer->collective_steps[STEP_RECEIVE] } });
}

static uint64_t steps_to_come(const struct collectives *all, enum step_kind kind, int peer)
{
	uint64_t count = 0;

	for (size_t i = all->next_step; i < all->plan.step_count; i++)
		count += all->plan.steps[i].kind == kind && all->plan.steps[i].peer == peer;
	return count;
}

/* Where the counts suffice, the messages will meet, and their own tags and lengths tell. */
COLD int inquiry_on_frame(struct conn *conn, const struct frame *frame)
{
	const struct collectives *all = &conn->endpoint->collectives;
	const struct peer *peer = &conn->endpoint->peers[conn->peer];
	const struct request *request = collective_running(all);
	uint64_t sends = peer->collective_steps[STEP_SEND];
	uint64_t receives = peer->collective_steps[STEP_RECEIVE];
	uint64_t number = frame->fields[0];
	bool differs = false;

	if (number >= (request ? request->subject + all->is_planned : all->posted))
		return 0;
	if (request && number == request->subject) {
		differs = request->tag != frame->fields[1];
		if (!differs && all->plan.resume_at)
			return 0;
		sends += steps_to_come(all, STEP_SEND, conn->peer);
		receives += steps_to_come(all, STEP_RECEIVE, conn->peer);
	}
	if (differs || receives < frame->fields[2] || sends < frame->fields[3])
		breakdown_on_disagreement(conn->endpoint, number, conn->peer);
	return 0;
}

#include "engine/protocol/breakdown.h"

#include "engine/protocol/endpoint.h"
#include "engine/protocol/transmit.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* A cause travels as its place here. The first stands for any that is not listed. */
static const struct cause {
	int error;
	const char *deed;
} causes[] = {
	{ -ECONNABORTED, "cancelled a collective, or could not do its part" },
	{ -ECONNRESET, "has died" },
	{ -EHOSTDOWN, "is stopped or cut off" },
	{ -EPIPE, "closed the communicator, or exited, without finishing a collective" },
	{ -ECONNREFUSED, "has left, perhaps because another rank failed" },
	{ -EINVAL, "called a different collective, or passed different arguments" },
};

static void record(struct endpoint *endpoint, struct breakdown news, const char *text)
{
	struct breakdown *breakdown = &endpoint->collectives.breakdown;
	char whole[LOG_LINE_MAX];

	if (news.from >= breakdown->from || endpoint->closing)
		return;
	snprintf(whole, sizeof(whole), "%.*s; this communicator can run no more collectives",
		 LOG_LINE_MAX - 64, text);
	reason_put(breakdown->reason);
	*breakdown = news;
	breakdown->reason = reason_new(whole);
	breakdown->is_news = true;
	lane_schedule(endpoint->lane, &endpoint->collectives.task);
}

COLD void breakdown_record(struct endpoint *endpoint, uint64_t from, int error, int culprit,
			   const char *text)
{
	record(endpoint,
	       (struct breakdown){ .from = from,
				   .error = error,
				   .culprit = culprit,
				   .witness = endpoint->rank },
	       text);
}

COLD void breakdown_on_loss(struct endpoint *endpoint, uint64_t from, int culprit, int error,
			    const struct reason *reason)
{
	char text[LOG_LINE_MAX];

	/* A rank that was never connected has had no way to pass on what it knew. */
	snprintf(text, sizeof(text), "%s%s", reason ? reason->text : error_name(error),
		 error == -ECONNREFUSED ? "; it may have left because another rank failed" : "");
	breakdown_record(endpoint, from, error, culprit, text);
}

COLD void breakdown_on_disagreement(struct endpoint *endpoint, uint64_t from, int culprit)
{
	const struct request *request = collective_running(&endpoint->collectives);
	bool is_running = request && request->subject == from;
	char text[LOG_LINE_MAX];

	snprintf(text, sizeof(text),
		 "rank %d disagrees with rank %d about collective number %" PRIu64
		 "%s%s: give every "
		 "rank the same calls, in the same order, with the same lengths, type, reduction "
		 "and root",
		 culprit, endpoint->rank, from + 1, is_running ? ", which here is " : "",
		 is_running ? request->collective.algorithm->name : "");
	breakdown_record(endpoint, from, -EINVAL, culprit, text);
}

void breakdown_on_close(struct endpoint *endpoint)
{
	const struct request *request = collective_running(&endpoint->collectives);

	if (request)
		breakdown_record(endpoint, request->subject, -EPIPE, endpoint->rank,
				 "this rank has closed the communicator");
}

COLD int breakdown_on_frame(struct conn *conn, const struct frame *frame)
{
	const struct cause *cause =
		&causes[frame->argument < ARRAY_SIZE(causes) ? frame->argument : 0];
	struct endpoint *endpoint = conn->endpoint;
	uint64_t culprit = frame->fields[1], witness = frame->fields[2];
	char text[LOG_LINE_MAX];

	if (!endpoint_has_ranks(endpoint) || max_u64(culprit, witness) >= (uint64_t)endpoint->size)
		return conn_doom_protocol(conn, "it reported on a rank that does not exist");
	snprintf(text, sizeof(text), "rank %d %s, as rank %d reports", (int)culprit, cause->deed,
		 (int)witness);
	record(endpoint,
	       (struct breakdown){ .from = frame->fields[0],
				   .error = cause->error,
				   .culprit = (int)culprit,
				   .witness = (int)witness },
	       text);
	return 0;
}

void breakdown_tell(struct conn *conn)
{
	const struct breakdown *breakdown = &conn->endpoint->collectives.breakdown;
	uint32_t cause = ARRAY_SIZE(causes) - 1;

	if (breakdown->from == UINT64_MAX || conn->state != CONN_OPEN ||
	    conn->peer == conn->endpoint->rank)
		return;
	while (cause && causes[cause].error != breakdown->error)
		cause--;
	transmit_control(conn, &(struct frame){ FRAME_BREAKDOWN,
						cause,
						{ breakdown->from, (uint64_t)breakdown->culprit,
						  (uint64_t)breakdown->witness } });
}

void breakdown_spread(struct endpoint *endpoint)
{
	if (!endpoint->collectives.breakdown.is_news)
		return;
	endpoint->collectives.breakdown.is_news = false;
	for (int peer = 0; peer < endpoint->size; peer++) {
		if (endpoint->peers[peer].conn)
			breakdown_tell(endpoint->peers[peer].conn);
	}
}

#include "engine/protocol/refusal.h"

#include "engine/protocol/transmit.h"

#include <errno.h>
#include <inttypes.h>

static const struct meaning {
	int error;
	const char *text;
} meanings[REFUSALS] = {
	[REFUSAL_NONE] = { -EREMOTEIO, "this release does not know its reason" },
	[REFUSAL_WRONG_KEY] = { -ENOKEY, "it never made such a key" },
	[REFUSAL_OTHER_PEER] = { -ENOKEY, "the key is a grant to another connection" },
	[REFUSAL_DEREGISTERED] = { -ESTALE, "the key's region has been deregistered" },
	[REFUSAL_REVOKED] = { -EKEYREVOKED, "the grant has been revoked" },
	[REFUSAL_USED] = { -EKEYEXPIRED, "the grant was for one operation, and has had it" },
	[REFUSAL_NO_RIGHT] = { -EACCES, "the key lacks the right to it" },
	[REFUSAL_PAST_END] = { -ERANGE, "are past the end" },
	[REFUSAL_OVERFLOW] = { -EOVERFLOW, "overflow 64 bits" },
	[REFUSAL_MISALIGNED] = { -EINVAL, "are not one word aligned to 8 bytes" },
	[REFUSAL_NO_MEMORY] = { -ENOMEM, "it has no memory to keep track of it" },
	[REFUSAL_CLOSED] = { -EPIPE, "it has closed the connection" },
	[REFUSAL_DEVICE_FAILED] = { -EIO, "its RDMA device failed, before or after applying it" },
	[REFUSAL_GPU_FAILED] = { -EIO, "it could not copy to or from its GPU; see its log" },
};

static const char *name_of(const struct request *request)
{
	if (operation_is_atomic(request->operation))
		return "an atomic";
	return request->operation == OP_PUT ? "a put" : "a get";
}

COLD void refusal_send(struct conn *conn, uint64_t id, enum refusal refusal,
		       const struct page *page, const struct region *region)
{
	struct frame frame = { FRAME_REFUSE, refusal, { id } };

	if (page) {
		frame.fields[1] = page->offset;
		frame.fields[2] = page->length;
		frame.fields[3] = region->memory.length;
	}
	conn->counters.one_sided_refused++;
	transmit_control(conn, &frame);
}

static enum refusal refusal_of(const struct frame *frame)
{
	return frame->argument < REFUSALS ? frame->argument : REFUSAL_NONE;
}

int refusal_error(const struct frame *frame)
{
	return meanings[refusal_of(frame)].error;
}

COLD struct reason *refusal_reason(const struct conn *conn, const struct request *request,
				   const struct frame *frame)
{
	enum refusal refusal = refusal_of(frame);
	const char *text = meanings[refusal].text;

	if (refusal != REFUSAL_PAST_END && refusal != REFUSAL_OVERFLOW &&
	    refusal != REFUSAL_MISALIGNED)
		return conn_reason(conn, "refused %s: %s", name_of(request), text);
	return conn_reason(conn,
			   "refused %s: %" PRIu64 " bytes at offset %" PRIu64
			   " %s; the key covers %" PRIu64 " bytes",
			   name_of(request), frame->fields[2], frame->fields[1], text,
			   frame->fields[3]);
}

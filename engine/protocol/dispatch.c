/* Takes frames from the links: drops replayed ones, and hands the rest to their part. */
#include "engine/protocol/bulk.h"
#include "engine/protocol/errands.h"
#include "engine/protocol/failover.h"
#include "engine/protocol/loan.h"
#include "engine/protocol/offer.h"
#include "engine/protocol/one_sided.h"
#include "engine/protocol/probe.h"
#include "engine/protocol/receive.h"
#include "engine/protocol/send.h"
#include "engine/protocol/serve.h"

/* Well inside the sender's replay window. */
enum {
	BYTES_PER_ACK = 256 << 10
};

static int on_message(struct conn *conn, const struct frame *frame, const char *payload,
		      size_t length)
{
	struct incoming incoming = { .envelope = { frame->argument & CONTEXT_MAX, conn->peer,
						   frame->fields[0] },
				     .label = (uint8_t)(frame->argument >> CONTEXT_BITS),
				     .is_void = frame->argument & CONTEXT_VOID,
				     .id = frame->fields[1],
				     .length = frame->fields[2] };

	if (frame->type != FRAME_ANNOUNCE) {
		incoming.length = length;
		incoming.payload = payload;
	}
	return receive_on_message(conn, &incoming);
}

static int on_one_sided(struct conn *conn, const struct frame *frame, const char *payload,
			size_t length)
{
	switch (frame->type) {
	case FRAME_PUT:
	case FRAME_PUT_WHOLE:
	case FRAME_PUT_NOTIFY:
	case FRAME_GET:
		return serve_on_transfer(conn, frame, payload, length);
	case FRAME_PAGES:
		return serve_on_pages(conn, frame->fields[0], payload, length);
	case FRAME_GOT:
		serve_on_got(conn, frame->fields[0]);
		return 0;
	case FRAME_FETCH_ADD:
	case FRAME_COMPARE_SWAP:
		serve_on_atomic(conn, frame);
		return 0;
	case FRAME_FLUSH:
		serve_on_flush(conn, frame->fields[0]);
		return 0;
	case FRAME_RESULT:
	case FRAME_VALUE:
		return one_sided_on_result(conn, frame, payload, length);
	case FRAME_REFUSE:
		return one_sided_on_refusal(conn, frame);
	default:
		return frame->type >= FRAME_OPTIONAL
			       ? 0
			       : conn_doom_protocol(conn, "a frame has an unknown type");
	}
}

static int on_numbered(struct path *path, const struct frame *frame, const char *payload,
		       size_t length)
{
	struct conn *conn = path->conn;

	switch (frame->type) {
	case FRAME_EAGER:
	case FRAME_EAGER_SYNC:
	case FRAME_ANNOUNCE:
		return on_message(conn, frame, payload, length);
	case FRAME_ACCEPT:
		return send_on_accept(conn, frame->fields[0], frame->fields[1], frame->argument);
	case FRAME_LANDED:
		bulk_on_landed(conn, frame->fields[0], frame->fields[1]);
		return 0;
	case FRAME_FINISH:
		return send_on_finish(conn, frame->fields[0], frame->argument);
	case FRAME_CANCEL:
		receive_on_cancel(conn, frame->fields[0]);
		return 0;
	case FRAME_CREDIT:
		return send_on_credit(conn, frame->fields[0]);
	case FRAME_PIECE:
		return bulk_on_piece(conn, frame, payload, length);
	case FRAME_PULL:
	case FRAME_COPY:
		return offer_take(path, frame, payload, length);
	case FRAME_OFFER_REFUSED:
		return offer_on_refusal(conn, frame);
	case FRAME_OFFER_CREDIT:
		return offer_on_credit(conn, frame->fields[0]);
	case FRAME_LOAN:
		return borrow_on_loan(conn, frame, payload, length);
	case FRAME_RETURN:
		return loan_on_return(conn, frame);
	case FRAME_HALT:
		errands_drain(conn);
		errands_halt(conn);
		return 0;
	case FRAME_BREAKDOWN:
		return breakdown_on_frame(conn, frame);
	case FRAME_INQUIRY:
		return inquiry_on_frame(conn, frame);
	case FRAME_LINK_DOWN:
		return failover_on_link_down(conn, frame);
	case FRAME_CLOSE:
		conn_on_close_frame(conn);
		return 0;
	default:
		return on_one_sided(conn, frame, payload, length);
	}
}

static ALWAYS_INLINE void take_turn(struct path *path, size_t length)
{
	struct conn *conn = path->conn;

	conn->frames_received = ++path->next_frame;
	conn->unacknowledged_bytes += length;
	if (unlikely(conn->unacknowledged_bytes >= BYTES_PER_ACK)) {
		conn->unacknowledged_bytes = 0;
		conn->ack_owed = true;
		conn_schedule(conn);
	}
}

/* Returns 1 for the connection's next frame, 0 for one that another link has brought already. */
static int check_turn(struct path *path, size_t length)
{
	struct conn *conn = path->conn;

	if (path->next_frame > conn->frames_received)
		return conn_doom_protocol(conn, "a frame came out of turn");
	if (path->next_frame < conn->frames_received) {
		path->next_frame++;
		return 0;
	}
	take_turn(path, length);
	return 1;
}

static NOINLINE int deliver_any(struct path *path, const void *bytes, size_t length)
{
	struct conn *conn = path->conn;
	struct frame frame;
	size_t header;
	int turn;

	if (!frame_decode(&frame, bytes, length))
		return conn_doom_protocol(conn, "a frame is too short");
	conn->greeted = true;
	if (frame.type == FRAME_ACK) {
		conn->probe.has_answer = true;
		path->awaits_peer = false;
		return transmit_on_ack(conn, frame.fields[0]);
	}
	if (frame.type == FRAME_PING) {
		probe_on_ping(path, frame.argument);
		return 0;
	}
	if (frame.type == FRAME_SWITCH) {
		path->next_frame = frame.fields[0];
		/* The peer's window may be full of frames whose acknowledgement was lost. */
		conn->ack_owed = true;
		conn_schedule(conn);
		return 0;
	}
	turn = conn->replays ? check_turn(path, length) : 1;
	header = frame_header_size(frame.type);
	return turn > 0 ? on_numbered(path, &frame, (const char *)bytes + header, length - header)
			: turn;
}

int link_deliver(struct link *link, const void *frame, size_t length)
{
	const size_t header = frame_header_size(FRAME_EAGER);
	struct conn *conn = link->path->conn;
	uint32_t word = likely(length >= header) ? load32(frame) : 0;

	/* With the context masked out, a label or CONTEXT_VOID too shows as another type. */
	if (unlikely((word & ~((uint32_t)CONTEXT_MAX << 8)) != FRAME_EAGER))
		return deliver_any(link->path, frame, length);
	if (unlikely(conn->replays)) {
		if (unlikely(link->path->next_frame != conn->frames_received))
			return deliver_any(link->path, frame, length);
		take_turn(link->path, length);
	}
	return receive_on_eager(conn, word >> 8, load64((const char *)frame + frame_size(0)),
				(const char *)frame + header, length - header);
}

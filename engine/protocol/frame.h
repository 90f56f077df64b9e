/*
 * The frames of wire version 1; docs/wire.md describes the exchanges.
 *
 * A frame starts with a 32-bit word: its type in the low byte, and an argument above that. Then
 * come its 64-bit fields, and then any payload. Everything is little-endian. A frame without a
 * payload may be longer than its known fields, and types from FRAME_OPTIONAL up may be ignored.
 */
#ifndef ENGINE_PROTOCOL_FRAME_H
#define ENGINE_PROTOCOL_FRAME_H

#include "engine/base/bytes.h"

#include <stdbool.h>

enum frame_type {
	/* Numbered, and replayed after a failover.  Argument    Fields */
	FRAME_EAGER = 1,     /* context     tag, then the payload */
	FRAME_ANNOUNCE,	     /* context     tag, id, length */
	FRAME_EAGER_SYNC,    /* context     tag, id, then the payload */
	FRAME_ACCEPT,	     /* is_paced    id, bytes wanted */
	FRAME_FINISH,	     /* finish_code id */
	FRAME_CANCEL,	     /*             id */
	FRAME_CREDIT,	     /*             bytes */
	FRAME_PULL,	     /*             id, offset, length, ticket, address */
	FRAME_OFFER_REFUSED, /* link_offers id, offset, length */
	FRAME_LINK_DOWN,     /* link        chunks that arrived whole on it, its epoch */
	FRAME_CLOSE,

	/* Not numbered: they concern the link that they travel on. */
	FRAME_ACK,    /*             numbered frames received; also the keepalive */
	FRAME_SWITCH, /*             the number of this link's next numbered frame */
	FRAME_CHUNK,  /*             id, offset; the head of a bulk chunk */

	/* Numbered, like the first group. */
	FRAME_PIECE,	    /*             id, offset, then what a chunk would carry */
	FRAME_COPY,	    /*             id, offset, length, ticket, then shared spans */
	FRAME_OFFER_CREDIT, /*             bytes */
	FRAME_PUT,	    /* pages       id, key, seal, then the first pages */
	FRAME_PUT_WHOLE,    /* pages       id, key, seal, then the pages and the payload */
	FRAME_PUT_NOTIFY,   /* pages       id, key, seal, tag, then the same */
	FRAME_GET,	    /* pages       id, key, seal, then the first pages */
	FRAME_PAGES,	    /*             id, then further pages */
	FRAME_RESULT,	    /*             id, then all of a get's payload */
	FRAME_GOT,	    /*             id */
	FRAME_FETCH_ADD,    /*             id, key, seal, offset, addend */
	FRAME_COMPARE_SWAP, /*             id, key, seal, offset, desired, expected */
	FRAME_VALUE,	    /*             id, the word before */
	FRAME_FLUSH,	    /*             id */
	FRAME_REFUSE,	    /* refusal     id, offset, length, the length that the key covers */

	FRAME_LOAN,   /* link        id, offset, ticket, key, then spans as a device sees them */
	FRAME_RETURN, /* link        whether its oldest loan was read */
	FRAME_HALT,   /* no RDMA is answered any more, and CLOSE follows */

	FRAME_BREAKDOWN, /* cause    the first collective that is lost, the culprit, the witness */
	FRAME_INQUIRY, /*          a collective's number and tag, sends and receives started so far
			*/

	FRAME_LANDED, /*             id, bytes that no longer count against STAGING_WINDOW */

	FRAME_PING, /* is_alarm    not numbered: asks for an ACK, on every link if it is an alarm */

	FRAME_TYPES,
	FRAME_OPTIONAL = 128,
};

/* The low bits of a message's argument. Messages of different contexts never meet. */
enum context {
	CONTEXT_PLAIN,
	CONTEXT_COLLECTIVES,
	CONTEXT_PRIVATE,
	CONTEXT_NOTIFIES,
	CONTEXT_MAX = (1 << 15) - 1,
	CONTEXT_VOID = 1 << 15, /* added: it stands for a message that was aborted */
	CONTEXT_BITS = 16,	/* the sender's label is above */
};

enum finish_code {
	FINISH_RECEIVED,
	FINISH_CANCELLED,
	FINISH_CLOSED,
};

enum {
	FRAME_FIELDS_MAX = 6,
	PAGE_BYTES = 16,	/* offset, length */
	SHARED_SPAN_BYTES = 24, /* name, offset, length */
	/* What an eager message costs in credit, beyond its length: the receiver's record of it. */
	CREDIT_PER_MESSAGE = 256,
	/* Unfinished sends to one peer at which posting is refused. Racing threads may add a few.
	 */
	PENDING_SENDS_MAX = 1 << 17,
	/* Announced sends that a peer may have open. An id's low 32 bits are below this. */
	TRANSFERS_MAX = PENDING_SENDS_MAX + (1 << 12),
	/* Pages that a peer's unfinished puts and gets may list in all. */
	PAGES_OPEN_MAX = 1 << 21,
	/* Unread bytes on offer at which a sender waits, since later frames queue behind them. */
	OFFER_WINDOW = 16 << 20,
	/* Longer offers would hold up the reader's lane. */
	OFFER_BYTES_MAX = 1 << 20,
	/* What may be lent on one link, besides the loan that fills it. */
	LOAN_WINDOW = 8 << 20,
	LOAN_BYTES_MAX = 2 << 20,
	/* Bytes sent to staged sinks that have not landed, at which a sender waits. */
	STAGING_WINDOW = 8 << 20,
	/* What each such transfer takes of it besides, since even a short one holds a block. */
	STAGING_COST_PER_TRANSFER = 32 << 10,
	/* In a get's argument, above its pages: its sink is staged. */
	GET_IS_PACED = 1 << 23,
};

/* What an offer takes of the window. Its spans count too, so that their list fills no link. */
static inline uint64_t offer_cost(uint64_t length, uint64_t spans)
{
	return max_u64(length, spans * (16 << 10));
}

/* The same for a loan, whose spans the borrower keeps until it has read them. */
static inline uint64_t loan_cost(uint64_t length, uint64_t spans)
{
	return length + (spans << 10);
}

/* Set in the id of a get's payload, which travels toward the side that chose the id. */
#define TRANSFER_REVERSED (UINT64_C(1) << 31)

/* A frame's header in host order, copied out of memory that the peer may still write. */
struct frame {
	uint32_t type;
	uint32_t argument;
	uint64_t fields[FRAME_FIELDS_MAX];
};

static ALWAYS_INLINE size_t frame_size(unsigned int fields)
{
	return 4 + 8 * (size_t)fields;
}

static ALWAYS_INLINE unsigned int frame_fields(uint32_t type)
{
	static const uint8_t counts[FRAME_TYPES] = {
		[FRAME_EAGER] = 1,	  [FRAME_ANNOUNCE] = 3, [FRAME_EAGER_SYNC] = 2,
		[FRAME_ACCEPT] = 2,	  [FRAME_FINISH] = 1,	[FRAME_CANCEL] = 1,
		[FRAME_CREDIT] = 1,	  [FRAME_PULL] = 5,	[FRAME_OFFER_REFUSED] = 3,
		[FRAME_LINK_DOWN] = 2,	  [FRAME_ACK] = 1,	[FRAME_SWITCH] = 1,
		[FRAME_CHUNK] = 2,	  [FRAME_PIECE] = 2,	[FRAME_COPY] = 4,
		[FRAME_OFFER_CREDIT] = 1, [FRAME_PUT] = 3,	[FRAME_PUT_WHOLE] = 3,
		[FRAME_PUT_NOTIFY] = 4,	  [FRAME_GET] = 3,	[FRAME_PAGES] = 1,
		[FRAME_RESULT] = 1,	  [FRAME_GOT] = 1,	[FRAME_FETCH_ADD] = 5,
		[FRAME_COMPARE_SWAP] = 6, [FRAME_VALUE] = 2,	[FRAME_FLUSH] = 1,
		[FRAME_REFUSE] = 4,	  [FRAME_LOAN] = 4,	[FRAME_RETURN] = 1,
		[FRAME_BREAKDOWN] = 3,	  [FRAME_INQUIRY] = 4,	[FRAME_LANDED] = 2,
	};

	return type < FRAME_TYPES ? counts[type] : 0;
}

static ALWAYS_INLINE size_t frame_header_size(uint32_t type)
{
	return frame_size(frame_fields(type));
}

/* Returns where the payload goes. */
static ALWAYS_INLINE void *frame_encode(void *to, const struct frame *frame)
{
	unsigned int count = frame_fields(frame->type);

	store32(to, frame->type | frame->argument << 8);
	for (unsigned int i = 0; i < count; i++)
		store64((char *)to + frame_size(i), frame->fields[i]);
	return (char *)to + frame_size(count);
}

/* Returns false if `length` is too short for the frame's type. */
static inline bool frame_decode(struct frame *frame, const void *from, size_t length)
{
	uint32_t word = length >= frame_size(0) ? load32(from) : 0;

	*frame = (struct frame){ .type = word & 0xff, .argument = word >> 8 };
	if (length < frame_header_size(frame->type))
		return false;
	for (unsigned int i = 0; i < frame_fields(frame->type); i++)
		frame->fields[i] = load64((const char *)from + frame_size(i));
	return true;
}

#endif

/*
 * The messages of the handshake; docs/wire.md describes the exchange. A letter is "WEFT", a 16-bit
 * type and a 16-bit length, then fields, each a 16-bit number, a 16-bit length and a value. Readers
 * skip the fields that they do not know. This envelope is the same in every wire version.
 */
#ifndef ENGINE_SETUP_LETTER_H
#define ENGINE_SETUP_LETTER_H

#include "engine/base/token.h"

enum {
	WIRE_VERSION_OLDEST = 1,
	WIRE_VERSION_NEWEST = 1
};
#define WIRE_FEATURES UINT64_C(0)

enum {
	LETTER_HEADER_BYTES = 8,
	LETTER_MAX = 4096
};

enum letter_type {
	LETTER_HELLO = 1,
	LETTER_WELCOME,
	LETTER_CHOICE,
	LETTER_READY,
	LETTER_DECLINE, /* that driver did not work; choose another */
	LETTER_REJECT,
	LETTER_JOIN, /* in place of a hello, for a further link */
	LETTER_MORE, /* that driver has more to say; answer with another choice */
	LETTER_CHALLENGE,
	LETTER_PROOF,
};

enum field {
	FIELD_VERSION_OLDEST = 1,
	FIELD_VERSION, /* the newest in a hello; the chosen one in a welcome */
	FIELD_FEATURES,
	FIELD_TOKEN_NAME,
	FIELD_INCARNATION,
	FIELD_EXPECTED_INCARNATION,
	FIELD_PEER_TIMEOUT, /* nanoseconds */
	FIELD_CREDIT,
	FIELD_LINKS,
	FIELD_DRIVER, /* repeats: a name, a zero byte, and the driver's offer or answer */
	FIELD_RANK,
	FIELD_EXPECTED_RANK,
	FIELD_SIZE,
	FIELD_SESSION,
	FIELD_HOST, /* repeats: a numeric address for further links */
	FIELD_LINK_INDEX,
	FIELD_CODE, /* enum rejection */
	FIELD_TEXT,
	FIELD_ORDERED,	     /* 1: cut messages to this side only at whole units */
	FIELD_TRAFFIC_CLASS, /* in a hello, for both sides */
	FIELD_NONCE,
	FIELD_PROOF,
	FIELD_HAS_KEY,
	FIELD_STANDBY, /* in terms: it could have one; in a choice: it wants one; in a ready: it has
			*/
	FIELD_SPARE_HOST, /* repeats: as a host, but only for a standby */
	FIELD_EPOCH,
};

/* Not errno values, which differ between architectures. */
enum rejection {
	REJECT_OTHER,
	REJECT_INCOMPATIBLE,
	REJECT_TOKEN,
	REJECT_STALE,
	REJECT_MISMATCH,
	REJECT_CROSSED, /* the other direction's handshake goes ahead; try again if that fails */
	REJECT_KEY,
};

struct letter {
	size_t length;
	uint8_t bytes[LETTER_MAX];
};

struct field_value {
	const uint8_t *bytes;
	size_t length;
};

void letter_start(struct letter *letter, enum letter_type type);
/* A field that does not fit is left out. */
void letter_add(struct letter *letter, enum field field, const void *value, size_t length);
void letter_add_number(struct letter *letter, enum field field, uint64_t value);
void letter_add_text(struct letter *letter, enum field field, const char *text);
/* A new socket always has room for a letter, so this sends all of it or fails. */
int letter_send(struct letter *letter, int fd);

/*
 * Reads more of a letter, and never past its end. Returns 1 once it is whole, 0 until then, or a
 * negative errno. Set `length` to 0 before the next one.
 */
int letter_read(struct letter *letter, int fd);
enum letter_type letter_type(const struct letter *letter);

/* Finds the next `field`, from `*cursor`, which starts at 0. */
bool letter_next(const struct letter *letter, enum field field, size_t *cursor,
		 struct field_value *value);
uint64_t letter_number(const struct letter *letter, enum field field, uint64_t absent);
/* An absent token is unset, and an absent text empty. */
struct token letter_token(const struct letter *letter, enum field field);
const char *letter_text(const struct letter *letter, enum field field, char *text, size_t size);
const char *field_text(struct field_value value, char *text, size_t size);

#endif

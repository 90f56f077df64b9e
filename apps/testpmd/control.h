/*
 * The messages around a run. Each is a row of big-endian 64-bit words, and a reader ignores those
 * past the ones it knows.
 *
 *   connector              listener
 *   TAG_WORKLOAD   ---->
 *                  <----   TAG_ANSWER
 *   TAG_DATA       <--->                pingpong and txonly
 *   TAG_SLOT + n   ---->                a verified write has filled slot n
 *                  <----   TAG_CHECKED  so many of those have been checked
 *   TAG_END        ---->
 *                  <----   TAG_RESULT
 *   closes
 *
 * An anchor (see workload.h) gets as far as the answer.
 */
#ifndef TESTPMD_CONTROL_H
#define TESTPMD_CONTROL_H

#include "ports.h"

#include <weft/weft.h>

enum tag {
	TAG_DATA,
	TAG_WORKLOAD,
	TAG_ANSWER,
	TAG_END,
	TAG_RESULT,
	TAG_CHECKED,
	TAG_SLOT, /* and every tag above it */
};

enum answer_word {
	ANSWER_VERDICT,
	ANSWER_CPU,   /* all ones if the listener's thread is not pinned */
	ANSWER_WORDS, /* in write and read, the region's key follows */
};

enum checked_word {
	CHECKED_MESSAGES,
	CHECKED_WORDS,
};

enum end_word {
	END_MESSAGES,
	END_DIRECT_BYTES,
	END_NATIVE, /* puts or gets that the devices did without the listener's engine */
	END_WORDS,
};

enum result_word {
	RESULT_MESSAGES,
	RESULT_BYTES,
	RESULT_ERRORS,
	RESULT_DIRECT_BYTES,
	RESULT_PORTS,
	RESULT_WORDS, /* PORT_WORDS for each port follow */
};

enum {
	CONTROL_WORDS_MAX = RESULT_WORDS + PORTS_MAX * PORT_WORDS,
	KEY_WORDS = sizeof(struct weft_key) / sizeof(uint64_t),
};

_Static_assert(ANSWER_WORDS + KEY_WORDS <= CONTROL_WORDS_MAX, "an answer must hold a key");

struct control_message {
	size_t count;
	uint64_t words[CONTROL_WORDS_MAX];
};

/* At most one message in flight each way. */
struct control {
	struct weft_request *send, *receive;
	uint64_t outgoing[CONTROL_WORDS_MAX];
	struct control_message received; /* valid once control_poll() has returned 1 */
};

/* Both return 0 or weft's error. */
int control_send(struct control *control, struct weft_conn *conn, enum tag tag,
		 const uint64_t *words, size_t count);
int control_expect(struct control *control, struct weft_conn *conn, enum tag tag);

/* Returns 1 once nothing is in flight, 0 before, or weft's error. */
int control_poll(struct control *control);

/* Frees the requests, which must have completed. */
void control_release(struct control *control);

/* Appends the region's key to an answer. Returns 0 or weft's error. */
int control_append_key(struct control_message *answer, struct weft_region *region);
struct weft_key control_key(const struct control_message *answer);

void control_append_ports(struct control_message *result, const struct ports *ports);
/* Returns false if the result is too short for the ports that it announces. */
bool control_ports(const struct control_message *result, struct ports *ports);

#endif

/* Promise 4 over tcp: whatever a connected peer sends, requests end and no byte goes astray. */
#include "test/unit/engine/support.h"

#include <unistd.h>

enum {
	GUARD = 64,
	CAPACITY = 1000,
	LARGE = 100000,
	TAG = 1,
	UNUSED_TAG = 99,
	GUARD_BYTE = 0x5a
};

/* The first id that the engine gives a send, and one that the puppet gives its own. */
#define THEIR_ID (UINT64_C(1) << 32)
#define OUR_ID (UINT64_C(9) << 32 | 3)

/* A receive with guards around it, a send that waits to be accepted, and a receive that never fits.
 */
struct victim {
	struct puppet puppet;
	struct weft_request *requests[3];
	char in[GUARD + CAPACITY + GUARD];
	char out[LARGE];
};

static struct victim victim;

static void open_victim(uint64_t links)
{
	struct weft_request **requests = victim.requests;
	struct weft_conn *conn;

	victim.puppet = open_connected_puppet(links);
	conn = victim.puppet.conn;
	memset(victim.in, GUARD_BYTE, sizeof(victim.in));
	assert_int_equal(weft_conn_irecv(conn, NULL, 0, UNUSED_TAG, NULL, &requests[0]), 0);
	assert_int_equal(
		weft_conn_irecv(conn, victim.in + GUARD, CAPACITY, TAG, NULL, &requests[1]), 0);
	assert_int_equal(weft_conn_isend(conn, victim.out, LARGE, TAG, NULL, &requests[2]), 0);
}

static void close_victim(void)
{
	shutdown(victim.puppet.fd, SHUT_WR);
	assert_int_not_equal(weft_waitall(3, victim.requests, PATIENCE_MS, NULL), -ETIMEDOUT);
	for (int i = 0; i < GUARD; i++) {
		assert_int_equal(victim.in[i], GUARD_BYTE);
		assert_int_equal(victim.in[GUARD + CAPACITY + i], GUARD_BYTE);
	}
	assert_int_equal(weft_conn_close(victim.puppet.conn, WEFT_CLOSE_FORCE), 0);
	close_puppet(&victim.puppet);
}

static void send_frame(struct frame frame, size_t payload)
{
	puppet_send_frame(&victim.puppet, frame, NULL, payload);
}

static void expect_violation(const char *words)
{
	assert_int_equal(weft_wait(&victim.requests[0], PATIENCE_MS, NULL), -EPROTO);
	assert_contains(weft_last_error(), "peer 127.0.0.1:");
	assert_contains(weft_last_error(), words);
	close_victim();
}

static void each_violation_is_named(void **state)
{
	static const struct frame announce = { FRAME_ANNOUNCE, 0, { TAG, OUR_ID, LARGE } };
	static const struct {
		struct frame frame;
		size_t payload;
		const char *words;
	} cases[] = {
		{ { 0, 0, { 0 } }, 0, "unknown type" },
		{ { FRAME_OPTIONAL - 1, 0, { 0 } }, 8, "unknown type" },
		{ { FRAME_EAGER, 0, { ANY_TAG } }, 8, "wildcard" },
		{ { FRAME_ANNOUNCE, 0, { 2, OUR_ID, 8 } }, 0, "in use" },
		{ { FRAME_ANNOUNCE, 0, { 2, 0, 8 } }, 0, "out of range" },
		{ { FRAME_ANNOUNCE, 0, { 2, TRANSFERS_MAX, 8 } }, 0, "out of range" },
		{ { FRAME_ACCEPT, 0, { THEIR_ID, LARGE + 1 } }, 0, "not on offer" },
		{ { FRAME_CREDIT, 0, { 1 } }, 0, "never spent" },
		{ { FRAME_CHUNK, 0, { OUR_ID, 1 } }, CAPACITY, "outside its message" },
		{ { FRAME_CHUNK, 0, { OUR_ID, UINT64_MAX - 3 } }, 8, "outside its message" },
		{ { FRAME_CHUNK, 0, { OUR_ID, 0 } }, 0, "malformed record" },
		{ { FRAME_PULL, 0, { OUR_ID, 0, CAPACITY + 1 } }, 0, "outside its message" },
		{ { FRAME_OFFER_REFUSED, 0, { THEIR_ID, 0, LARGE } }, 0, "not on offer" },
		{ { FRAME_LINK_DOWN, LINKS_MAX, { 0 } }, 0, "does not exist" },
		{ { FRAME_LINK_DOWN, 0, { 5, FIRST_EPOCH } }, 0, "never sent" },
		{ { FRAME_ACK, 0, { 1000 } }, 0, "never sent" },
		{ { FRAME_LOAN, 0, { OUR_ID } }, PAGE_BYTES, "may not" },
		{ { FRAME_RETURN, 0, { 1 } }, 0, "never made" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		open_victim(2);
		send_frame(announce, 0);
		send_frame(cases[i].frame, cases[i].payload);
		expect_violation(cases[i].words);
	}
}

static void records_of_impossible_length(void **state)
{
	open_victim(1);
	puppet_send(&victim.puppet, "\xff\xff\xff\x7f", 4);
	expect_violation("malformed record");

	open_victim(1);
	puppet_send(&victim.puppet, "\x05\0\0\0\x01\0\0\0\0", 9);
	expect_violation("too short");
}

static void sending_past_the_credit(void **state)
{
	open_victim(1);
	for (int i = 0; i < 4; i++)
		send_frame((struct frame){ FRAME_EAGER, 0, { 2 } }, 16 << 10);
	expect_violation("more than its credit");
}

static void optional_frames_and_longer_frames_are_skipped(void **state)
{
	struct weft_status status;

	open_victim(1);
	send_frame((struct frame){ FRAME_OPTIONAL, 0, { 0 } }, 100);
	send_frame((struct frame){ FRAME_FINISH, FINISH_RECEIVED, { THEIR_ID } }, 24);
	send_frame((struct frame){ FRAME_EAGER, 0, { TAG } }, 10);
	assert_int_equal(weft_wait(&victim.requests[2], PATIENCE_MS, NULL), 0);
	assert_int_equal(weft_wait(&victim.requests[1], PATIENCE_MS, &status), 0);
	assert_int_equal(status.length, 10);
	close_victim();
}

static void replayed_frames_arrive_once(void **state)
{
	struct weft_peer_info info = WEFT_PEER_INFO_INIT;
	struct weft_status status;

	open_victim(2);
	for (uint64_t tag = 10; tag < 13; tag++)
		send_frame((struct frame){ FRAME_EAGER, 0, { tag } }, 0);
	send_frame((struct frame){ FRAME_SWITCH, 0, { 1 } }, 0);
	for (uint64_t tag = 11; tag < 14; tag++)
		send_frame((struct frame){ FRAME_EAGER, 0, { tag } }, 0);
	for (uint64_t tag = 10; tag < 14; tag++) {
		assert_int_equal(weft_conn_recv(victim.puppet.conn, NULL, 0, WEFT_ANY_TAG, &status),
				 0);
		assert_int_equal(status.tag, tag);
	}
	assert_int_equal(weft_conn_info(victim.puppet.conn, &info), 0);
	assert_int_equal(info.messages_received, 4);

	send_frame((struct frame){ FRAME_SWITCH, 0, { 5 } }, 0);
	send_frame((struct frame){ FRAME_EAGER, 0, { 15 } }, 0);
	expect_violation("out of turn");
}

static uint64_t plausible_number(void)
{
	static const uint64_t numbers[] = { 0,	   0,	     TAG,    TAG,    8,	       CAPACITY,
					    LARGE, THEIR_ID, OUR_ID, OUR_ID, THEIR_ID, UINT64_MAX };

	return numbers[random_below(ARRAY_SIZE(numbers))];
}

static void random_conversations(void **state)
{
	for (int round = 0; round < 200; round++) {
		open_victim(1 + random_below(2));
		if (random_below(2))
			send_frame((struct frame){ FRAME_ANNOUNCE, 0, { TAG, OUR_ID, LARGE } }, 0);
		for (int i = 0; i < 12; i++) {
			struct frame frame = { 1 + random_below(FRAME_TYPES - 1),
					       random_below(3) / 2,
					       { 0 } };

			for (int field = 0; field < FRAME_FIELDS_MAX; field++)
				frame.fields[field] = plausible_number();
			send_frame(frame, random_below(2) * random_below(2 * CAPACITY));
		}
		close_victim();
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_violation_is_named),
		cmocka_unit_test(records_of_impossible_length),
		cmocka_unit_test(sending_past_the_credit),
		cmocka_unit_test(optional_frames_and_longer_frames_are_skipped),
		cmocka_unit_test(replayed_frames_arrive_once),
		cmocka_unit_test(random_conversations),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

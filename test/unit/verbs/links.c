/* Real links in the guest, with a peer that lies and devices that are meaner than Soft-RoCE. */
#include "drivers/verbs/loopback.h"
#include "drivers/verbs/parley.h"
#include "engine/base/clock.h"
#include "engine/engine.h"
#include "engine/protocol/transmit.h"
#include "engine/setup/fabrics.h"
#include "engine/setup/steering.h"
#include "test/unit/engine/support.h"

#include <sched.h>
#include <stdlib.h>

enum {
	TAG = 7,
	ID = 1,
	LENGTH = 256 << 10,
	GUARD_BYTE = 0x5a,
};

static struct pair pair;
static struct {
	char from[LENGTH], before[64], to[LENGTH], after[64];
} memory;
static struct weft_region *region;

static struct conn *conn_of(struct weft_conn *conn)
{
	return endpoint_of(conn)->peers[0].conn;
}

static struct verbs_link *link_of(struct weft_conn *conn, unsigned int index)
{
	return verbs_link(conn_of(conn)->paths[index].source.link);
}

static int open_once(void **state)
{
	pair = open_pair("manual", "verbs");
	return weft_region_register(pair.engine, &memory, sizeof(memory),
				    WEFT_RIGHT_READ | WEFT_RIGHT_WRITE, NULL, &region);
}

static int close_once(void **state)
{
	close_pair(&pair);
	return 0;
}

static void reconnect(void)
{
	assert_int_equal(weft_conn_close(pair.near, WEFT_CLOSE_FORCE), 0);
	assert_int_equal(weft_conn_close(pair.far, WEFT_CLOSE_FORCE), 0);
	connect_pair_in(&pair);
	memset(&memory, GUARD_BYTE, sizeof(memory));
	for (size_t i = 0; i < LENGTH; i++)
		memory.from[i] = (char)(i * 7 + i / 251);
}

static void assert_guards_hold(void)
{
	for (size_t i = 0; i < sizeof(memory.before); i++) {
		assert_int_equal(memory.before[i], GUARD_BYTE);
		assert_int_equal(memory.after[i], GUARD_BYTE);
	}
}

static struct weft_request *post_receive(void)
{
	struct weft_request *request;

	assert_int_equal(weft_conn_irecv(pair.far, memory.to, LENGTH, TAG, NULL, &request), 0);
	return request;
}

static void expect_violation(struct weft_request *request, const char *words)
{
	assert_int_equal(weft_wait(&request, PATIENCE_MS, NULL), -EPROTO);
	assert_contains(weft_last_error(), words);
	assert_guards_hold();
}

static void malformed_records_end_the_connection(void **state)
{
	const uint32_t words[] = {
		record_word(RECORD_FRAME, 0, 200),     record_word(RECORD_FRAME, 1, 8),
		record_word(RECORD_CHUNK, 8, 8),       record_word(RECORD_RENEW, 0, 4),
		record_word(RECORD_RENEW, 1, 8),       record_word(RECORD_RENEWED, 0, 8),
		record_word(RECORD_RENEWED + 1, 0, 8),
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		struct verbs_link *link;
		char *room;

		reconnect();
		link = link_of(pair.near, 0);
		room = verbs_reserve(&link->link, 8);
		assert_non_null(room);
		memset(room, 0, 8);
		verbs_commit(&link->link, 8);
		store32(room - RECORD_WORD_BYTES, words[i]);
		verbs_flush(&link->link);
		expect_violation(post_receive(), "malformed record");
	}
}

static void send_frame(struct frame frame, const struct remote_span *spans, size_t count)
{
	size_t size = frame_header_size(frame.type) + count * sizeof(*spans);
	void *room;

	while (!(room = transmit_reserve(conn_of(pair.near), size)))
		assert_true(weft_engine_step(pair.engine) >= 0);
	room = frame_encode(room, &frame);
	if (count)
		memcpy(room, spans, count * sizeof(*spans));
	transmit_commit(conn_of(pair.near), size);
}

static void impossible_loans_end_the_connection(void **state)
{
	static const struct {
		struct frame frame;
		struct remote_span spans[2];
		size_t count;
		const char *words;
	} cases[] = {
		{ { FRAME_LOAN, 0, { ID } }, { { 0 } }, 0, "may not" },
		{ { FRAME_LOAN, LINKS_MAX - 1, { ID } }, { { 0, 8 } }, 1, "may not" },
		{ { FRAME_LOAN, 0, { ID } }, { { 0, 0 } }, 1, "outside" },
		{ { FRAME_LOAN, 0, { ID, 1 } }, { { 0, LENGTH } }, 1, "outside" },
		{ { FRAME_LOAN, 0, { ID, UINT64_MAX } }, { { 0, 8 } }, 1, "outside" },
		{ { FRAME_LOAN, 0, { ID } }, { { 0, 8 }, { 0, UINT64_MAX } }, 2, "outside" },
		{ { FRAME_RETURN, 1, { 1 } }, { { 0 } }, 0, "never made" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct weft_request *receive;

		reconnect();
		receive = post_receive();
		send_frame((struct frame){ FRAME_ANNOUNCE, 0, { TAG, ID, LENGTH } }, NULL, 0);
		send_frame(cases[i].frame, cases[i].spans, cases[i].count);
		expect_violation(receive, cases[i].words);
	}
}

static void a_lender_cannot_pass_its_window(void **state)
{
	reconnect();
	send_frame((struct frame){ .type = FRAME_HALT }, NULL, 0);
	for (int i = 0; i <= LOAN_WINDOW / LOAN_BYTES_MAX; i++)
		send_frame((struct frame){ FRAME_LOAN, 0, { ID } },
			   &(struct remote_span){ 0, LOAN_BYTES_MAX }, 1);
	expect_violation(post_receive(), "may not");
}

static struct weft_peer_info far_info(void)
{
	struct weft_peer_info info = WEFT_PEER_INFO_INIT;

	assert_int_equal(weft_conn_info(pair.far, &info), 0);
	return info;
}

static void a_loan_whose_ticket_is_void_counts_for_nothing(void **state)
{
	struct weft_request *requests[2];
	struct conn *lender;

	reconnect();
	lender = conn_of(pair.near);
	requests[0] = post_receive();
	assert_int_equal(weft_conn_isend(pair.near, memory.from, LENGTH, TAG, NULL, &requests[1]),
			 0);
	while (!lender->paths[0].lent)
		assert_true(weft_engine_step(pair.engine) >= 0);
	lender->driver->void_tickets(lender->paths[0].source.link);
	assert_int_equal(weft_waitall(2, requests, PATIENCE_MS, NULL), 0);
	assert_memory_equal(memory.to, memory.from, LENGTH);
	assert_int_equal(far_info().rdma_read_bytes, LENGTH / 2);
}

static struct weft_key key_to_memory(void)
{
	struct weft_key key;

	assert_true(weft_region_key(region, &key) > 0);
	return key;
}

static uint64_t work_requests(void)
{
	struct weft_port_info info = WEFT_PORT_INFO_INIT;
	uint64_t count = 0;

	for (int port = 0; weft_engine_port_info(pair.engine, port, &info) == 0; port++)
		count += info.work_requests;
	return count;
}

static void a_small_device_is_asked_for_no_more_than_it_has(void **state)
{
	const uint32_t message_max = 1000;
	struct weft_key key = key_to_memory();
	uint64_t before;

	reconnect();
	for (unsigned int i = 0; i < 2; i++) {
		struct verbs_link *link = link_of(pair.near, i);

		link->route.origin.message_max = message_max;
		link->depth = link->pipes[0].depth = 4;
		link->inline_max = link->pipes[0].inline_max = 0;
		link->pipes[0].spans_max = 1;
	}
	before = work_requests();
	assert_int_equal(
		weft_conn_put(pair.near, memory.from, LENGTH, &key, memory.to - memory.from), 0);
	assert_true(work_requests() - before >= LENGTH / message_max);
	assert_memory_equal(memory.to, memory.from, LENGTH);
	assert_guards_hold();
	for (uint64_t i = 0; i < 50; i++) {
		uint64_t got;

		assert_int_equal(weft_conn_send(pair.near, &i, sizeof(i), TAG), 0);
		assert_int_equal(weft_conn_recv(pair.far, &got, sizeof(got), TAG, NULL), 0);
		assert_int_equal(got, i);
	}
}

static void room_that_is_not_used_costs_no_credit(void **state)
{
	struct verbs_link *link;

	reconnect();
	link = link_of(pair.near, 1);
	for (int i = 0; i < 2 * WINDOW_MAX; i++) {
		assert_non_null(verbs_reserve(&link->link, 8));
		assert_true(verbs_flush(&link->link));
	}
	assert_true(link->credit.available > 0);
}

static struct weft_request *post_short_put(void)
{
	struct weft_key key = key_to_memory();
	struct weft_request *request;

	assert_int_equal(weft_conn_iput(pair.near, memory.from, 100, &key, memory.to - memory.from,
					NULL, &request),
			 0);
	return request;
}

static void a_flush_waits_for_a_cancelled_put_that_is_still_being_resent(void **state)
{
	struct weft_request *put;
	struct verbs_pipe *pipe;

	reconnect();
	pipe = &link_of(pair.near, 0)->pipes[0];
	verbs_qp_destroy(&link_of(pair.far, 0)->pipes[0].answering);
	put = post_short_put();
	assert_int_equal(weft_cancel(put), 0);
	assert_int_equal(weft_wait(&put, 0, NULL), -ECANCELED);
	assert_int_equal(pipe->started - pipe->finished, 1);
	assert_int_equal(weft_conn_flush(pair.near), 0);
	assert_int_equal(pipe->started - pipe->finished, 0);
}

static void a_put_succeeds_though_its_target_closes_on_seeing_it(void **state)
{
	struct weft_request *put;

	reconnect();
	put = post_short_put();
	sources_flush(conn_of(pair.near)->lane);
	while (((volatile char *)memory.to)[99] != memory.from[99])
		sched_yield();
	conn_on_close_frame(conn_of(pair.near));
	assert_int_equal(weft_wait(&put, PATIENCE_MS, NULL), 0);
}

static void a_pipe_is_renewed_though_it_has_taken_all_the_buffers(void **state)
{
	const size_t length = 8 << 20;
	char *from = calloc(1, length), *to = calloc(1, length);
	struct weft_region *stale;
	struct weft_key key;

	reconnect();
	for (unsigned int i = 0; i < 2; i++) {
		struct verbs_hub *hub = link_of(pair.near, i)->hub;

		hub->sending.no_growing_until = NEVER;
		hub->port->fabric->no_registering_until = NEVER;
	}
	assert_int_equal(
		weft_region_register(pair.engine, to, length, WEFT_RIGHT_WRITE, NULL, &stale), 0);
	assert_true(weft_region_key(stale, &key) > 0);
	assert_int_equal(weft_region_deregister(stale), 0);
	assert_int_equal(weft_conn_put(pair.near, from, length, &key, 0), -ESTALE);
	free(from);
	free(to);
}

static void copy_there_and_back(struct verbs_device *device, struct verbs_copy copy)
{
	char *back = malloc(LENGTH);

	assert_non_null(back);
	memset(memory.to, GUARD_BYTE, LENGTH);
	memset(back, GUARD_BYTE, LENGTH);
	copy.host = memory.from;
	assert_int_equal(verbs_loopback_copy(device, &copy), 0);
	assert_memory_equal(memory.to, memory.from, copy.length);
	copy.host = back;
	copy.to_host = true;
	assert_int_equal(verbs_loopback_copy(device, &copy), 0);
	assert_memory_equal(back, memory.to, LENGTH);
	assert_true(copy.length == LENGTH || back[copy.length] == GUARD_BYTE);
	assert_guards_hold();
	free(back);
}

/* It has four pieces of 32 KiB. Any registered memory serves in the place of a GPU's. */
static void a_loopback_copies_any_length_and_recovers_from_a_failure(void **state)
{
	const size_t lengths[] = { 1,	       32 << 10, (32 << 10) + 1, 128 << 10, (128 << 10) + 1,
				   LENGTH - 1, LENGTH };
	struct verbs_device *device;
	struct verbs_copy copy;
	struct verbs_pin *pin;

	reconnect();
	device = link_of(pair.near, 0)->hub->port->device;
	pin = verbs_pin_find(device->fabric, device, memory.to, true);
	assert_non_null(pin);
	copy = (struct verbs_copy){ .address = verbs_pin_address(pin, &pin->own, memory.to),
				    .key = pin->own.by_device[device->index]->lkey ^ 1,
				    .host = memory.from,
				    .length = LENGTH };
	assert_int_equal(verbs_loopback_copy(device, &copy), -EIO);
	assert_null(device->loopback);
	copy.key ^= 1;
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		copy.length = lengths[i];
		copy_there_and_back(device, copy);
	}
	verbs_release(&pin->pin);
}

/* The addresses are never ones that fit a port, so no packet is sent anywhere. */
static void random_handshakes_give_no_link(void **state)
{
	struct engine *engine = engine_get(to_handle(pair.engine));
	struct fabric *fabric = fabrics_find_rdma(&engine->setup);
	struct site site =
		steering_site(&(struct steering){ 0 }, &engine->setup, NULL, engine->lanes[0]);

	for (int i = 0; i < 500; i++) {
		struct driver_blob heard, said;
		struct parley *parley;
		int rc = PARLEY_SAY;

		assert_int_equal(verbs_parley_begin(fabric, &site, i % 2, &parley), 0);
		for (int round = 0; round < 4 && rc == PARLEY_SAY; round++) {
			heard.length = random_below(DRIVER_BLOB_MAX + 1);
			for (size_t at = 0; at < DRIVER_BLOB_MAX; at++)
				heard.bytes[at] = random_below(at < PARLEY_HEADER_BYTES ? 10 : 6);
			heard.bytes[VERSION_AT] = VERBS_WIRE_VERSION + (i % 50 == 0);
			rc = verbs_parley_step(parley, &heard, &said);
		}
		assert_int_not_equal(rc, PARLEY_DONE);
		assert_int_equal(parley->link_count, 0);
		verbs_parley_end(parley);
	}
	engine_put(engine);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(malformed_records_end_the_connection),
		cmocka_unit_test(impossible_loans_end_the_connection),
		cmocka_unit_test(a_lender_cannot_pass_its_window),
		cmocka_unit_test(a_loan_whose_ticket_is_void_counts_for_nothing),
		cmocka_unit_test(a_small_device_is_asked_for_no_more_than_it_has),
		cmocka_unit_test(room_that_is_not_used_costs_no_credit),
		cmocka_unit_test(a_flush_waits_for_a_cancelled_put_that_is_still_being_resent),
		cmocka_unit_test(a_put_succeeds_though_its_target_closes_on_seeing_it),
		cmocka_unit_test(a_pipe_is_renewed_though_it_has_taken_all_the_buffers),
		cmocka_unit_test(a_loopback_copies_any_length_and_recovers_from_a_failure),
		cmocka_unit_test(random_handshakes_give_no_link),
	};

	return cmocka_run_group_tests(tests, open_once, close_once);
}

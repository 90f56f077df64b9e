/*
 * Promise 3: once a request has completed, or cancel or close has returned, nothing touches its
 * memory, not even a peer that was stopped and resumes.
 */
#include "test/harness/harness.h"

enum {
	TAG = 1,
	SLEEPER = 1,
};

enum ending {
	BY_CANCEL,
	BY_CLOSE,
	BY_TIMEOUT,
};

static void end_request(struct weft_conn *conn, struct transfer *transfer, enum ending ending)
{
	if (ending == BY_CANCEL)
		CHECK_OK(weft_cancel(transfer->request));
	else if (ending == BY_CLOSE)
		CHECK_OK(weft_conn_close(conn, WEFT_CLOSE_NOWAIT));
	else
		CHECK_EQ(settle(transfer), -EHOSTDOWN);
}

/* Data flows both ways when the peer stops, and this side takes both buffers back. */
static void resume_into_revoked_buffers(enum ending ending)
{
	struct weft_conn *conn =
		open_pair(ending == BY_TIMEOUT && my_rank == 0 ? SHORT_TIMEOUT : NULL);
	struct transfer transfers[2];

	for (int sender = 0; sender < 2; sender++)
		transfers[sender] = start_endless_transfer(conn, sender);
	if (my_rank == SLEEPER) {
		for (int i = 0; i < 2; i++) {
			int error = outcome(&transfers[i]);

			CHECK(error == -ECONNABORTED || (ending == BY_CLOSE && error == -EPIPE) ||
			      (ending == BY_TIMEOUT && error == -ECONNRESET));
		}
	} else {
		stop_rank(SLEEPER);
		for (int i = 0; i < 2; i++) {
			if (i == 0 || ending != BY_CLOSE)
				end_request(conn, &transfers[i], ending);
			revoke_buffer(&transfers[i]);
			CHECK_EQ(settle(&transfers[i]),
				 ending == BY_TIMEOUT ? -EHOSTDOWN : -ECANCELED);
		}
		resume_rank(SLEEPER);
	}
	if (ending == BY_CANCEL)
		CHECK(still_works(conn));
	barrier();
	for (int i = 0; i < 2 && my_rank != SLEEPER; i++)
		CHECK(was_left_alone(&transfers[i]));
}

CASE(promise_3_a_resumed_peer_leaves_cancelled_buffers_alone, .ranks = 2)
{
	resume_into_revoked_buffers(BY_CANCEL);
}

CASE(promise_3_a_resumed_peer_leaves_a_closed_connections_buffers_alone, .ranks = 2)
{
	resume_into_revoked_buffers(BY_CLOSE);
}

CASE(promise_3_a_resumed_peer_leaves_timed_out_buffers_alone, .ranks = 2, .polls = ADAPTIVE)
{
	resume_into_revoked_buffers(BY_TIMEOUT);
}

CASE(promise_3_sends_cancelled_behind_a_full_link_arrive_whole_or_not_at_all, .ranks = 2)
{
	static struct transfer outgoing[2000];
	struct weft_conn *conn = open_pair("engine.receive_credit=64M");
	const size_t length = 7 * KIB;
	int cancelled = 0;

	if (my_rank == SLEEPER) {
		CHECK(still_works(conn));
		for (size_t i = 0; i < COUNT_OF(outgoing); i++) {
			note("message %zu", i);
			if (i % 2 || weft_conn_iprobe(conn, i, NULL, NULL) != 0)
				CHECK(receives(conn, length, i));
		}
		return;
	}
	stop_rank(SLEEPER);
	for (size_t i = 0; i < COUNT_OF(outgoing); i++)
		outgoing[i] = post_send(conn, length, i);
	for (size_t i = 0; i < COUNT_OF(outgoing); i += 2) {
		CHECK_OK(weft_cancel(outgoing[i].request));
		poison(&outgoing[i]);
		cancelled += outcome(&outgoing[i]) == -ECANCELED;
	}
	CHECK(cancelled > 0);
	resume_rank(SLEEPER);
	CHECK(still_works(conn));
	for (size_t i = 1; i < COUNT_OF(outgoing); i += 2)
		CHECK(was_sent(&outgoing[i]));
}

/*
 * The receiver has its receive posted, and is stopped before the send is announced or somewhere
 * inside the transfer. The sender then ends the send and overwrites its buffer.
 */
static void overwrite_under_reader(struct weft_conn *conn, enum ending ending, int delay_us)
{
	const size_t length = 16 * MIB;
	struct transfer transfer;

	if (my_rank == SLEEPER) {
		int error;

		transfer = post_receive(conn, length, TAG);
		barrier();
		error = settle(&transfer);
		if (error == 0)
			CHECK(was_received(&transfer, length, TAG));
		else
			CHECK(error == -ECONNABORTED || (ending == BY_CLOSE && error == -EPIPE));
		if (error != 0)
			release(&transfer);
		barrier();
		return;
	}
	transfer = prepare_send(length, TAG);
	barrier();
	if (delay_us == 0)
		stop_rank(SLEEPER);
	CHECK_OK(weft_conn_isend(conn, transfer.bytes, length, TAG, NULL, &transfer.request));
	if (delay_us > 0) {
		usleep(delay_us);
		stop_rank(SLEEPER);
	}
	stay_away(2);
	end_request(conn, &transfer, ending);
	poison(&transfer);
	resume_rank(SLEEPER);
	barrier();
	CHECK(!is_pending(&transfer));
	CHECK(was_left_alone(&transfer));
}

static void overwrite_at_many_moments(enum ending ending)
{
	struct weft_engine *engine = open_single_copy_engine(NULL);
	uint64_t random = 30;

	for (int round = 0; round < 8; round++) {
		struct weft_conn *conn = connect_pair(engine);
		int delay_us = round == 0 ? 0 : 1 + (int)random_below(&random, 6000);

		if (strcmp(driver_under_test(), "shm") == 0)
			await_single_copy(conn, !SLEEPER);
		note("stopped after %d us", delay_us);
		overwrite_under_reader(conn, ending, delay_us);
		if (ending == BY_CANCEL)
			CHECK(still_works(conn));
	}
}

CASE(promise_3_the_receiver_never_gets_what_was_written_after_a_cancel, .ranks = 2,
     .polls = ADAPTIVE)
{
	overwrite_at_many_moments(BY_CANCEL);
}

CASE(promise_3_the_receiver_never_gets_what_was_written_after_a_close, .ranks = 2,
     .polls = ADAPTIVE)
{
	overwrite_at_many_moments(BY_CLOSE);
}

#include "session.h"

#include "render.h"

#include <poll.h>
#include <unistd.h>

/* Traffic is booked this often, so that little of it goes to the wrong port at a failover. */
#define BOOKING_PERIOD (100 * MILLISECOND)

static void finish_run(struct session *session)
{
	struct run *run = session->run;

	run_await_end(run);
	if (!run->is_abandoned)
		port_book_enter(&session->book, run->flows);
	run_collect(run);
	render_text(&run->report, &session->options);
	render_keep_run(session->connector->totals, &run->report, &session->options);
	session->is_running = false;
	session->is_over |= run->report.interrupted;
}

bool session_start(struct session *session)
{
	const struct options *options = &session->options;
	struct workload workload = options_workload(options, options->workload.size);

	if (session->is_running) {
		complain("forwarding has started already; 'stop' ends it");
		return false;
	}
	if (options_check_window(&workload) != STATUS_OK)
		return false;
	session->is_running = true;
	session->ends_by_itself = options->count || options->duration;
	if (run_start(session->run, session->connector, options, &workload) != STATUS_OK) {
		finish_run(session);
		return false;
	}
	if (session->run->report.interrupted)
		finish_run(session);
	else
		printf("Forwarding started, over %s\n", session->run->flows->peer.driver);
	return true;
}

void session_stop(struct session *session)
{
	if (!session->is_running)
		return;
	run_request_stop(session->run);
	finish_run(session);
}

bool session_has_news(const struct session *session)
{
	return session->is_running &&
	       (run_is_over(session->run) || now_ns() >= session->run->ticker.due);
}

void session_attend(struct session *session)
{
	if (session->is_running && run_attend(session->run))
		port_book_enter(&session->book, session->run->flows);
	else if (session->is_running)
		finish_run(session);
	fflush(stdout);
}

void session_wait(struct session *session, int fd, uint64_t deadline)
{
	if (session->is_running)
		deadline = smaller(deadline,
				   smaller(run_next_due(session->run), now_ns() + BOOKING_PERIOD));
	if (!host_wait(&session->connector->host, fd, deadline, session->is_running))
		return;
	session->is_over = session->connector->totals->interrupted = true;
	if (session->is_running)
		session->run->report.interrupted = true;
}

void session_pass_time(struct session *session, uint64_t deadline)
{
	for (session_attend(session); !session->is_over; session_attend(session)) {
		if (deadline == NEVER ? !session->is_running : now_ns() >= deadline)
			return;
		session_wait(session, -1, deadline);
	}
}

static bool has_input(void)
{
	return poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) > 0;
}

bool session_read_byte(struct session *session, void (*attend)(struct session *), char *byte)
{
	while (!session->is_over && !has_input()) {
		attend(session);
		session_wait(session, STDIN_FILENO, NEVER);
	}
	return !session->is_over && read(STDIN_FILENO, byte, 1) == 1;
}

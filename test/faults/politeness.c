/*
 * Promise 5: weft is a polite guest. That nothing reaches standard output is checked for every
 * case, by the harness.
 */
#include "test/harness/harness.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>

struct process_state {
	struct sigaction actions[NSIG];
	sigset_t blocked;
	cpu_set_t cpus;
};

static void record_state(struct process_state *state)
{
	/* The C library keeps two signals above these for its own threads. */
	for (int signal = 1; signal < NSIG; signal++) {
		if (signal <= SIGSYS || signal >= SIGRTMIN)
			CHECK_OK(sigaction(signal, NULL, &state->actions[signal]));
	}
	CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &state->blocked));
	state->cpus = allowed_cpus();
}

static void check_state_is(const struct process_state *expected)
{
	static struct process_state now;

	record_state(&now);
	for (int signal = 1; signal < NSIG; signal++) {
		note("signal %d", signal);
		CHECK(now.actions[signal].sa_handler == expected->actions[signal].sa_handler);
		CHECK_EQ(sigismember(&now.blocked, signal),
			 sigismember(&expected->blocked, signal));
	}
	CHECK(CPU_EQUAL(&now.cpus, &expected->cpus));
}

CASE(promise_5_signal_handling_and_affinity_stay_as_they_were, .ranks = 2)
{
	static struct process_state before;
	struct weft_engine *engine;

	record_state(&before);
	engine = open_engine(NULL);
	CHECK(still_works(connect_pair(engine)));
	check_state_is(&before);
	close_engine(engine);
	check_state_is(&before);
}

CASE(promise_5_the_engines_threads_take_no_signal, .ranks = 2, .polls = ADAPTIVE | BUSY)
{
	struct weft_conn *conn = open_pair(NULL);
	sigset_t usr1;
	int taken;

	/* Delivered to a thread that does not block it, this signal would end the process. */
	sigemptyset(&usr1);
	sigaddset(&usr1, SIGUSR1);
	CHECK_OK(pthread_sigmask(SIG_BLOCK, &usr1, NULL));
	CHECK_OK(kill(getpid(), SIGUSR1));
	CHECK(still_works(conn));
	CHECK_OK(sigwait(&usr1, &taken));
}

static atomic_int alarms;

static void count_alarm(int signal)
{
	alarms++;
}

CASE(promise_5_the_applications_signals_break_no_call, .ranks = 2)
{
	const struct sigaction without_restart = { .sa_handler = count_alarm };
	const struct itimerval often = { { 0, 500 }, { 0, 500 } }, never = { 0 };
	struct transfer receive;
	struct weft_conn *conn;
	int64_t start;

	CHECK_OK(sigaction(SIGALRM, &without_restart, NULL));
	CHECK_OK(setitimer(ITIMER_REAL, &often, NULL));
	conn = open_pair(NULL);
	exchange((struct traffic){ .conn = conn, .seed = 10, .messages = 300 });
	receive = post_receive(conn, 0, 0);
	start = now_ms();
	CHECK_EQ(weft_wait(&receive.request, QUIET_MS, NULL), -ETIMEDOUT);
	CHECK_RANGE(now_ms() - start, QUIET_MS - 1, QUIET_MS + SLACK_MS);
	CHECK_OK(setitimer(ITIMER_REAL, &never, NULL));
	CHECK(alarms > 0);
	CHECK_OK(weft_cancel(receive.request));
	CHECK_EQ(outcome(&receive), -ECANCELED);
}

static atomic_int log_lines;

static void count_line(enum weft_log_level level, const char *line, void *arg)
{
	CHECK(arg == &log_lines);
	CHECK_RANGE(level, WEFT_LOG_ERROR, WEFT_LOG_DEBUG);
	CHECK(*line && !strchr(line, '\n'));
	log_lines++;
}

CASE(promise_5_the_log_goes_to_standard_error_or_a_handler, .ranks = 2)
{
	int real_stderr = dup(STDERR_FILENO);
	FILE *captured = tmpfile();
	struct weft_engine *engine;
	off_t written;

	CHECK(captured != NULL);
	CHECK_EQ(dup2(fileno(captured), STDERR_FILENO), STDERR_FILENO);
	engine = open_engine("engine.log=debug");
	connect_pair(engine);
	close_engine(engine);
	written = lseek(STDERR_FILENO, 0, SEEK_END);

	weft_set_log_handler(count_line, &log_lines);
	engine = open_engine("engine.log=debug");
	connect_pair(engine);
	close_engine(engine);
	CHECK_EQ(dup2(real_stderr, STDERR_FILENO), STDERR_FILENO);
	CHECK(written > 0);
	CHECK_EQ(lseek(fileno(captured), 0, SEEK_END), written);
	CHECK(log_lines > 0);
	fclose(captured);
}

static int count_inheritable_descriptors(void)
{
	int fds[DESCRIPTORS_MAX];
	int total = list_descriptors(fds), count = 0;

	for (int i = 0; i < total; i++)
		count += fcntl(fds[i], F_GETFD) == 0;
	return count;
}

/* EAL and its devices have descriptors of their own, which last. */
CASE(promise_5_descriptors_close_on_exec_and_nothing_outlives_the_engine, .ranks = 2,
     .not_over = "dpdk")
{
	int descriptors = count_descriptors(), inheritable = count_inheritable_descriptors();
	struct weft_engine *engine = open_engine("tcp.links=2");
	struct weft_conn *conn = connect_pair(engine);
	struct weft_comm *comm = open_comm(engine, NULL);
	struct weft_cq *cq = open_cq(engine);

	CHECK(still_works(conn));
	CHECK(trades_with(comm, !my_rank));
	CHECK(weft_cq_fd(cq) >= 0);
	CHECK(count_descriptors() > descriptors);
	CHECK_EQ(count_inheritable_descriptors(), inheritable);
	CHECK_EQ(count_threads("weft-") > 0, poll_mode() != MANUAL);

	barrier();
	CHECK_OK(weft_cq_destroy(cq));
	close_engine(engine);
	CHECK_EQ(count_descriptors(), descriptors);
	/* A joined thread stays listed for a moment. */
	AWAIT(count_threads("weft-") == 0);
}

CASE(promise_5_a_closed_connection_gives_its_descriptors_back, .ranks = 2)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_conn *lasting = connect_pair(engine);
	int descriptors;

	CHECK(still_works(lasting));
	descriptors = count_descriptors();
	for (int mode = WEFT_CLOSE_GRACEFUL; mode <= WEFT_CLOSE_FORCE; mode++) {
		struct weft_conn *conn = connect_pair(engine);

		CHECK(still_works(conn));
		barrier();
		weft_conn_close(conn, mode);
		CHECK_EQ(connect_result(engine, reserved_address(0), NULL), -ECONNREFUSED);
	}
	AWAIT(count_descriptors() <= descriptors);
}

static struct handles inherited;
static pid_t children[4];
static size_t child_count;

/* Some children use weft themselves, and some only run its exit handlers. */
static void fork_now_and_then(size_t message)
{
	pid_t child;

	if (message % 100 != 70 || child_count == COUNT_OF(children))
		return;
	child = fork_rank();
	if (child > 0) {
		children[child_count++] = child;
		return;
	}
	if (child_count % 2) {
		struct handles own;

		for (int kind = 0; kind < HANDLE_CONFIG; kind++)
			check_refused(kind, inherited.of[kind]);
		own = open_handles();
		close_handles(&own);
	}
	exit(EXIT_SUCCESS);
}

static void fork_under_traffic(void)
{
	struct weft_conn *conn = open_pair(NULL);

	if (my_rank == 0)
		inherited = open_handles();
	exchange((struct traffic){ .conn = conn,
				   .seed = 11,
				   .messages = 500,
				   .interfere = my_rank == 0 ? fork_now_and_then : NULL });
	for (size_t i = 0; i < child_count; i++)
		CHECK(child_succeeded(children[i]));
	CHECK(still_works(conn));
	if (my_rank == 0)
		close_handles(&inherited);
}

/* GCC 12's ASan does not lock its allocator across fork(), so another thread can leave it held. */
CASE(promise_5_forking_under_traffic_leaves_the_parent_unharmed, .ranks = 2,
     .polls = ADAPTIVE | BUSY, .unsanitized = true)
{
	fork_under_traffic();
}

CASE(promise_5_forking_without_threads_leaves_the_parent_unharmed, .ranks = 2, .polls = MANUAL)
{
	fork_under_traffic();
}

static void leave_a_child_behind(void)
{
	if (fork_rank() > 0)
		return;
	announce("child lives");
	stay_away(2 * PATIENCE_MS);
	_exit(EXIT_SUCCESS);
}

CASE(promise_5_a_killed_process_restarts_on_its_port_while_its_child_lives, .ranks = 3)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_conn *conn;
	int64_t start;

	if (my_rank != 0) {
		AWAIT(my_rank == 1 || has_ended(1));
		conn = accept_one(
			listen_as(text("life %d", my_rank), engine, reserved_address(0), NULL));
		CHECK(still_works(conn));
		if (my_rank == 2)
			return;
		leave_a_child_behind();
		await_death();
	}
	conn = connect_to(engine, look_up("life 1"), NULL);
	CHECK(still_works(conn));
	await_announcement("child lives");
	start = now_ms();
	kill_rank(1);
	CHECK_EQ(weft_conn_recv(conn, NULL, 0, 0, NULL), -ECONNRESET);
	CHECK_RANGE(now_ms() - start, 0, SLACK_MS);
	CHECK(still_works(connect_to(engine, look_up("life 2"), NULL)));
}

/* SIGPIPE has its default action in every rank, so one would fail the case. */
static void send_until_refused(struct weft_conn *conn)
{
	int error;

	AWAIT((error = weft_conn_send(conn, "x", 1, 0)) != 0);
	CHECK_EQ(error, -ECONNRESET);
}

CASE(promise_5_sending_to_a_dead_peer_raises_no_sigpipe, .ranks = 2)
{
	struct weft_conn *conn = open_pair(NULL);

	if (my_rank == 1)
		await_death();
	/* Asleep, so that the peer has to be woken through a descriptor too. */
	idle_for(QUIET_MS);
	kill_rank(1);
	send_until_refused(conn);
}

CASE(promise_5_writing_to_a_shut_socket_raises_no_sigpipe, .ranks = 2, .driver = "tcp")
{
	struct weft_conn *conn = open_pair(NULL);
	int fds[DESCRIPTORS_MAX];

	if (my_rank == 1)
		return;
	CHECK_EQ(list_tcp_connections(fds), 1);
	CHECK_OK(syscall(SYS_shutdown, fds[0], SHUT_WR));
	send_until_refused(conn);
}

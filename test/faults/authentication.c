/* Promise 6: only those who hold the key get in, and what they say lets in nobody else. */
#include "test/harness/harness.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define KEY "a key that is long enough"
#define TOKEN "the-token-of-the-listener"

enum {
	NOBODY = 65534,
	LINKS = 2,
	RECORDING_MAX = 4 * KIB,
};

/* Returns the setting that names it. */
static const char *key_file(const char *contents, mode_t mode)
{
	int fd = memfd_create("key", MFD_CLOEXEC);

	CHECK(fd >= 0);
	CHECK_EQ(write(fd, contents, strlen(contents)), strlen(contents));
	CHECK_OK(fchmod(fd, mode));
	return text("security.key_file=/proc/self/fd/%d", fd);
}

CASE(promise_6_peers_with_the_same_key_connect, .ranks = 2)
{
	struct weft_engine *engine = open_engine(key_file(KEY, 0600));

	CHECK(still_works(connect_pair(engine)));
	CHECK(trades_with(open_comm(engine, NULL), !my_rank));
}

CASE(promise_6_a_key_is_the_same_however_it_was_saved, .ranks = 2, .driver = "tcp",
     .polls = ADAPTIVE)
{
	static const char *const spellings[] = { KEY "\n", KEY "\r\n", "\xef\xbb\xbf" KEY " \n\n" };

	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		struct weft_engine *engine =
			open_engine(my_rank ? key_file(spellings[i], 0440) : key_file(KEY, 0400));

		CHECK(still_works(connect_pair(engine)));
		barrier();
		close_engine(engine);
	}
}

static bool is_unopenable(const char *setting, int error, const char *cause)
{
	struct weft_engine *engine;
	int rc = try_open_engine(setting, &engine);

	return (rc == error && strstr(weft_last_error(), "security.key_file") &&
		strstr(weft_last_error(), cause) && !strstr(weft_last_error(), KEY)) ||
	       complain("opening returned %d", rc);
}

CASE(promise_6_an_unsafe_key_file_is_refused, .ranks = 1, .driver = "tcp", .polls = ADAPTIVE)
{
	char endless[5000] = { 0 };

	memset(endless, 'k', sizeof(endless) - 1);
	CHECK(is_unopenable(key_file(KEY, 0644), -EACCES, "any user can read it"));
	CHECK(is_unopenable(key_file(KEY, 0602), -EACCES, "any user can change it"));
	CHECK(is_unopenable(key_file("", 0600), -EINVAL, "holds 0 bytes"));
	CHECK(is_unopenable(key_file("fifteen bytes..\n", 0600), -EINVAL, "holds 15 bytes"));
	CHECK(is_unopenable(key_file(endless, 0600), -EINVAL, "longer than"));
	CHECK(is_unopenable("security.key_file=/", -EINVAL, "not a regular file"));
	CHECK(is_unopenable("security.key_file=/nonexistent", -ENOENT, "/nonexistent"));
}

static void check_refusal(const char *listeners, const char *callers, const char *cause)
{
	const char *key = my_rank ? callers : listeners;
	struct weft_engine *engine = open_engine(key ? key_file(key, 0600) : NULL);
	struct weft_listener *listener = NULL;
	struct weft_conn *conn;

	if (my_rank == 0) {
		listener = listen_as(cause, engine, NULL, NULL);
	} else {
		CHECK_OK(weft_connect(engine, look_up(cause), NULL, &conn));
		CHECK_EQ(weft_conn_wait(conn, PATIENCE_MS), -EACCES);
		CHECK_CONTAINS(weft_last_error(), cause);
	}
	barrier();
	CHECK(!listener || weft_accept(listener, 0, &conn) == -EAGAIN);
	close_engine(engine);
}

CASE(promise_6_peers_with_different_keys_are_told_so, .ranks = 2, .not_over = "dpdk")
{
	check_refusal(KEY, KEY ".", "did not prove that it has the key");
	check_refusal(KEY, NULL, "only the listener has security.key_file");
	check_refusal(NULL, KEY, "only the caller has security.key_file");
}

/* What each end of a link has said first. */
static struct recording {
	int fd;
	size_t length;
	char bytes[RECORDING_MAX];
} said[LINKS][2];

enum {
	CALLER,
	LISTENER,
};

static void relay(struct recording ends[2])
{
	char bytes[RECORDING_MAX];

	for (int side = 0; side < 2; side++) {
		struct recording *end = &ends[side];
		ssize_t length = recv(end->fd, bytes, sizeof(bytes), MSG_DONTWAIT);

		if (length <= 0)
			continue;
		CHECK_EQ(send(ends[!side].fd, bytes, length, MSG_NOSIGNAL), length);
		if (end->length + length <= RECORDING_MAX) {
			memcpy(end->bytes + end->length, bytes, length);
			end->length += length;
		}
	}
}

/* Passes on what has arrived at `server` to reserved port 0, and returns true. */
static bool relay_all(int server)
{
	static int count;

	if (count < LINKS && poll(&(struct pollfd){ server, POLLIN, 0 }, 1, 0) == 1) {
		said[count][CALLER].fd = plain_accept(server);
		said[count++][LISTENER].fd = plain_connect(reserved_port(0));
	}
	for (int link = 0; link < count; link++)
		relay(said[link]);
	return true;
}

static void replay(const struct recording *recording, int fd)
{
	CHECK(recording->length > 0);
	CHECK(!memmem(recording->bytes, recording->length, KEY, strlen(KEY)));
	CHECK(!memmem(recording->bytes, recording->length, TOKEN, strlen(TOKEN)));
	CHECK_EQ(send(fd, recording->bytes, recording->length, MSG_NOSIGNAL), recording->length);
	AWAIT(has_hung_up(fd));
	close(fd);
}

static _Atomic int failed_proofs;

static void count_failed_proof(enum weft_log_level level, const char *line, void *unused)
{
	failed_proofs += strstr(line, "did not prove that it has the key") != NULL;
}

static void replay_both_ways(const char *settings)
{
	struct weft_listen_options listening = WEFT_LISTEN_OPTIONS_INIT;
	struct weft_connect_options connecting = WEFT_CONNECT_OPTIONS_INIT;
	struct weft_engine *engine = open_engine(text(TWO_LINKS " engine.log=info %s", settings));
	int server = plain_listen(reserved_port(1));
	struct weft_conn *near, *far, *other;
	struct weft_listener *listener;

	listening.token = connecting.token = TOKEN;
	listener = listen_as("genuine", engine, reserved_address(0), &listening);
	CHECK_OK(weft_connect(engine, reserved_address(1), &connecting, &near));
	AWAIT(relay_all(server) && conn_info(near).links == LINKS);
	far = accept_one(listener);
	AWAIT(relay_all(server) && conn_info(far).links == LINKS);

	/* The first link's hello, and then the second's join. */
	for (int link = 0; link < LINKS; link++) {
		replay(&said[link][CALLER], plain_connect(reserved_port(0)));
		CHECK_EQ(failed_proofs, link + 1);
	}
	CHECK_EQ(weft_accept(listener, 0, &other), -EAGAIN);
	CHECK_EQ(conn_info(far).links, LINKS);

	CHECK_OK(weft_connect(engine, reserved_address(1), &connecting, &other));
	replay(&said[0][LISTENER], plain_accept(server));
	CHECK_EQ(weft_conn_wait(other, PATIENCE_MS), -EACCES);
	CHECK_CONTAINS(weft_last_error(), "what answered there did not prove");
	weft_conn_close(near, WEFT_CLOSE_FORCE);
	weft_conn_close(far, WEFT_CLOSE_FORCE);
}

CASE(promise_6_a_handshake_with_a_key_cannot_be_replayed, .ranks = 1, .driver = "tcp",
     .polls = ADAPTIVE)
{
	weft_set_log_handler(count_failed_proof, NULL);
	replay_both_ways(key_file(KEY, 0600));
}

CASE(promise_6_a_handshake_with_only_a_token_cannot_be_replayed, .ranks = 1, .driver = "tcp",
     .polls = ADAPTIVE)
{
	weft_set_log_handler(count_failed_proof, NULL);
	replay_both_ways("");
}

CASE(promise_6_users_share_memory_only_if_both_allow_it, .ranks = 2, .driver = "shm",
     .polls = ADAPTIVE, .unsanitized = true)
{
	if (geteuid() != 0)
		skip_case("only root can become another user");
	barrier();
	if (my_rank == 1)
		CHECK_OK(setuid(NOBODY));
	for (int allowing = 0; allowing < 4; allowing++) {
		struct weft_engine *engine =
			open_engine(text("engine.drivers=shm,tcp shm.other_users=%s",
					 allowing >> my_rank & 1 ? "yes" : "no"));

		expect_driver(allowing == 3 ? "shm" : "tcp");
		CHECK(still_works(connect_pair(engine)));
		barrier();
		close_engine(engine);
	}
}

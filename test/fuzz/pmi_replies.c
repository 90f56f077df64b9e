/*
 * A launcher's side of a PMI session, and the cards that it hands over. The first byte gives the
 * job's size. Then come the launcher's turns, each ended by a NUL: one is sent whenever the client
 * waits, and an empty one lets the wait time out. After the last, the launcher hangs up.
 */
#include "api/comm/job/card.h"
#include "api/comm/job/waiting.h"
#include "engine/base/fd.h"
#include "engine/setup/packed_address.h"
#include "test/fuzz/target.h"
#include "test/fuzz/world.h"

#include <stdlib.h>

static bool take_turn(uint64_t deadline);

/* A process has one session, until it exits. Only from inside can that be begun again. */
#define pmi_join fuzzed_pmi_join
#define job_wait(job, fd, deadline) take_turn(deadline)
#define fd_sleep(first, second, deadline) take_turn(deadline)
#define on_exit(function, arg) (void)(function)
int pmi_join(struct job_spec *job);
#include "api/comm/job/pmi.c" /* NOLINT(bugprone-suspicious-include) */

enum {
	RANKS_MAX = 16
};

static const char own_address[] = "weft1://127.0.0.1,[::1]:7000/i=0123456789abcdef0123456789abcdef";

static struct {
	int fd;
	struct input turns;
} launcher;

/* Whatever the launcher has said, the client's requests stay whole lines. */
static void check_requests(void)
{
	static char lines[64 * LINE_BYTES];
	ssize_t length = recv(launcher.fd, lines, sizeof(lines) - 1, MSG_DONTWAIT);

	if (length <= 0)
		return;
	lines[length] = '\0';
	REQUIRE(strlen(lines) == (size_t)length && lines[length - 1] == '\n');
	for (const char *line = lines; *line; line += strcspn(line, "\n") + 1)
		REQUIRE(!strncmp(line, "cmd=", 4));
}

static bool take_turn(uint64_t deadline)
{
	struct input turn;

	check_requests();
	if (clock_now() >= deadline)
		return false;
	if (!launcher.turns.length)
		return shutdown(launcher.fd, SHUT_WR) == 0;
	turn = take_until(&launcher.turns, '\0');
	if (turn.length)
		REQUIRE(send(launcher.fd, turn.bytes, turn.length, 0) == (ssize_t)turn.length);
	else
		world_pass_time(deadline - clock_now());
	return true;
}

static void open_launcher(int ends[2], int ranks)
{
	char number[16];

	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
	launcher.fd = ends[0];
	snprintf(number, sizeof(number), "%d", ends[1]);
	setenv("PMI_FD", number, 1);
	snprintf(number, sizeof(number), "%d", ranks);
	setenv("PMI_SIZE", number, 1);
	setenv("PMI_RANK", "0", 1);
	memset(&session, 0, sizeof(session));
	pthread_mutex_init(&session.lock, NULL);
}

static int start_job(struct job_spec *job)
{
	const char *addresses[RANKS_MAX] = { 0 };
	struct address_table table = { .addresses = addresses };
	struct address parsed;
	int rc = pmi_join(job);

	if (rc == 0)
		rc = job_trade_cards(job, own_address, &table);
	for (int rank = 0; rc == 0 && rank < job->size; rank++)
		REQUIRE(address_parse(&parsed, addresses[rank]) == 0);
	free(table.text);
	return rc;
}

static bool run(struct input input)
{
	struct job_spec job = { .timeout = 60 * SECOND };
	uint64_t start = clock_now();
	int ends[2], rc;

	open_launcher(ends, 1 + take_byte(&input) % RANKS_MAX);
	launcher.turns = input;
	rc = start_job(&job);
	if (rc < 0)
		require_explanation();
	end_session(0, NULL);
	check_requests();
	/* The greeting, the barrier and the cards each have the whole timeout. */
	REQUIRE(clock_now() - start <= 3 * job.timeout + 2 * LAST_WORDS_TIME);
	fd_close(&session.fd);
	close(ends[0]);
	close(ends[1]);
	return rc == 0;
}

static void say(struct draft *draft, const char *line)
{
	draft_bytes(draft, line, strlen(line) + 1);
}

static struct card card_of(int rank, int ranks)
{
	struct card card = { { 1 } };
	int length = weft_address_pack(own_address, card.bytes + CARD_HEAD_BYTES,
				       CARD_BYTES - CARD_HEAD_BYTES);

	store16(card.bytes + 2, (uint16_t)(CARD_HEAD_BYTES + length));
	store32(card.bytes + 4, (uint32_t)rank);
	store32(card.bytes + 8, (uint32_t)ranks);
	return card;
}

static void hand_over(struct draft *draft, struct card card, size_t part)
{
	char hex[WORD_BYTES];

	for (size_t at = 0; at < card_length(&card); at += part) {
		draft_text(draft, "cmd=get_result rc=0 msg=success value=");
		draft_text(draft, sodium_bin2hex(hex, sizeof(hex), card.bytes + at,
						 min_u64(part, card_length(&card) - at)));
		say(draft, "\n");
	}
}

static void sow_session(struct nursery *nursery, int ranks, size_t part, bool is_slow)
{
	struct card own = card_of(0, ranks);
	struct draft draft = { 0 };
	char maxes[80];

	draft_byte(&draft, (unsigned int)ranks - 1);
	say(&draft, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n");
	snprintf(maxes, sizeof(maxes), "cmd=maxes keylen_max=64 vallen_max=%zu\n", 2 * part + 2);
	say(&draft, maxes);
	say(&draft, "cmd=my_kvsname kvsname=kvs_1\n");
	for (size_t at = 0; at < card_length(&own); at += part)
		say(&draft, "cmd=put_result rc=0\n");
	if (is_slow) {
		say(&draft, "");
		say(&draft, "cmd=publish_result rc=0\n");
	}
	say(&draft, "cmd=barrier_out\n");
	for (int rank = 0; rank < ranks; rank++)
		hand_over(&draft, card_of(rank, ranks), part);
	say(&draft, "cmd=finalize_ack\n");
	sow_draft(nursery, &draft);
}

static void sow(struct nursery *nursery)
{
	static const char absence[] = "\0cmd=lookup_result rc=0 port=here\n";

	sow_session(nursery, 1, 511, false);
	sow_session(nursery, 2, 40, false);
	sow_session(nursery, 3, 511, true);
	nursery->take(nursery, CROP_WORD, absence, sizeof(absence));
	sow_words(nursery, "cmd=barrier_out\n|cmd=lookup_result rc=-1\n| rc=1| value=|\r\n|"
			   "18446744073709551615|-1|ff|00|4001");
}

const struct target pmi_replies_target = { "pmi_replies", sow, run, 5000, false };

/*
 * Peers that are killed or stopped at random points. Each phase of a connection's life has a rank
 * that spawns one victim after another, and a thread in the survivor that deals with them. All
 * share the survivor's one lane with a bystander's traffic.
 */
#include "test/endurance/bout.h"
#include "test/endurance/campaign.h"
#include "test/endurance/footprint.h"
#include "test/endurance/fuse.h"

#include <signal.h>
#include <sys/wait.h>

/* Rounds whose victims are spared. They fill the pools, and count the calls of a phase. */
#define REHEARSALS (is_long_form() ? 4 : 1)

/* The kinds of traffic are phases too. */
enum {
	CONNECTING = TRAFFIC_KINDS,
	CLOSING,
	PHASES,
};

enum {
	SURVIVOR,
	BYSTANDER,
	FIRST_SPAWNER,
	RANKS = FIRST_SPAWNER + PHASES,
};

enum {
	STOP_TIMEOUT_MS = 2000,
	LONGEST_PAUSE_MS = 20,
	FEW_STEPS = 6,
};

enum fate {
	SPARED,
	KILLED,
	STOPPED, /* until the survivor has given up on it */
	PAUSED,	 /* for a moment, which must break nothing */
};

struct card {
	atomic_int round; /* the last that the rest is valid for */
	char address[WEFT_ADDRESS_MAX];
	struct weft_key key;
};

/* Each counter holds the last round in which the thing has happened. */
struct stage {
	struct card survivor, victim;
	atomic_int met, struck, survived, reaped;
	int most_calls;
};

struct round {
	struct stage *stage;
	int phase, number;
	enum fate fate;
	bool is_victim, victim_dials;
	uint64_t random;
};

static struct stage *stages;
static enum fate fate;
static struct weft_engine *engine;
static struct weft_conn *bystander;
static int first_round, last_round;
static atomic_int phases_running, interrupted;

static struct round plan_round(int phase, int number, bool is_victim)
{
	static const char *const names[PHASES] = { "eager", "rendezvous", "one-sided", "connect",
						   "close" };

	note("%s, round %d", names[phase], number);
	return (struct round){ .stage = &stages[phase],
			       .phase = phase,
			       .number = number,
			       .fate = number <= REHEARSALS ? SPARED : fate,
			       .is_victim = is_victim,
			       .victim_dials = (number + phase) % 2,
			       .random = seed_for(fate * PHASES + phase, number) };
}

static const char *settings(void)
{
	return fate == STOPPED ? text("engine.peer_timeout=%dms", stretched(STOP_TIMEOUT_MS)) : "";
}

static bool is_doomed(const struct round *round)
{
	return round->fate == KILLED || round->fate == STOPPED;
}

static bool is_struck(const struct round *round)
{
	return round->stage->struck >= round->number;
}

/* Both sides call these, so that their random numbers stay in step. */
static void light_counting_fuse(struct round *round)
{
	int calls = round->fate == SPARED ? 0 : round->stage->most_calls;
	int fatal = 1 + (int)random_below(&round->random, calls + 1);

	if (round->is_victim)
		fuse_light_after_calls(round->fate == SPARED ? 0 : fatal);
}

static void light_timed_fuse(struct round *round)
{
	int longest_us = stretched(1 << random_below(&round->random, 11));
	int delay_us = (int)random_below(&round->random, longest_us);

	if (round->is_victim && round->fate != SPARED)
		fuse_light_after_us(delay_us);
}

static void end_phase(const struct round *round)
{
	int calls;

	if (!round->is_victim)
		return;
	calls = fuse_burn_out();
	if (round->fate != SPARED)
		AWAIT(is_struck(round));
	else if (calls > round->stage->most_calls)
		round->stage->most_calls = calls;
}

/* A victim that is resumed finds the survivor gone, and so may learn anything. */
static void check_cause(const struct round *round, int error)
{
	if (round->is_victim && is_doomed(round))
		return;
	if (round->phase == CLOSING && (error == -EPIPE || error == -ECONNRESET))
		return;
	/* A driver's offer dies with its process, perhaps before the handshake's socket does. */
	if (round->phase == CONNECTING && round->fate == KILLED &&
	    (error == -ECONNREFUSED || error == -EPROTONOSUPPORT))
		return;
	/* The device cannot say whether an atomic took effect. */
	if (error == -EIO && is_doomed(round))
		return;
	CHECK(is_doomed(round));
	CHECK_EQ(error, round->fate == KILLED ? -ECONNRESET : -EHOSTDOWN);
}

static struct weft_conn *accept_unless_gone(const struct round *round,
					    struct weft_listener *listener)
{
	struct weft_conn *conn = NULL;

	AWAIT(weft_accept(listener, 1, &conn) != -EAGAIN || (is_doomed(round) && is_struck(round)));
	return conn;
}

/* Leaves `bout->conn` NULL if the peer never got through. */
static void meet(struct round *round, struct bout *bout)
{
	struct card *own = round->is_victim ? &round->stage->victim : &round->stage->survivor;
	struct card *other = round->is_victim ? &round->stage->survivor : &round->stage->victim;
	struct weft_listener *listener = NULL;

	if (round->is_victim != round->victim_dials) {
		CHECK_OK(weft_listen(engine, NULL, NULL, &listener));
		CHECK(weft_listener_address(listener, own->address, sizeof(own->address)) > 0);
	}
	own->key = region_key(bout->pool.region);
	if (round->is_victim)
		AWAIT(other->round == round->number);
	own->round = round->number;
	if (round->phase == CONNECTING)
		light_counting_fuse(round);
	AWAIT(other->round == round->number);
	bout->peer_key = other->key;
	if (listener) {
		bout->conn = accept_unless_gone(round, listener);
		CHECK_OK(weft_listener_close(listener));
		return;
	}
	CHECK_OK(weft_connect(engine, other->address, NULL, &bout->conn));
	bout->error = weft_conn_wait(bout->conn, PATIENCE_MS);
}

static void trade(struct round *round, struct bout *bout)
{
	bool is_aimed_at = round->phase < TRAFFIC_KINDS;
	size_t steps = is_aimed_at ? workload(BOUT_STEPS_MAX, BOUT_STEPS_MAX / 3) : FEW_STEPS;
	size_t fatal_step = random_below(&round->random, steps / 2);

	for (size_t step = 0; step < steps && !bout->error; step++) {
		if (is_aimed_at && step == fatal_step)
			light_timed_fuse(round);
		bout_step(bout, is_aimed_at ? (size_t)round->phase : step % TRAFFIC_KINDS);
	}
}

/* Both close with requests in flight, or the survivor waits to be told. */
static void part_in_haste(struct round *round, struct bout *bout)
{
	size_t victims_mode = random_below(&round->random, 3);
	size_t survivors_mode = random_below(&round->random, 3);
	bool survivor_waits = random_below(&round->random, 2);
	int rc;

	if (round->fate == SPARED || random_below(&round->random, 2))
		light_counting_fuse(round);
	else
		light_timed_fuse(round);
	if (!round->is_victim && survivor_waits)
		check_cause(round, bout_await_end(bout));
	rc = bout_close(bout, round->is_victim ? victims_mode : survivors_mode);
	if (rc < 0)
		check_cause(round, rc == -ETIMEDOUT ? -EHOSTDOWN : rc);
	end_phase(round);
}

static void part_when_done(const struct round *round, struct bout *bout)
{
	if (bout->conn)
		bout_drain(bout);
	end_phase(round);
	interrupted += !bout->conn || bout->error;
	if (bout->conn && is_doomed(round))
		check_cause(round, bout_await_end(bout));
	if (bout->error)
		check_cause(round, bout->error);
	bout_close(bout, WEFT_CLOSE_GRACEFUL);
}

static struct bout *play(struct round *round)
{
	struct bout *bout = bout_new(engine, next_random(&round->random));

	bout->may_outlive_key = round->is_victim && is_doomed(round);
	meet(round, bout);
	if (round->phase != CONNECTING || round->fate == SPARED) {
		CHECK(bout->conn != NULL);
		CHECK(uses_expected_driver(conn_info(bout->conn)));
		if (!round->is_victim)
			round->stage->met = round->number;
		AWAIT(round->stage->met == round->number);
	}
	if (round->phase == CONNECTING)
		end_phase(round);
	if (bout->conn)
		trade(round, bout);
	if (round->phase == CLOSING)
		part_in_haste(round, bout);
	else
		part_when_done(round, bout);
	return bout;
}

static void be_victim(void *arg)
{
	struct round *round = arg;
	int descriptors = count_descriptors();

	fuse_install(round->fate == KILLED ? SIGKILL : SIGSTOP);
	engine = open_engine(settings());
	bout_free(play(round));
	close_engine(engine);
	/* EAL keeps its own. */
	if (!is_testing("dpdk"))
		CHECK_EQ(count_descriptors(), descriptors);
}

static void see_victim_off(struct round *round)
{
	pid_t victim = spawn(be_victim, round);
	int status;

	if (round->fate != SPARED) {
		CHECK_EQ(waitpid(victim, &status, WUNTRACED), victim);
		CHECK(round->fate == KILLED ? WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL
					    : WIFSTOPPED(status));
		round->stage->struck = round->number;
	}
	if (round->fate == KILLED)
		return;
	if (round->fate == STOPPED)
		AWAIT(round->stage->survived == round->number);
	if (round->fate == PAUSED)
		stay_away((int)random_below(&round->random, LONGEST_PAUSE_MS));
	CHECK_OK(kill(victim, SIGCONT));
	CHECK(ends_well(victim));
}

static void spawn_victims(int phase)
{
	for (int number = 1; number <= last_round; number++) {
		struct round round = plan_round(phase, number, true);

		see_victim_off(&round);
		round.stage->reaped = number;
	}
}

static void outlive_victims(int phase)
{
	for (int number = first_round; number <= last_round; number++) {
		struct round round = plan_round(phase, number, false);
		struct bout *bout = play(&round);

		round.stage->survived = number;
		AWAIT(round.stage->reaped >= number);
		bout_free(bout);
		postpone_watchdog();
	}
	phases_running--;
}

/* The survivor sends each batch's seed, and 0 when it has done. */
static void trade_with_bystander(void)
{
	for (uint64_t batch = 1;; batch++) {
		uint64_t seed = phases_running ? seed_for(0, batch) | 1 : 0;

		if (my_rank == SURVIVOR)
			CHECK_OK(weft_conn_send(bystander, &seed, sizeof(seed), 0));
		else
			CHECK_OK(weft_conn_recv(bystander, &seed, sizeof(seed), 0, NULL));
		if (!seed)
			return;
		exchange((struct traffic){ .conn = bystander, .seed = seed, .messages = 16 });
		stay_away((int)workload(2, 100));
	}
}

static void run_survivor_thread(int index)
{
	if (index < PHASES)
		outlive_victims(index);
	else
		trade_with_bystander();
}

static void survive_rounds(int first, int last)
{
	first_round = first;
	last_round = last;
	phases_running = PHASES;
	run_threads(PHASES + 1, run_survivor_thread);
}

static void survive(int rounds)
{
	/* Beside those threads are the main one, the engine's two, and the allocator's own caches.
	 */
	const int64_t slack = (PHASES + 1 + 4) * REQUEST_CACHE_BYTES;
	struct footprint before, after;

	survive_rounds(1, REHEARSALS);
	before = footprint_at_rest();
	survive_rounds(REHEARSALS + 1, REHEARSALS + rounds);
	after = await_footprint(&before, slack);
	report_totals("%d victims, of which %d failed a connect or a transfer; %s", rounds * PHASES,
		      interrupted, describe_growth(&before, &after));
}

static void suffer(enum fate chosen, int rounds)
{
	/* Every victim starts EAL. */
	if (is_testing("dpdk"))
		rounds = (rounds + 3) / 4;
	fate = chosen;
	stages = open_board(PHASES * sizeof(*stages));
	if (my_rank >= FIRST_SPAWNER) {
		last_round = REHEARSALS + rounds;
		spawn_victims(my_rank - FIRST_SPAWNER);
		barrier();
		return;
	}
	engine = open_engine(settings());
	bystander = connect_pair(engine);
	if (my_rank == SURVIVOR) {
		survive(rounds);
	} else {
		trade_with_bystander();
		trade_with_bystander();
	}
	barrier();
	CHECK(still_works(bystander));
}

CASE(killed_peers_harm_nobody_else, .ranks = RANKS, .polls = ADAPTIVE, .threaded = true)
{
	suffer(KILLED, (int)repeats(6, 200));
}

CASE(stopped_peers_harm_nobody_else, .ranks = RANKS, .polls = ADAPTIVE, .threaded = true)
{
	suffer(STOPPED, (int)repeats(1, 30));
}

CASE(paused_peers_lose_nothing, .ranks = RANKS, .polls = ADAPTIVE, .threaded = true)
{
	suffer(PAUSED, (int)repeats(1, 60));
}

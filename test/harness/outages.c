#include "test/harness/harness.h"

enum {
	SABOTEUR = 1,
	STEPS_PER_ROUND = 32,
	VERDICT_TAG = 0x60,
	BLIP_MS_MAX = 400, /* on either side of QUICK_FAILOVER's time */
};

enum outage {
	LASTING, /* until traffic has got past it */
	BLIP,
	BLACKOUT, /* of every rail */
	OUTAGE_KINDS,
};

static struct outages plan;
static struct weft_peer_info at_first;
static struct accesses accesses;
static _Atomic uint64_t rounds;
static atomic_bool is_over;

static void advance(size_t step)
{
	advance_accesses(&accesses, step);
}

/* Returns whether to go on, which the saboteur's side decides. */
static bool run_round(void)
{
	struct weft_conn *conn = plan.route.conn;
	bool goes_on = !is_over;

	accesses = (struct accesses){ &plan.route, plan.seed + rounds, STEPS_PER_ROUND, false };
	exchange((struct traffic){ .conn = conn,
				   .seed = accesses.seed,
				   .messages = STEPS_PER_ROUND + ACCESS_WINDOW,
				   .interfere = advance });
	finish_accesses(&accesses);
	if (my_rank == SABOTEUR)
		CHECK_OK(weft_conn_send(conn, &goes_on, sizeof(goes_on), VERDICT_TAG));
	else
		CHECK_OK(weft_conn_recv(conn, &goes_on, sizeof(goes_on), VERDICT_TAG, NULL));
	rounds++;
	return goes_on;
}

static bool is_restored(void)
{
	struct weft_peer_info now = conn_info(plan.route.conn);

	return now.links == at_first.links && now.standby_links == at_first.standby_links &&
	       strcmp(now.driver, at_first.driver) == 0;
}

/* The round under way may have needed nothing more of the rail. */
static void await_whole_round(void)
{
	uint64_t before = rounds;

	AWAIT(rounds >= before + 2);
}

static void cause_outage(enum outage kind, int rail, uint64_t *random)
{
	for (int i = 0; i < (kind == BLACKOUT ? plan.rails : 1); i++)
		plan.cut((rail + i) % plan.rails, next_random(random));
	if (kind != BLIP && (plan.outlives_all_rails || (kind == LASTING && plan.rails > 1)))
		await_whole_round();
	else
		stay_away((int)random_below(random, BLIP_MS_MAX));
	plan.mend();
}

static void sabotage(void)
{
	int count = is_long_form() ? 100 : 6;
	uint64_t random = plan.seed;

	for (int i = 0; i < count; i++) {
		/* The first is sure to bite. */
		enum outage kind = i ? random_below(&random, OUTAGE_KINDS) : LASTING;
		int rail = i ? (int)random_below(&random, plan.rails) : 0;

		note("outage %d of kind %d on rail %d", i, kind, rail);
		stay_away((int)random_below(&random, 50));
		cause_outage(kind, rail, &random);
		if (random_below(&random, 2))
			AWAIT(is_restored());
		postpone_watchdog();
	}
	is_over = true;
}

static void play_part(int index)
{
	if (index == 1)
		sabotage();
	else
		while (run_round())
			continue;
}

void weather_outages(struct outages outages)
{
	struct weft_peer_info info;

	plan = outages;
	plan.seed *= form_seed();
	at_first = conn_info(plan.route.conn);
	expose_board(plan.route.engine);
	run_threads(my_rank == SABOTEUR ? 2 : 1, play_part);
	AWAIT(is_restored());
	CHECK(still_works(plan.route.conn));
	CHECK_EQ(weft_conn_iprobe(plan.route.conn, WEFT_ANY_TAG, NULL, NULL), 0);
	info = conn_info(plan.route.conn);
	CHECK(info.failovers > 0 && info.recoveries > 0);
	if (is_long_form() && my_rank == SABOTEUR)
		fprintf(stderr, "# %" PRIu64 " rounds, %u failovers and %u recoveries\n", rounds,
			info.failovers, info.recoveries);
	barrier();
}

static int cable_count;

void lay_cables(int count)
{
	cable_count = count;
	for (int i = 0; i < count; i++)
		add_cable(text("cable%d", i), text("198.18.%d", i));
	run_nft("add table inet cut; "
		"add chain inet cut in { type filter hook input priority 0; }; "
		"add chain inet cut out { type filter hook postrouting priority 0; }");
}

void cut_cable(int rail, uint64_t choice)
{
	const char *name = text("cable%d", rail);

	if (choice % 3 == 0)
		unplug_cable(name);
	else if (choice % 3 == 1)
		run_nft(text("add rule inet cut in iifname %s drop", name));
	else
		run_nft(text("add rule inet cut out oifname %s drop", name));
}

void mend_cables(void)
{
	run_nft("flush table inet cut");
	for (int i = 0; i < cable_count; i++)
		run_ip(text("link set dev cable%d up", i));
}

/* The credit scheme, with many senders into one receive queue and packets delayed at random. */
#include "drivers/verbs/credit.h"
#include "engine/base/compiler.h"
#include "test/unit/base/support.h"

#include <string.h>

enum {
	SENDERS = 12,
	LENDABLE = 96,
	IN_FLIGHT_MAX = 1024,
};

struct wire {
	struct {
		uint32_t immediate;
		bool has_records;
	} packets[IN_FLIGHT_MAX];
	unsigned int first, count, with_records;
};

static struct sender {
	struct verbs_credit near, far;
	struct verbs_lender own_lender;
	struct wire out, back;
} senders[SENDERS];
static struct verbs_lender lender;

static int start_afresh(void **state)
{
	memset(senders, 0, sizeof(senders));
	lender = (struct verbs_lender){ .lendable = LENDABLE };
	for (int i = 0; i < SENDERS; i++)
		senders[i].near = senders[i].far = VERBS_CREDIT_INIT;
	return 0;
}

static void put(struct wire *wire, uint32_t immediate, bool has_records)
{
	unsigned int at = (wire->first + wire->count++) % IN_FLIGHT_MAX;

	assert_true(wire->count <= IN_FLIGHT_MAX);
	wire->packets[at].immediate = immediate;
	wire->packets[at].has_records = has_records;
	wire->with_records += has_records;
}

/* Delivers one packet, and answers it if the scheme says so. */
static bool take(struct wire *from, struct verbs_credit *credit, struct verbs_lender *its_lender,
		 struct wire *answers)
{
	unsigned int at = from->first;

	if (!from->count)
		return false;
	from->first = (at + 1) % IN_FLIGHT_MAX;
	from->count--;
	from->with_records -= from->packets[at].has_records;
	assert_true(verbs_credit_take(credit, its_lender, from->packets[at].immediate,
				      from->packets[at].has_records));
	if (verbs_credit_is_due(credit))
		put(answers, verbs_credit_spend(credit, its_lender, false), false);
	return true;
}

static bool take_out(struct sender *sender)
{
	return take(&sender->out, &sender->far, &lender, &sender->back);
}

static bool take_back(struct sender *sender)
{
	return take(&sender->back, &sender->near, &sender->own_lender, &sender->out);
}

static void send_up_to(struct sender *sender, unsigned int count)
{
	for (; count && sender->near.available; count--)
		put(&sender->out, verbs_credit_spend(&sender->near, &sender->own_lender, true),
		    true);
}

static void settle(struct sender *sender)
{
	while (take_out(sender) || take_back(sender))
		;
}

static void trim(struct sender *sender)
{
	verbs_credit_trim(&sender->near, &sender->own_lender);
	verbs_credit_trim(&sender->far, &lender);
	if (verbs_credit_is_due(&sender->near))
		put(&sender->out, verbs_credit_spend(&sender->near, &sender->own_lender, false),
		    false);
}

static void flood(int count, int rounds)
{
	for (int i = 0; i < rounds * count; i++) {
		send_up_to(&senders[i % count], WINDOW_MAX);
		settle(&senders[i % count]);
	}
}

static void the_queue_is_never_overdrawn_and_nobody_is_left_without(void **state)
{
	for (int step = 0; step < 400000; step++) {
		struct sender *sender = &senders[random_below(SENDERS)];
		unsigned int choice = random_below(100), promised = 0;

		if (choice < 10)
			send_up_to(sender, 1 + random_below(WINDOW_MAX));
		else if (choice < 12)
			trim(sender);
		else if (choice < 13)
			settle(sender);
		else
			(choice < 75 ? take_out : take_back)(sender);
		for (int i = 0; i < SENDERS; i++)
			promised += senders[i].near.available + senders[i].out.with_records;
		assert_true(promised <= SENDERS * WINDOW_MIN + LENDABLE);
		assert_true(sender->near.available || sender->out.count || sender->back.count);
	}
}

static void a_lone_sender_gets_the_whole_window(void **state)
{
	flood(1, 4);
	assert_int_equal(senders[0].far.window, WINDOW_MAX);
}

static void latecomers_get_an_equal_share(void **state)
{
	flood(2, 5);
	flood(8, 5);
	for (int i = 0; i < 8; i++)
		assert_int_equal(senders[i].far.window, WINDOW_MIN + LENDABLE / 8);
}

static void a_quiet_sender_hands_its_loan_back(void **state)
{
	flood(3, 5);
	for (int i = 0; i < 3 * 3; i++) {
		trim(&senders[i % 3]);
		settle(&senders[i % 3]);
	}
	assert_int_equal(lender.lent, 0);
	assert_int_equal(lender.borrowers, 0);
}

/* Sends one packet at a time, so never runs out. Returns how many bare packets came back. */
static unsigned int trickle(struct sender *sender, unsigned int count)
{
	unsigned int first = sender->back.first;

	for (; count; count--) {
		send_up_to(sender, 1);
		settle(sender);
	}
	return sender->back.first - first;
}

static void a_one_way_trickle_needs_few_bare_packets(void **state)
{
	trickle(&senders[0], WINDOW_MAX);
	assert_in_range(trickle(&senders[0], 10 * WINDOW_MAX), 10, 20);
}

static void a_trickle_that_stops_hands_its_loan_back(void **state)
{
	for (unsigned int count = 1; count <= 2 * WINDOW_MAX; count++) {
		trickle(&senders[0], count);
		for (int i = 0; i < 4; i++) {
			trim(&senders[0]);
			settle(&senders[0]);
		}
		assert_int_equal(lender.lent, 0);
		assert_int_equal(lender.borrowers, 0);
	}
}

static void a_peer_that_cheats_is_noticed(void **state)
{
	struct verbs_credit *credit = &senders[0].far;

	for (int i = 0; i < WINDOW_MIN; i++)
		assert_true(verbs_credit_take(credit, &lender, 0, true));
	assert_false(verbs_credit_take(credit, &lender, 0, true));
	assert_false(verbs_credit_take(&senders[1].far, &lender, WINDOW_MAX, false));
	assert_false(verbs_credit_take(&senders[2].far, &lender,
				       (WINDOW_MIN + 1) << SURRENDERED_SHIFT, false));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(the_queue_is_never_overdrawn_and_nobody_is_left_without,
				       start_afresh),
		cmocka_unit_test_setup(a_lone_sender_gets_the_whole_window, start_afresh),
		cmocka_unit_test_setup(latecomers_get_an_equal_share, start_afresh),
		cmocka_unit_test_setup(a_quiet_sender_hands_its_loan_back, start_afresh),
		cmocka_unit_test_setup(a_one_way_trickle_needs_few_bare_packets, start_afresh),
		cmocka_unit_test_setup(a_trickle_that_stops_hands_its_loan_back, start_afresh),
		cmocka_unit_test_setup(a_peer_that_cheats_is_noticed, start_afresh),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Congestion and credits. All times are the simulation's, so every run gives the same figures. */
#include "test/unit/dpdk/network.h"

#include <stdio.h>

enum {
	JUMBO = 9000,
	INCAST = 32,
};

struct outcome {
	double load;	 /* of the link to host 0 */
	double fairness; /* what the slowest flow got of an equal share */
	uint64_t longest_queue, drops;
};

static struct end *flows[HOSTS_MAX];
static unsigned int flow_count;

static void open_network(unsigned int senders, uint32_t mtu)
{
	network_open(senders, senders + 1, mtu);
	flow_count = 0;
}

/* Each from a host of its own, to host 0. */
static void add_flows(unsigned int count)
{
	for (; count; count--, flow_count++)
		flows[flow_count] = network_connect(flow_count + 1, 0, BULK, ENDLESS);
}

static struct outcome watch(const char *title, uint64_t time)
{
	uint64_t drops = hosts[0].switch_drops, sum = 0, least = UINT64_MAX;
	struct outcome outcome;

	hosts[0].longest_queue = 0;
	for (unsigned int i = 0; i < flow_count; i++)
		flows[i]->peer->received_bytes = 0;
	network_run(time);
	for (unsigned int i = 0; i < flow_count; i++) {
		sum += flows[i]->peer->received_bytes;
		least = min_u64(least, flows[i]->peer->received_bytes);
	}
	outcome = (struct outcome){ network_load(sum, time),
				    (double)(least * flow_count) / (double)sum,
				    hosts[0].longest_queue, hosts[0].switch_drops - drops };
	printf("# %s: load %.3f, fairness %.2f, longest queue %.0f us, %.0f drops\n", title,
	       outcome.load, outcome.fairness, (double)outcome.longest_queue / MICROSECOND,
	       (double)outcome.drops);
	return outcome;
}

static void one_flow_fills_the_link_within_a_millisecond(void **state)
{
	open_network(1, JUMBO);
	add_flows(1);
	network_run(MILLISECOND);
	assert_true(watch("alone", 10 * MILLISECOND).load > 0.95);
	network_close();
}

static void random_loss_costs_little_more_than_the_packets_lost(void **state)
{
	open_network(1, JUMBO);
	weather.loss = 0.01;
	add_flows(1);
	network_run(MILLISECOND);
	assert_true(watch("1% loss", 50 * MILLISECOND).load > 0.92);
	network_close();
}

static void a_long_path_is_not_taken_for_a_queue(void **state)
{
	open_network(1, JUMBO);
	hosts[1].cable_time = 250 * MICROSECOND;
	add_flows(1);
	network_run(10 * MILLISECOND);
	assert_true(watch("500 us away", 40 * MILLISECOND).load > 0.9);
	network_close();
}

static void a_path_that_grows_longer_is_learnt(void **state)
{
	open_network(1, JUMBO);
	add_flows(1);
	network_run(2 * MILLISECOND);
	hosts[1].cable_time = 250 * MICROSECOND;
	network_run(150 * MILLISECOND);
	assert_true(watch("rerouted", 20 * MILLISECOND).load > 0.85);
	network_close();
}

static void incast_keeps_the_link_full_and_its_queue_short(void **state)
{
	static const uint32_t mtus[] = { 1500, JUMBO };

	for (size_t i = 0; i < ARRAY_SIZE(mtus); i++) {
		struct outcome outcome;

		open_network(INCAST, mtus[i]);
		add_flows(INCAST);
		network_run(10 * MILLISECOND);
		outcome = watch("32 to 1", 40 * MILLISECOND);
		assert_true(outcome.load > 0.9);
		assert_true(outcome.fairness > 0.7);
		assert_true(outcome.longest_queue < 250 * MICROSECOND);
		assert_int_equal(hosts[0].switch_drops + hosts[0].ring_drops, 0);
		network_close();
	}
}

static void incast_into_a_shallow_switch_backs_off(void **state)
{
	struct outcome outcome;

	open_network(INCAST, JUMBO);
	weather.switch_bytes = 128 << 10;
	add_flows(INCAST);
	network_run(10 * MILLISECOND);
	outcome = watch("32 to 1, 128 KiB of buffer", 40 * MILLISECOND);
	assert_true(outcome.load > 0.85);
	assert_true(outcome.fairness > 0.4);
	/* The link carries about 14,000 packets in that time. */
	assert_in_range(outcome.drops, 1, 2000);
	network_close();
}

static void more_senders_than_the_queue_has_room_for_take_turns(void **state)
{
	struct outcome outcome;

	open_network(128, JUMBO);
	add_flows(128);
	network_run(20 * MILLISECOND);
	outcome = watch("128 to 1", 40 * MILLISECOND);
	assert_true(outcome.load > 0.9);
	assert_true(outcome.fairness > 0.25);
	/* One packet from each would be 370 us. */
	assert_true(outcome.longest_queue < 300 * MICROSECOND);
	network_close();
}

static void flows_that_start_late_get_a_fair_share_and_no_more(void **state)
{
	struct outcome outcome;

	open_network(4, JUMBO);
	for (int i = 0; i < 4; i++) {
		add_flows(1);
		network_run(10 * MILLISECOND);
	}
	network_run(30 * MILLISECOND);
	outcome = watch("four, one after another", 30 * MILLISECOND);
	assert_true(outcome.load > 0.95);
	assert_true(outcome.fairness > 0.7);

	for (int i = 1; i < 4; i++)
		flows[i]->goal = 0;
	flow_count = 1;
	network_run(MILLISECOND);
	assert_true(watch("the others have stopped", 5 * MILLISECOND).load > 0.9);
	network_close();
}

static void a_far_flow_is_not_starved_by_a_near_one(void **state)
{
	struct outcome outcome;

	open_network(2, JUMBO);
	hosts[2].cable_time = 35 * MICROSECOND;
	add_flows(2);
	network_run(10 * MILLISECOND);
	outcome = watch("20 and 80 us away", 30 * MILLISECOND);
	assert_true(outcome.load > 0.95);
	assert_true(outcome.fairness > 0.7);
	network_close();
}

static void credits_keep_a_slow_receivers_ring_from_overflowing(void **state)
{
	struct outcome outcome;

	open_network(8, 1500);
	hosts[0].packet_time = 4 * MICROSECOND;
	add_flows(8);
	network_run(10 * MILLISECOND);
	hosts[0].ring_drops = 0;
	outcome = watch("a slow receiver", 40 * MILLISECOND);
	assert_int_equal(hosts[0].ring_drops, 0);
	assert_true(outcome.load > 0.95 * network_load(1440, hosts[0].packet_time));
	assert_true(outcome.fairness > 0.8);
	network_close();
}

static void a_receiver_that_looks_away_is_not_taken_for_congestion(void **state)
{
	open_network(1, JUMBO);
	add_flows(1);
	network_run(2 * MILLISECOND);
	for (int i = 0; i < 20; i++) {
		hosts[0].busy_until = now + 3 * MILLISECOND;
		network_run(3 * MILLISECOND + 5 * MICROSECOND);
	}
	assert_int_equal(host_count_of(1, COUNT_RETRANSMISSIONS), 0);
	assert_true(watch("after absences", MILLISECOND).load > 0.9);
	network_close();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_flow_fills_the_link_within_a_millisecond),
		cmocka_unit_test(random_loss_costs_little_more_than_the_packets_lost),
		cmocka_unit_test(a_long_path_is_not_taken_for_a_queue),
		cmocka_unit_test(a_path_that_grows_longer_is_learnt),
		cmocka_unit_test(incast_keeps_the_link_full_and_its_queue_short),
		cmocka_unit_test(incast_into_a_shallow_switch_backs_off),
		cmocka_unit_test(more_senders_than_the_queue_has_room_for_take_turns),
		cmocka_unit_test(flows_that_start_late_get_a_fair_share_and_no_more),
		cmocka_unit_test(a_far_flow_is_not_starved_by_a_near_one),
		cmocka_unit_test(credits_keep_a_slow_receivers_ring_from_overflowing),
		cmocka_unit_test(a_receiver_that_looks_away_is_not_taken_for_congestion),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

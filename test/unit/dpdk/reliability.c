/* Every record arrives once, whole and in order, whatever the network does. */
#include "drivers/dpdk/transport/stream_parts.h"
#include "test/unit/dpdk/network.h"

#include <errno.h>

enum {
	JUMBO = 9000,
	SEEDS = 60,
};

#define ROUND_TRIP (22 * MICROSECOND)

static double some_chance(double most)
{
	return network_random() % 3 ? most * (double)(network_random() % 1000) / 1000 : 0;
}

static void any_mix_of_faults_changes_nothing_that_is_delivered(void **state)
{
	static const uint32_t mtus[] = { MTU_MIN, 1500, 1501, JUMBO, MTU_MAX };
	uint64_t resent = 0, rejected = 0, duplicates = 0;

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct end *end;

		network_open(seed, 3, mtus[seed % ARRAY_SIZE(mtus)]);
		weather.loss = some_chance(0.3);
		weather.duplication = some_chance(0.3);
		weather.corruption = some_chance(0.1);
		weather.reordering = some_chance(0.5);
		weather.shortage = some_chance(0.2);
		weather.reorder_time = 1 + network_random() % (500 * MICROSECOND);
		end = network_connect(0, 1, MIXED, 1500);
		end->peer->goal = network_random() % 1500;
		network_connect(2, 1, MIXED, 500);
		network_finish(20 * SECOND);
		resent += host_count_of(0, COUNT_RETRANSMISSIONS);
		duplicates += host_count_of(1, COUNT_DUPLICATES);
		rejected += hosts[1].rejected;
		network_close();
	}
	assert_true(resent > 1000 && duplicates > 1000 && rejected > 100);
}

static void numbers_wrap_around_under_loss(void **state)
{
	struct stream *stream;

	network_open(1, 2, 1500);
	weather.loss = 0.05;
	stream = &network_connect(0, 1, BULK, 100)->records.stream;
	assert_true(stream->sent > UINT32_MAX - 1000 && stream->serial > UINT32_MAX - 1000);
	network_finish(SECOND);
	assert_in_range(stream->sent, 2000, 10000);
	assert_in_range(stream->serial, 2000, 10000);
	network_close();
}

static void a_clean_path_sees_no_resend_and_falls_silent(void **state)
{
	uint64_t sent;

	network_open(2, 2, 1500);
	network_connect(0, 1, MIXED, 5000)->peer->goal = 5000;
	network_finish(SECOND);
	network_run(MILLISECOND);
	sent = host_count_of(0, COUNT_PACKETS_SENT) + host_count_of(1, COUNT_PACKETS_SENT);
	network_run(200 * MILLISECOND);
	assert_int_equal(
		host_count_of(0, COUNT_PACKETS_SENT) + host_count_of(1, COUNT_PACKETS_SENT), sent);
	assert_int_equal(host_count_of(0, COUNT_RETRANSMISSIONS), 0);
	assert_int_equal(host_count_of(1, COUNT_RETRANSMISSIONS), 0);
	network_close();
}

static void only_what_was_lost_is_sent_again(void **state)
{
	network_open(3, 2, 1500);
	weather.loss = 0.03;
	network_connect(0, 1, BULK, 1000);
	network_finish(SECOND);
	assert_true(hosts[0].lost > 500);
	assert_in_range(host_count_of(0, COUNT_RETRANSMISSIONS), hosts[0].lost * 9 / 10,
			hosts[0].lost);
	assert_int_equal(host_count_of(1, COUNT_DUPLICATES), 0);
	network_close();
}

static void reordering_is_learnt_and_soon_not_taken_for_loss(void **state)
{
	network_open(4, 2, 1500);
	weather.reordering = 0.2;
	weather.reorder_time = ROUND_TRIP;
	network_connect(0, 1, BULK, 1000);
	network_finish(SECOND);
	assert_in_range(host_count_of(0, COUNT_RETRANSMISSIONS), 1,
			host_count_of(0, COUNT_PACKETS_SENT) / 200);
	network_close();
}

static struct end *warm_pair(void)
{
	struct end *end = network_connect(0, 1, TINY, 0);

	while (end->goal < 50) {
		end->goal++;
		network_finish(SECOND);
	}
	return end;
}

static void the_last_packet_is_recovered_within_a_few_round_trips(void **state)
{
	struct end *end;

	network_open(5, 2, JUMBO);
	end = warm_pair();
	hosts[0].doomed = 1;
	end->goal++;
	assert_in_range(network_finish(SECOND), 3 * ROUND_TRIP, 8 * ROUND_TRIP);
	assert_int_equal(host_count_of(0, COUNT_TAIL_PROBES), 1);
	assert_int_equal(host_count_of(0, COUNT_RETRANSMISSIONS), 1);
	network_close();
}

static void a_lost_acknowledgement_costs_a_probe_and_no_resend(void **state)
{
	struct end *end;

	network_open(6, 2, JUMBO);
	end = warm_pair();
	hosts[1].doomed = 1;
	end->goal++;
	network_finish(SECOND);
	assert_int_equal(host_count_of(0, COUNT_TAIL_PROBES), 1);
	assert_int_equal(host_count_of(0, COUNT_RETRANSMISSIONS), 0);
	network_close();
}

static void an_answer_carries_the_acknowledgement(void **state)
{
	struct end *end;
	uint64_t before;

	network_open(7, 2, JUMBO);
	end = warm_pair();
	before = host_count_of(1, COUNT_PACKETS_SENT);
	for (int round = 0; round < 100; round++, end = end->peer) {
		for (end->goal++; end->peer->received < end->goal;)
			network_run(MICROSECOND);
	}
	assert_int_equal(host_count_of(1, COUNT_PACKETS_SENT) - before, 50);
	network_close();
}

static void a_burst_of_small_frames_shares_packets(void **state)
{
	const uint64_t per_packet = (ETHERNET_BYTES + 1500 - PAYLOAD_AT) / (RECORD_WORD_BYTES + 20);
	struct end *end;
	uint64_t before;

	network_open(8, 2, 1500);
	end = warm_pair();
	before = host_count_of(0, COUNT_PACKETS_SENT);
	end->goal += 10 * per_packet;
	network_finish(SECOND);
	/* The first three leave half full. */
	assert_in_range(host_count_of(0, COUNT_PACKETS_SENT) - before, 10, 12);
	network_close();
}

static void an_outage_is_probed_gently_and_survived(void **state)
{
	uint64_t before;

	network_open(9, 2, JUMBO);
	network_connect(0, 1, BULK, 300);
	network_run(2 * MILLISECOND);
	hosts[1].is_cut_off = true;
	network_run(MILLISECOND);
	before = host_count_of(0, COUNT_PACKETS_SENT);
	network_run(SECOND);
	assert_in_range(host_count_of(0, COUNT_PACKETS_SENT) - before, 20, 35);
	hosts[1].is_cut_off = false;
	network_finish(70 * MILLISECOND);
	network_close();
}

static void a_path_that_passes_only_probes_is_stuck_and_a_silent_one_is_not(void **state)
{
	struct stream *stream;

	network_open(13, 2, JUMBO);
	stream = &network_connect(0, 1, BULK, ENDLESS)->records.stream;
	weather.loss = 0.3;
	for (int i = 0; i < 200; i++) {
		hosts[1].is_cut_off = i > 20 && i < 150;
		network_run(MILLISECOND);
		assert_false(stream_is_stuck(stream, 200 * MILLISECOND));
	}
	weather.loss = 0;
	network_run(60 * MILLISECOND);
	weather.longest_carried = 1500;
	network_run(190 * MILLISECOND);
	assert_false(stream_is_stuck(stream, 200 * MILLISECOND));
	network_run(20 * MILLISECOND);
	assert_true(stream_is_stuck(stream, 200 * MILLISECOND));
	network_close();
}

static void a_peer_that_was_never_heard_keeps_no_buffers(void **state)
{
	network_open(14, 2, 1500);
	hosts[1].is_cut_off = true;
	network_connect(0, 1, BULK, 10);
	network_run(MILLISECOND);
	assert_true(hosts[0].carrier.kept > 0);
	network_run(100 * MILLISECOND);
	assert_int_equal(hosts[0].carrier.kept, 0);
	hosts[1].is_cut_off = false;
	network_finish(SECOND);
	network_close();
}

static void packets_behind_a_gap_keep_few_buffers(void **state)
{
	struct carrier *receiver = &hosts[1].carrier;
	unsigned int most_kept = 0;
	size_t most_early = 0;

	network_open(15, 2, 1500);
	receiver->spec.budget = 2 * SPARES_MAX;
	weather.loss = 0.05;
	network_connect(0, 1, BULK, 200);
	for (int i = 0; i < 5000; i++) {
		network_run(MICROSECOND);
		most_kept = (unsigned int)max_u64(most_kept, receiver->kept);
		most_early = max_u64(most_early, receiver->early_bytes);
	}
	assert_int_equal(most_kept, receiver->spec.budget / 4);
	assert_true(most_early > (most_kept + 1) * 1514);
	network_finish(SECOND);
	network_close();
}

static void silent_peers_keep_no_buffers_from_the_others(void **state)
{
	enum {
		SILENT = 40
	};
	struct end *healthy;

	network_open(10, SILENT + 2, 1500);
	for (unsigned int host = 2; host < SILENT + 2; host++)
		network_connect(0, host, BULK, 20);
	network_run(200 * MICROSECOND);
	for (unsigned int host = 2; host < SILENT + 2; host++)
		hosts[host].is_cut_off = true;
	network_run(MILLISECOND);
	assert_true(hosts[0].carrier.kept > hosts[0].carrier.spec.budget / 2);
	network_run(150 * MILLISECOND);
	assert_int_equal(hosts[0].carrier.kept, 0);

	healthy = network_connect(0, 1, BULK, 100);
	network_run(5 * MILLISECOND);
	assert_int_equal(healthy->peer->received, 100);
	for (unsigned int host = 2; host < SILENT + 2; host++)
		hosts[host].is_cut_off = false;
	network_finish(SECOND);
	network_close();
}

/* A packet that the stream would take as its peer's next. */
static struct packet next_packet(const struct stream *stream, uint8_t *bytes, size_t payload)
{
	bytes[TYPE_AT] = PACKET_DATA;
	bytes[FLAGS_AT] = 0;
	store16(bytes + CREDIT_AT, CREDIT_MAX);
	store32(bytes + SEQUENCE_AT, stream->expected);
	store32(bytes + ACK_AT, stream->news.ack);
	store32(bytes + SERIAL_AT, stream->highest_serial + 1);
	store32(bytes + ECHO_AT, stream->news.echo);
	return (struct packet){ .bytes = bytes, .length = (uint32_t)(PAYLOAD_AT + payload) };
}

static void fields_that_cannot_be_true_are_refused(void **state)
{
	uint8_t bytes[2000] = { 0 };
	struct stream *stream;

	network_open(11, 2, 1500);
	stream = &warm_pair()->records.stream;
	const struct {
		size_t at;
		uint32_t value;
	} lies[] = {
		{ TYPE_AT, 0 | CREDIT_MAX << 16 },
		{ TYPE_AT, 200 | CREDIT_MAX << 16 },
		{ CREDIT_AT, CREDIT_MIN - 1 },
		{ CREDIT_AT, CREDIT_MAX + 1 },
		{ SEQUENCE_AT, stream->expected + CREDIT_MAX },
		{ ACK_AT, stream->sent + 1 },
		{ ECHO_AT, stream->serial + 1 },
	};
	struct packet packet = next_packet(stream, bytes, 1500);

	assert_false(stream_receive(stream, &packet));
	for (size_t i = 0; i < ARRAY_SIZE(lies); i++) {
		packet = next_packet(stream, bytes, 0);
		store32(bytes + lies[i].at, lies[i].value);
		assert_false(stream_receive(stream, &packet));
	}
	packet = next_packet(stream, bytes, 0);
	assert_true(stream_receive(stream, &packet));
	network_close();
}

static void a_malformed_record_ends_the_deliveries(void **state)
{
	static const struct {
		uint32_t word;
		size_t length;
	} records[] = {
		{ 0, RECORD_WORD_BYTES - 1 },
		{ (FRAME_BYTES_MAX + 1) << RECORD_LENGTH_SHIFT, 100 },
		{ 1 << RECORD_LENGTH_SHIFT | (LINK_HEAD_MAX + 1), 100 },
		{ 1 << RECORD_LENGTH_SHIFT | 20, RECORD_WORD_BYTES + 19 },
		{ 20, 100 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(records); i++) {
		uint8_t bytes[200] = { 0 };
		struct packet packet;
		struct end *end;

		network_open(12, 2, 1500);
		end = warm_pair();
		packet = next_packet(&end->records.stream, bytes, records[i].length);
		store32(bytes + PAYLOAD_AT, records[i].word);
		assert_true(stream_receive(&end->records.stream, &packet));
		assert_int_equal(end->records.stream.error, -EPROTO);
		assert_int_equal(end->received_bytes, 0);
		network_close();
	}
}

static uint32_t near(uint32_t number)
{
	uint64_t draw = network_random();

	if (draw % 8 == 0)
		return number + (uint32_t)(draw >> 32);
	return number + (draw % 8 == 1 ? 1U << 31 : 0) + (uint32_t)(draw >> 32) % 64 - 32;
}

/* What is delivered is then the liar's affair. The stream's own books must still add up. */
static void a_peer_that_lies_breaks_nothing(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct stream *stream;
		struct end *end;

		network_open(seed, 2, 1500);
		end = network_connect(0, 1, MIXED, ENDLESS);
		stream = &end->records.stream;
		network_run(200 * MICROSECOND);
		hosts[1].is_cut_off = true;
		network_run(200 * MICROSECOND);
		end->trusts_peer = false;
		for (int i = 0; i < 2000; i++) {
			uint8_t bytes[PAYLOAD_AT + 48];
			struct packet packet;

			for (size_t at = 0; at < sizeof(bytes); at += 8)
				store64(bytes + at, network_random() % 2 ? network_random() : 0);
			packet = next_packet(stream, bytes, network_random() % 13 * 4);
			bytes[TYPE_AT] = network_random() % 4;
			bytes[FLAGS_AT] = (uint8_t)network_random();
			store32(bytes + SEQUENCE_AT, near(stream->expected));
			store32(bytes + ACK_AT, near(stream->news.ack));
			store32(bytes + ECHO_AT, near(stream->serial));
			stream_receive(stream, &packet);
			if (stream->error)
				stream_drop_early(stream);
			stream->error = 0;
			network_run(network_random() % 3 * MICROSECOND);
			assert_true(stream->sent - stream->acked <= STREAM_RING);
			assert_true(stream->in_flight <= STREAM_RING * stream->frame_bytes_max);
			assert_true(stream->early_end - stream->expected <= CREDIT_MAX);
		}
		network_close();
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_mix_of_faults_changes_nothing_that_is_delivered),
		cmocka_unit_test(numbers_wrap_around_under_loss),
		cmocka_unit_test(a_clean_path_sees_no_resend_and_falls_silent),
		cmocka_unit_test(only_what_was_lost_is_sent_again),
		cmocka_unit_test(reordering_is_learnt_and_soon_not_taken_for_loss),
		cmocka_unit_test(the_last_packet_is_recovered_within_a_few_round_trips),
		cmocka_unit_test(a_lost_acknowledgement_costs_a_probe_and_no_resend),
		cmocka_unit_test(an_answer_carries_the_acknowledgement),
		cmocka_unit_test(a_burst_of_small_frames_shares_packets),
		cmocka_unit_test(an_outage_is_probed_gently_and_survived),
		cmocka_unit_test(a_path_that_passes_only_probes_is_stuck_and_a_silent_one_is_not),
		cmocka_unit_test(a_peer_that_was_never_heard_keeps_no_buffers),
		cmocka_unit_test(packets_behind_a_gap_keep_few_buffers),
		cmocka_unit_test(silent_peers_keep_no_buffers_from_the_others),
		cmocka_unit_test(fields_that_cannot_be_true_are_refused),
		cmocka_unit_test(a_malformed_record_ends_the_deliveries),
		cmocka_unit_test(a_peer_that_lies_breaks_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

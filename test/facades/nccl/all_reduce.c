/* A pipelined ring all-reduce, with the threads that NCCL gives each communicator. */
#include "test/facades/nccl/host/net_case.h"

#include <pthread.h>

enum {
	CHANNELS = 3,
	SLOTS = 8,  /* steps in flight on a connection */
	SLICES = 5, /* steps for each chunk */
	COMMUNICATORS = 3,
};

struct direction {
	void *comm;
	struct slot fifo;
	void *requests[SLOTS];
	int posted, done;
};

struct channel {
	struct direction out, in;
	void *listener;
	uint8_t *handle;
	uint32_t *values;
};

struct ring {
	int number;
	struct net net;
	struct channel channels[CHANNELS];
	size_t slot_bytes, slice_words;
	atomic_bool is_connected, is_finished;
};

static int neighbour(int distance)
{
	return (my_rank + distance + 2 * rank_count) % rank_count;
}

static int step_count(void)
{
	return 2 * (rank_count - 1) * SLICES;
}

static size_t value_count(const struct ring *ring)
{
	return ring->slice_words * SLICES * rank_count;
}

/* The slice that this rank sends at `step`, or with a `lag` of 1 the one that it receives. */
static uint32_t *slice_of(const struct ring *ring, const struct channel *channel, int step, int lag)
{
	int chunk = neighbour(-(step / SLICES) - lag);

	return channel->values + (chunk * SLICES + step % SLICES) * ring->slice_words;
}

static struct slot slot_at(const struct ring *ring, const struct direction *direction, int step)
{
	struct slot slot = direction->fifo;

	slot.bytes += step % SLOTS * ring->slot_bytes;
	slot.size = ring->slot_bytes;
	return slot;
}

static bool has_room(const struct direction *direction)
{
	return direction->posted < step_count() && direction->posted < direction->done + SLOTS;
}

static bool finishes_oldest(const struct ring *ring, const struct direction *direction)
{
	bool done = false;
	int size = 0;

	if (direction->done < direction->posted)
		CHECK_OK(net_test(direction->requests[direction->done % SLOTS], &done, &size, 1));
	if (done)
		CHECK_EQ(size, ring->slice_words * sizeof(uint32_t));
	return done;
}

static void advance_sends(const struct ring *ring, struct channel *channel)
{
	struct direction *out = &channel->out;

	while (has_room(out) && out->posted < channel->in.done + SLICES) {
		struct slot slot = slot_at(ring, out, out->posted);
		void **request = &out->requests[out->posted % SLOTS];

		slot.size = ring->slice_words * sizeof(uint32_t);
		memcpy(slot.bytes, slice_of(ring, channel, out->posted, 0), slot.size);
		CHECK_OK(net_isend(out->comm, &slot, request));
		if (!*request)
			break;
		out->posted++;
	}
	while (finishes_oldest(ring, out))
		out->done++;
}

static void advance_receives(const struct ring *ring, struct channel *channel)
{
	struct direction *in = &channel->in;

	while (has_room(in)) {
		struct slot slot = slot_at(ring, in, in->posted);
		void **request = &in->requests[in->posted % SLOTS];

		CHECK_OK(net_irecv(in->comm, &slot, 1, in->posted % 2, request));
		if (!*request)
			break;
		in->posted++;
	}
	for (; finishes_oldest(ring, in); in->done++) {
		const uint32_t *arrived = (const void *)slot_at(ring, in, in->done).bytes;
		uint32_t *slice = slice_of(ring, channel, in->done, 1);

		if (in->done >= step_count() / 2)
			memcpy(slice, arrived, ring->slice_words * sizeof(uint32_t));
		for (size_t i = 0; in->done < step_count() / 2 && i < ring->slice_words; i++)
			slice[i] += arrived[i];
	}
}

static bool advance(struct ring *ring)
{
	bool is_over = true;

	for (struct channel *at = ring->channels; at < ring->channels + CHANNELS; at++) {
		advance_receives(ring, at);
		advance_sends(ring, at);
		is_over &= at->in.done == step_count() && at->out.done == step_count();
	}
	return is_over;
}

/* Rank r gives this times 2^r, so that the sum shows whose share is missing or doubled. */
static uint32_t base_value(const struct ring *ring, int channel, size_t index)
{
	return (index + 1) * 2654435761U + (ring->number * CHANNELS + channel) * 40503U +
	       ring->slice_words;
}

static void all_reduce(struct ring *ring, size_t slice_bytes)
{
	ring->slice_words = slice_bytes / sizeof(uint32_t);
	note("communicator %d, slices of %zu bytes", ring->number, slice_bytes);
	for (int c = 0; c < CHANNELS; c++) {
		struct channel *channel = &ring->channels[c];

		channel->in.posted = channel->in.done = channel->out.posted = channel->out.done = 0;
		for (size_t i = 0; i < value_count(ring); i++)
			channel->values[i] = base_value(ring, c, i) << my_rank;
	}
	net_set_attributes(&ring->net);
	AWAIT(advance(ring));
	for (int c = 0; c < CHANNELS; c++) {
		for (size_t i = 0; i < value_count(ring); i++) {
			if (ring->channels[c].values[i] !=
			    base_value(ring, c, i) * ((1U << rank_count) - 1))
				fail_at(__FILE__, __LINE__, "channel %d: sum %zu is wrong", c, i);
		}
	}
}

static void *run_progress(void *arg)
{
	struct ring *ring = arg;

	AWAIT(ring->is_connected);
	all_reduce(ring, ring->slot_bytes);
	all_reduce(ring, 4 * KIB);
	all_reduce(ring, sizeof(uint32_t));
	ring->is_finished = true;
	return NULL;
}

static const char *handle_name(const struct ring *ring, int rank, int channel)
{
	return text("communicator %d, rank %d, channel %d", ring->number, rank, channel);
}

static bool advance_set_up(struct ring *ring)
{
	bool is_over = true;

	for (struct channel *at = ring->channels; at < ring->channels + CHANNELS; at++) {
		if (!at->out.comm)
			CHECK_OK(net_connect(&ring->net, at->handle, &at->out.comm));
		if (!at->in.comm) {
			CHECK_OK(net_accept(at->listener, &at->in.comm));
			if (at->in.comm)
				CHECK_OK(net_close(CLOSE_LISTEN, at->listener));
		}
		is_over &= at->out.comm && at->in.comm;
	}
	return is_over;
}

static void connect_ring(struct ring *ring)
{
	const size_t bytes = SLOTS * ring->slot_bytes;

	for (int c = 0; c < CHANNELS; c++)
		ring->channels[c].listener =
			listen_under(&ring->net, handle_name(ring, my_rank, c));
	for (int c = 0; c < CHANNELS; c++)
		ring->channels[c].handle = copy_handle(handle_name(ring, neighbour(1), c));
	AWAIT(advance_set_up(ring));
	for (struct channel *at = ring->channels; at < ring->channels + CHANNELS; at++) {
		free_handle(at->handle);
		at->out.fifo = register_slot(at->out.comm, buffer_new(bytes), bytes, my_rank);
		at->in.fifo = register_slot(at->in.comm, buffer_new(bytes), bytes, neighbour(-1));
		at->values = malloc(ring->slot_bytes * SLICES * rank_count);
		CHECK(at->values != NULL);
	}
}

/* All of the buffer that is in use, or a part. Dropping that must disturb no transfer. */
static void register_again(const struct direction *direction, uint64_t *random)
{
	size_t skipped = random_below(random, 2) * random_below(random, direction->fifo.size);
	struct slot again = register_slot(direction->comm, direction->fifo.bytes + skipped,
					  direction->fifo.size - skipped, 0);

	CHECK_OK(net_dereg_mr(direction->comm, again.mhandle));
}

static void close_direction(const struct direction *direction, enum member close_member)
{
	CHECK_OK(net_dereg_mr(direction->comm, direction->fifo.mhandle));
	buffer_free(direction->fifo.bytes, direction->fifo.size);
	CHECK_OK(net_close(close_member, direction->comm));
}

static void *run_service(void *arg)
{
	struct ring *ring = arg;
	uint64_t random = ring->number;

	connect_ring(ring);
	ring->is_connected = true;
	do {
		const struct channel *channel = &ring->channels[random_below(&random, CHANNELS)];

		register_again(&channel->in, &random);
		register_again(&channel->out, &random);
		net_set_attributes(&ring->net);
		stay_away((int)workload(1, 50));
	} while (!ring->is_finished);
	for (struct channel *at = ring->channels; at < ring->channels + CHANNELS; at++) {
		close_direction(&at->out, CLOSE_SEND);
		close_direction(&at->in, CLOSE_RECV);
		free(at->values);
	}
	return NULL;
}

/* From v11 each communicator initialises and finalises for itself. Before, they share one init. */
static void run_communicator(int number)
{
	struct ring ring = { .number = number, .net.traffic_class = NO_TRAFFIC_CLASS };
	pthread_t service, progress;

	ring.slot_bytes = workload(72 * KIB, 20 * KIB);
	if (table_is(SINCE_V11))
		ring.net = open_net();
	CHECK_OK(pthread_create(&service, NULL, run_service, &ring));
	CHECK_OK(pthread_create(&progress, NULL, run_progress, &ring));
	CHECK_OK(pthread_join(progress, NULL));
	CHECK_OK(pthread_join(service, NULL));
	if (table_is(SINCE_V11))
		close_net(&ring.net);
}

static void run_communicators(int count)
{
	struct net net;

	if (table_is(SINCE_V11)) {
		run_threads(count, run_communicator);
	} else {
		net = open_net();
		run_threads(count, run_communicator);
		close_net(&net);
	}
}

NET_CASE(a_ring_all_reduce_gives_every_rank_the_sums, EVERY_TABLE, .ranks = 4, .threaded = true)
{
	run_communicators(1);
}

NET_CASE(several_communicators_all_reduce_at_once, EACH_ERA | V11 | NEURON_V6, .ranks = 3,
	 .threaded = true)
{
	run_communicators(COMMUNICATORS);
}

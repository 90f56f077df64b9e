#include "test/endurance/bout.h"

/* The pool: a counter, then what the peer gets, then where it puts. */
#define SPAN workload(512 * KIB, 128 * KIB)
#define SOURCE sizeof(uint64_t)
#define SINK (SOURCE + SPAN)

#define LONGEST_MESSAGE workload(MIB, 200 * KIB)

enum {
	IN_FLIGHT = 12,
	SOURCE_SEED = 1,
	SINK_SEED,
	DRAINED_TAG = 1000,
	UNSENT_TAG,
};

struct bout *bout_new(struct weft_engine *engine, uint64_t seed)
{
	struct bout *bout = calloc(1, sizeof(*bout));
	struct pool *pool;

	CHECK(bout != NULL);
	bout->random = seed;
	pool = &bout->pool;
	*pool = pool_new(engine, random_below(&bout->random, POOL_KINDS), SINK + SPAN);
	memset(pool->bytes, 0, SOURCE);
	fill_pattern(pool->bytes + SOURCE, SPAN, SOURCE_SEED);
	pool->region = register_memory(engine, pool->bytes, pool->size, ALL_RIGHTS);
	return bout;
}

static struct bout_request *add_request(struct bout *bout, int kind, struct transfer buffer)
{
	CHECK(bout->posted < BOUT_REQUESTS_MAX);
	bout->requests[bout->posted] = (struct bout_request){ .kind = kind, .buffer = buffer };
	return &bout->requests[bout->posted++];
}

static void receive_message(struct bout *bout, size_t length, uint64_t tag)
{
	struct bout_request *request = add_request(bout, RECEIVING, prepare_receive(length));
	struct weft_op_options options = report_to(&request->completion);

	request->tag = tag;
	CHECK_OK(weft_conn_irecv(bout->conn, request->buffer.bytes, length, tag, &options, NULL));
}

static void trade_messages(struct bout *bout, size_t length, uint64_t tag)
{
	struct bout_request *request;
	struct weft_op_options options;

	receive_message(bout, length, tag);
	request = add_request(bout, SENDING, prepare_send(length, tag));
	options = report_to(&request->completion);
	options.flags = random_below(&bout->random, 4) ? 0 : WEFT_OP_SYNC;
	CHECK_OK(weft_conn_isend(bout->conn, request->buffer.bytes, length, tag, &options, NULL));
}

/* All puts write the start of one pattern, so their order does not matter. The first is whole. */
static void reach_into_peer(struct bout *bout)
{
	size_t length = 1 + random_below(&bout->random, bout->steps % 2 ? SPAN : 4 * KIB);
	size_t put_length = bout->one_sided_steps++ ? length : SPAN;
	struct bout_request *put = add_request(bout, SENDING, prepare_receive(put_length));
	struct bout_request *get = add_request(bout, GETTING, prepare_receive(length));
	struct bout_request *add = add_request(bout, ADDING, prepare_receive(sizeof(uint64_t)));
	struct weft_op_options options = report_to(&put->completion);
	const struct weft_key *key = &bout->peer_key;

	fill_pattern(put->buffer.bytes, put_length, SINK_SEED);
	CHECK_OK(weft_conn_iput(bout->conn, put->buffer.bytes, put_length, key, SINK, &options,
				NULL));
	options = report_to(&get->completion);
	CHECK_OK(
		weft_conn_iget(bout->conn, get->buffer.bytes, length, key, SOURCE, &options, NULL));
	options = report_to(&add->completion);
	CHECK_OK(weft_conn_ifetch_add(bout->conn, key, 0, 1, (uint64_t *)add->buffer.bytes,
				      &options, NULL));
}

static void verify(const struct bout *bout, const struct bout_request *request)
{
	const struct transfer *buffer = &request->buffer;

	if (request->kind == ADDING) {
		CHECK(word_at(buffer->bytes, 0) < bout->one_sided_steps);
		return;
	}
	CHECK_EQ(request->completion.status.length, buffer->size);
	if (request->kind == RECEIVING)
		CHECK(holds_pattern(buffer->bytes, buffer->size,
				    message_seed(buffer->size, request->tag)));
	if (request->kind == GETTING)
		CHECK(holds_pattern(buffer->bytes, buffer->size, SOURCE_SEED));
}

static bool tells_of_an_end(const struct bout *bout, int error)
{
	return error == bout->error || error == -ECONNRESET || error == -EHOSTDOWN ||
	       error == -EPIPE || error == -ECANCELED || error == -ECONNABORTED ||
	       (error == -ESTALE && bout->may_outlive_key) ||
	       (error == -EIO && is_testing("verbs")) || complain("a request ended with %d", error);
}

/* A failed request's buffer is kept, to see whether anything still touches it. */
static int settle_oldest(struct bout *bout)
{
	struct bout_request *request = &bout->requests[bout->settled++];
	int error;

	AWAIT(request->completion.calls > 0);
	error = request->completion.status.error;
	if (!error) {
		verify(bout, request);
		release(&request->buffer);
		return 0;
	}
	CHECK(tells_of_an_end(bout, error));
	revoke_buffer(&request->buffer);
	if (!bout->error)
		bout->error = error;
	return error;
}

static void settle_all_but(struct bout *bout, size_t left)
{
	while (bout->posted - bout->settled > left)
		settle_oldest(bout);
}

void bout_step(struct bout *bout, enum bout_traffic traffic)
{
	size_t past_eager = eager_limit() + 1;

	if (traffic == ONE_SIDED)
		reach_into_peer(bout);
	else if (traffic == EAGER)
		trade_messages(bout, random_below(&bout->random, past_eager), bout->steps);
	else
		trade_messages(bout, past_eager + random_below(&bout->random, LONGEST_MESSAGE),
			       bout->steps);
	bout->steps++;
	settle_all_but(bout, IN_FLIGHT);
}

void bout_drain(struct bout *bout)
{
	settle_all_but(bout, 0);
	if (bout->error)
		return;
	trade_messages(bout, 0, DRAINED_TAG);
	settle_all_but(bout, 0);
	if (bout->error || !bout->one_sided_steps)
		return;
	CHECK_EQ(word_at(bout->pool.bytes, 0), bout->one_sided_steps);
	CHECK(holds_pattern(bout->pool.bytes + SINK, SPAN, SINK_SEED));
}

int bout_await_end(struct bout *bout)
{
	receive_message(bout, SMALL, UNSENT_TAG);
	settle_all_but(bout, 1);
	return settle_oldest(bout);
}

int bout_close(struct bout *bout, enum weft_close_mode mode)
{
	int rc = bout->conn ? weft_conn_close(bout->conn, mode) : 0;

	settle_all_but(bout, 0);
	CHECK_OK(weft_region_deregister(bout->pool.region));
	bout->pool.region = NULL;
	fill_poison(bout->pool.bytes, bout->pool.size);
	return rc;
}

void bout_free(struct bout *bout)
{
	for (size_t i = 0; i < bout->posted; i++) {
		struct bout_request *request = &bout->requests[i];

		CHECK_EQ(request->completion.calls, 1);
		CHECK(!request->buffer.bytes || was_left_alone(&request->buffer));
	}
	CHECK(is_poison(bout->pool.bytes, bout->pool.size));
	pool_free(&bout->pool);
	free(bout);
}

#include "test/harness/fixture.h"

#include "test/harness/case.h"
#include "test/harness/check.h"
#include "test/harness/job.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Changed only while the rank has no other thread that waits. */
static struct weft_engine *engines[4];
static struct weft_comm *latest_comm;
static const char *expected_driver;
static long expected_links;

static void apply_environment(struct weft_config *config)
{
	struct weft_config_key key = WEFT_CONFIG_KEY_INIT;

	for (unsigned int i = 0; weft_config_describe(i, &key) == 0; i++) {
		char variable[128];
		const char *value;

		snprintf(variable, sizeof(variable), "WEFT_%s", key.name);
		for (char *c = variable; *c; c++)
			*c = (char)(*c == '.' ? '_' : toupper(*c));
		value = getenv(variable);
		if (value)
			CHECK_OK(weft_config_set(config, key.name, value));
	}
}

struct weft_config *make_config(const char *settings)
{
	struct weft_config *config;
	char copy[512];
	char *rest;

	CHECK_OK(weft_config_load(NULL, WEFT_CONFIG_ISOLATED, &config));
	apply_environment(config);
	snprintf(copy, sizeof(copy), "%s", settings ? settings : "");
	for (char *key = strtok_r(copy, " ", &rest); key; key = strtok_r(NULL, " ", &rest)) {
		char *equals = strchr(key, '=');

		CHECK(equals != NULL);
		*equals = '\0';
		CHECK_OK(weft_config_set(config, key, equals + 1));
	}
	return config;
}

int try_open_engine(const char *settings, struct weft_engine **engine)
{
	struct weft_config *config = make_config(settings);
	char links[16];
	int rc;

	CHECK(weft_config_get(config, "tcp.links", links, sizeof(links)) > 0);
	expected_links = strtol(links, NULL, 10);
	rc = weft_engine_open(config, engine);
	CHECK_OK(weft_config_free(config));
	return rc;
}

static struct weft_engine **slot_of(const struct weft_engine *engine)
{
	for (size_t i = 0; i < COUNT_OF(engines); i++) {
		if (engines[i] == engine)
			return &engines[i];
	}
	fail_at(__FILE__, __LINE__, "too many engines, or not one of the harness's");
}

struct weft_engine *open_engine(const char *settings)
{
	struct weft_engine *engine;

	CHECK_OK(try_open_engine(settings, &engine));
	*slot_of(NULL) = engine;
	return engine;
}

void close_engine(struct weft_engine *engine)
{
	*slot_of(engine) = NULL;
	CHECK_OK(weft_engine_close(engine));
}

void forget_engines(void)
{
	memset(engines, 0, sizeof(engines));
}

bool step_manual_engines(void)
{
	bool worked = false;

	for (size_t i = 0; i < COUNT_OF(engines) && poll_mode() == MANUAL; i++) {
		int rc = engines[i] ? weft_engine_step(engines[i]) : 0;

		if (rc < 0)
			fail_at(__FILE__, __LINE__, "weft_engine_step() returned %d", rc);
		worked |= rc > 0;
	}
	return worked;
}

struct weft_listener *listen_as(const char *name, struct weft_engine *engine, const char *address,
				const struct weft_listen_options *options)
{
	struct weft_listener *listener;
	char own[WEFT_ADDRESS_MAX];
	int length;

	CHECK_OK(weft_listen(engine, address, options, &listener));
	length = weft_listener_address(listener, own, sizeof(own));
	CHECK_RANGE(length, 1, sizeof(own) - 1);
	CHECK_EQ(strlen(own), length);
	publish(name, own);
	return listener;
}

struct weft_conn *accept_one(struct weft_listener *listener)
{
	struct weft_conn *conn;

	CHECK_OK(weft_accept(listener, PATIENCE_MS, &conn));
	return conn;
}

struct weft_conn *connect_to(struct weft_engine *engine, const char *address,
			     const struct weft_connect_options *options)
{
	struct weft_conn *conn;

	CHECK_OK(weft_connect(engine, address, options, &conn));
	CHECK_OK(weft_conn_wait(conn, PATIENCE_MS));
	return conn;
}

int connect_result(struct weft_engine *engine, const char *address,
		   const struct weft_connect_options *options)
{
	struct weft_conn *conn;
	int result;

	CHECK_OK(weft_connect(engine, address, options, &conn));
	result = weft_conn_wait(conn, PATIENCE_MS);
	weft_conn_close(conn, WEFT_CLOSE_NOWAIT);
	return result;
}

/* Catches a run that names two rails and gets one. Suites that set no number check their own. */
static void check_rails(struct weft_conn *conn)
{
	const char *rails = getenv("TEST_RAILS");

	if (rails)
		AWAIT(conn_info(conn).links == strtoul(rails, NULL, 10));
}

struct weft_conn *connect_pair(struct weft_engine *engine)
{
	return connect_pair_with(engine, NULL, 0);
}

struct weft_conn *connect_pair_with(struct weft_engine *engine, const char *ports, uint32_t flags)
{
	struct weft_listen_options listening = WEFT_LISTEN_OPTIONS_INIT;
	struct weft_connect_options connecting = WEFT_CONNECT_OPTIONS_INIT;
	static int pairs;
	int pair = pairs++;
	struct weft_conn *conn;

	listening.ports = connecting.ports = ports;
	listening.flags = connecting.flags = flags;
	if (my_rank == 0) {
		struct weft_listener *listener =
			listen_as(text("pair %d", pair), engine, NULL, &listening);

		conn = accept_one(listener);
		CHECK_OK(weft_listener_close(listener));
	} else {
		conn = connect_to(engine, look_up(text("pair %d", pair)), &connecting);
	}
	CHECK(uses_expected_driver(conn_info(conn)));
	if (strcmp(conn_info(conn).driver, "tcp") == 0)
		AWAIT(conn_info(conn).links == expected_links);
	else
		check_rails(conn);
	announce(text("pair %d is up on %d", pair, my_rank));
	await_announcement(text("pair %d is up on %d", pair, !my_rank));
	return conn;
}

struct weft_conn *open_pair(const char *settings)
{
	return connect_pair(open_engine(settings));
}

struct weft_comm *join_comm(struct weft_engine *engine, const struct weft_comm_options *options)
{
	const char *addresses[RANKS_MAX];

	for (int rank = 0; rank < rank_count; rank++)
		addresses[rank] = reserved_address(rank);
	CHECK_OK(
		weft_comm_open_list(engine, my_rank, rank_count, addresses, options, &latest_comm));
	return latest_comm;
}

struct weft_comm *open_comm(struct weft_engine *engine, const struct weft_comm_options *options)
{
	struct weft_comm *comm = join_comm(engine, options);

	barrier();
	return comm;
}

void describe_job(int rank, int size)
{
	CHECK_OK(setenv("WEFT_RANK", text("%d", rank), true));
	CHECK_OK(setenv("WEFT_SIZE", text("%d", size), true));
	CHECK_OK(setenv("WEFT_ROOT", reserved_address(0), true));
}

struct weft_cq *open_cq(struct weft_engine *engine)
{
	struct weft_cq *cq;

	CHECK_OK(weft_cq_create(engine, &cq));
	return cq;
}

struct weft_event next_event(struct weft_cq *cq)
{
	struct weft_event event;

	CHECK_EQ(weft_cq_read(cq, &event, 1, PATIENCE_MS), 1);
	return event;
}

struct weft_peer_info conn_info(struct weft_conn *conn)
{
	struct weft_peer_info info = WEFT_PEER_INFO_INIT;

	CHECK_OK(weft_conn_info(conn, &info));
	return info;
}

struct weft_peer_info comm_info(struct weft_comm *comm, int rank)
{
	struct weft_peer_info info = WEFT_PEER_INFO_INIT;

	CHECK_OK(weft_comm_info(comm, rank, &info));
	return info;
}

struct weft_lane_info lane_info(struct weft_engine *engine, int lane)
{
	struct weft_lane_info info = WEFT_LANE_INFO_INIT;

	CHECK_OK(weft_engine_lane_info(engine, lane, &info));
	return info;
}

void expect_driver(const char *name)
{
	expected_driver = name;
}

bool uses_expected_driver(struct weft_peer_info info)
{
	const char *expected = expected_driver ? expected_driver : driver_under_test();

	return strcmp(info.driver, expected) == 0 ||
	       complain("the driver is \"%s\", not \"%s\"", info.driver, expected);
}

/* Ranks connect lazily, so only the end of a case shows what carried their data. */
static void check_comm_drivers(struct weft_comm *comm)
{
	for (int rank = 0; rank < weft_comm_size(comm); rank++) {
		struct weft_peer_info info = comm_info(comm, rank);

		if (rank != my_rank && info.messages_received > 0)
			CHECK(uses_expected_driver(info));
	}
}

void finish_rank(void)
{
	if (latest_comm)
		check_comm_drivers(latest_comm);
	barrier();
	for (size_t i = 0; i < COUNT_OF(engines); i++) {
		if (engines[i])
			close_engine(engines[i]);
	}
}

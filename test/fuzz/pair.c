#include "test/fuzz/pair.h"

#include "api/core/transfer.h"
#include "engine/base/config_layers.h"
#include "engine/engine.h"
#include "test/fuzz/target.h"

#include <stdio.h>

struct pair pair;

static const struct settings *common_settings(void)
{
	static const char *const values[][2] = {
		{ "engine.poll", "manual" },	    { "engine.log", "debug" },
		{ "engine.peer_timeout", "10s" },   { "engine.start_timeout", "10s" },
		{ "engine.receive_credit", "64K" }, { "tcp.interfaces", "lo" },
	};
	static struct settings settings;

	if (settings.engine.peer_timeout)
		return &settings;
	REQUIRE(config_apply_defaults(&settings) == 0);
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		REQUIRE(config_set(&settings, values[i][0], values[i][1]) == 0);
	return &settings;
}

void pair_prepare(const char *drivers)
{
	pair = (struct pair){ .dialled_port = LISTENER_PORT };
	pair.sides[0].settings = pair.sides[1].settings = *common_settings();
	pair_set("engine.drivers", drivers);
}

void pair_set(const char *key, const char *value)
{
	for (int side = 0; side < 2; side++)
		REQUIRE(config_set(&pair.sides[side].settings, key, value) == 0);
}

static const char *address_at(char address[32], int port)
{
	snprintf(address, 32, "127.0.0.1:%d", port);
	return address;
}

static void open_rank(int rank)
{
	struct weft_comm_options options = WEFT_COMM_OPTIONS_INIT;
	struct side *side = &pair.sides[rank];
	char texts[2][32];
	const char *addresses[] = { address_at(texts[0], rank ? pair.dialled_port : LISTENER_PORT),
				    address_at(texts[1], LISTENER_PORT + 1) };

	options.token = side->token;
	REQUIRE(weft_comm_open_list(side->engine, rank, 2, addresses, &options, &side->comm) == 0);
}

static void open_raw(void)
{
	struct weft_connect_options calling = WEFT_CONNECT_OPTIONS_INIT;
	struct weft_listen_options listening = WEFT_LISTEN_OPTIONS_INIT;
	char address[32];

	listening.token = pair.sides[0].token;
	listening.flags = pair.is_ordered ? WEFT_CONN_ORDERED : 0;
	calling.token = pair.sides[1].token;
	REQUIRE(weft_listen(pair.sides[0].engine, address_at(address, LISTENER_PORT), &listening,
			    &pair.listener) == 0);
	REQUIRE(weft_connect(pair.sides[1].engine, address_at(address, pair.dialled_port), &calling,
			     &pair.sides[1].conn) == 0);
}

void pair_open(void)
{
	for (int side = 0; side < 2; side++) {
		uint64_t handle;

		REQUIRE(engine_open(caller_self(), &pair.sides[side].settings, &handle) == 0);
		pair.sides[side].engine = to_opaque(handle);
		if (pair.has_ranks)
			open_rank(side);
	}
	if (!pair.has_ranks)
		open_raw();
}

void pair_finish(void)
{
	for (int side = 0; side < 2; side++)
		REQUIRE(weft_engine_close(pair.sides[side].engine) == 0);
}

int side_step(int side)
{
	int work = weft_engine_step(pair.sides[side].engine);

	REQUIRE(work >= 0);
	if (side == 0 && pair.listener && !pair.sides[0].conn && work)
		work += weft_accept(pair.listener, 0, &pair.sides[0].conn) == 0;
	return work;
}

void side_close(int side, enum weft_close_mode mode)
{
	struct side *closing = &pair.sides[side];

	if (side == 0 && pair.listener) {
		REQUIRE(weft_listener_close(pair.listener) == 0);
		pair.listener = NULL;
	}
	if (closing->conn)
		weft_conn_close(closing->conn, mode);
	if (closing->comm)
		weft_comm_close(closing->comm, mode);
	closing->conn = NULL;
	closing->comm = NULL;
}

struct conn *side_conn(int side)
{
	const struct side *own = &pair.sides[side];
	uint64_t handle = own->comm ? to_handle(own->comm) : to_handle(own->conn);
	enum handle_kind kind = own->comm ? HANDLE_COMM : HANDLE_CONN;
	struct endpoint *endpoint = handle_on_lane(handle, kind, handle_lane(handle, kind));
	struct conn *conn = endpoint ? endpoint->peers[own->comm ? !side : 0].conn : NULL;

	return conn && conn->state == CONN_OPEN ? conn : NULL;
}

struct link *side_link(int side, unsigned int index)
{
	struct conn *conn = side_conn(side);
	struct path *path = conn ? &conn->paths[index % conn->terms.links] : NULL;

	return path && path->state == PATH_UP ? path->source.link : NULL;
}

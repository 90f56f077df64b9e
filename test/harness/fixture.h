/*
 * Engines, connections and communicators, set up for the driver and poll mode under test. What a
 * case leaves open is closed once every rank has finished.
 *
 * `settings` is NULL, or overrides such as "engine.threads=2 tcp.links=2".
 */
#ifndef TEST_HARNESS_FIXTURE_H
#define TEST_HARNESS_FIXTURE_H

#include <stdbool.h>
#include <weft/weft.h>

#define TWO_LANES "engine.threads=2"
#define LITTLE_CREDIT "engine.receive_credit=64K"

/* For cases about timeouts. */
#define SHORT_TIMEOUT "engine.peer_timeout=1s"
enum {
	SHORT_TIMEOUT_MS = 1000
};

/* The defaults, then the environment, then `settings`; no file is read. */
struct weft_config *make_config(const char *settings);

/* Opens an engine that the harness neither steps nor closes. */
int try_open_engine(const char *settings, struct weft_engine **engine);

struct weft_engine *open_engine(const char *settings);
void close_engine(struct weft_engine *engine);

/* For a forked child, whose inherited engines are not its own. */
void forget_engines(void);

/* Returns whether there was work to do. */
bool step_manual_engines(void);

/* Listens, and publishes the listener's address under `name`. */
struct weft_listener *listen_as(const char *name, struct weft_engine *engine, const char *address,
				const struct weft_listen_options *options);
struct weft_conn *accept_one(struct weft_listener *listener);

/* Connects and waits for the handshake. */
struct weft_conn *connect_to(struct weft_engine *engine, const char *address,
			     const struct weft_connect_options *options);

/* Tries to connect, closes the connection again, and returns how the handshake ended. */
int connect_result(struct weft_engine *engine, const char *address,
		   const struct weft_connect_options *options);

/* Called by ranks 0 and 1. Rank 1 dials, and both return once all links are up. */
struct weft_conn *connect_pair(struct weft_engine *engine);
struct weft_conn *connect_pair_with(struct weft_engine *engine, const char *ports, uint32_t flags);
struct weft_conn *open_pair(const char *settings);

/* Called by every rank. Uses the reserved ports from 0 up, and returns once all ranks listen. */
struct weft_comm *open_comm(struct weft_engine *engine, const struct weft_comm_options *options);

/* As open_comm(), without waiting for the other ranks. */
struct weft_comm *join_comm(struct weft_engine *engine, const struct weft_comm_options *options);

/* Sets WEFT_RANK, WEFT_SIZE and WEFT_ROOT, the last to reserved port 0. */
void describe_job(int rank, int size);

struct weft_cq *open_cq(struct weft_engine *engine);
struct weft_event next_event(struct weft_cq *cq);

struct weft_peer_info conn_info(struct weft_conn *conn);
struct weft_peer_info comm_info(struct weft_comm *comm, int rank);
struct weft_lane_info lane_info(struct weft_engine *engine, int lane);

/* Names the driver that must carry the data, where that is not the one under test. */
void expect_driver(const char *name);
bool uses_expected_driver(struct weft_peer_info info);

void finish_rank(void);

#endif

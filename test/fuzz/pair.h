/* Two engines without threads, and the connection between them. Side 0 listens, and side 1 calls.
 */
#ifndef TEST_FUZZ_PAIR_H
#define TEST_FUZZ_PAIR_H

#include "engine/base/clock.h"
#include "engine/base/config.h"
#include "engine/protocol/conn.h"

#include <weft/weft.h>

#define PEER_TIMEOUT (10 * SECOND)

enum {
	LISTENER_PORT = 7000,
};

struct side {
	struct settings settings;
	const char *token;
	struct weft_engine *engine;
	/* At most one of these: none before it is accepted, or after it is closed. */
	struct weft_conn *conn;
	struct weft_comm *comm;
};

struct pair {
	struct side sides[2];
	bool has_ranks, is_ordered;
	uint16_t dialled_port;
	struct weft_listener *listener;
	/* Until this is set, each side has had only what the other really said. */
	bool has_heard_lies;
};

/* One at a time. */
extern struct pair pair;

/* Gives both the same settings, which may be changed until pair_open(). */
void pair_prepare(const char *drivers);
void pair_set(const char *key, const char *value);
/* The caller has begun to dial, if the connection is raw. */
void pair_open(void);
/* Both sides are closed. */
void pair_finish(void);

/* Returns the work done. */
int side_step(int side);
void side_close(int side, enum weft_close_mode mode);
/* Returns NULL unless it is open. */
struct conn *side_conn(int side);
/* The link at `index`, modulo their number, or NULL unless that is up. */
struct link *side_link(int side, unsigned int index);

#endif

/*
 * A copy of what lanes know about their connections and pending requests. Each lane makes its part
 * itself, as an item of its inbox, so the reader takes neither a lane nor any lock of one.
 */
#ifndef ENGINE_TELEMETRY_CENSUS_H
#define ENGINE_TELEMETRY_CENSUS_H

#include "engine/engine.h"
#include "engine/protocol/query.h"

enum {
	CENSUS_OLDEST_MAX = 32
};

enum census_kind {
	CENSUS_CONNECTIONS,
	CENSUS_PENDING,
};

/* Which connection a record is about. */
struct census_place {
	uint32_t thread, endpoint;
	int32_t peer; /* a rank; ANY_PEER for a wildcard, and on a raw connection */
};

struct connection_record {
	struct census_place place;
	struct peer_snapshot snapshot;
	uint64_t pending_sends, incoming_transfers, unreceived_bytes, backlog_bytes, silence;
};

struct request_record {
	struct census_place place;
	char address[NET_TEXT_MAX];
	uint64_t started_at, tag, length;
	uint32_t context;
	enum operation operation;
	enum stage stage;
};

struct census {
	struct fifo connections; /* of struct connection_record */
	struct request_record oldest[CENSUS_OLDEST_MAX];
	unsigned int oldest_count;
	uint64_t pending;
	uint64_t silent_lanes; /* a bit, by number, for each that did not answer in time */
	bool lacks_memory;
};

/* Adds an engine's part to `census`, which starts as all zeroes. The engine's lanes stay open. */
void census_take(struct census *census, struct engine *engine, enum census_kind kind,
		 uint64_t deadline);
void census_free(struct census *census);

#endif

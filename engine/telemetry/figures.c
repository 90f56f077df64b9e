#include "engine/telemetry/figures.h"

#include "engine/base/clock.h"
#include "engine/setup/fabrics.h"
#include "engine/telemetry/census.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define PATIENCE SECOND

struct figure {
	const char *name;
	uint64_t value;
};

/* A list in the making. Jansson's calls take NULL and fail, so one check at the end serves. */
struct sheet {
	json_t *items;
	bool has_failed;
};

static struct engine *engine_at(struct list *node)
{
	return container_of(node, struct engine, telemetry.node);
}

static void set(struct sheet *sheet, json_t *object, const char *name, json_t *value)
{
	sheet->has_failed |= json_object_set_new(object, name, value) < 0;
}

static json_t *count(uint64_t value)
{
	return json_integer((json_int_t)(value & INT64_MAX));
}

static json_t *number_or_null(int number)
{
	return number < 0 ? json_null() : json_integer(number);
}

/* A device's name need not be UTF-8. */
static json_t *text(const char *bytes)
{
	json_t *string = json_string(bytes);

	return string ? string : json_string("?");
}

static void add_item(struct sheet *sheet, json_t *item, const struct figure *figures, size_t length)
{
	for (size_t i = 0; i < length; i++)
		set(sheet, item, figures[i].name, count(figures[i].value));
	sheet->has_failed |= json_array_append_new(sheet->items, item) < 0;
}

static json_t *finish(struct sheet *sheet, json_t *object)
{
	set(sheet, object, "items", sheet->items);
	if (!sheet->has_failed)
		return object;
	json_decref(object);
	return NULL;
}

static const char *state_of(struct lane *lane)
{
	enum thread_state state = atomic_load(&lane->thread_state);

	return state == THREAD_RUNNING ? "polling" : state == THREAD_ASLEEP ? "asleep" : "lent";
}

static void add_thread(struct sheet *sheet, struct lane *lane)
{
	uint64_t busy = atomic_load(&lane->busy_time), spin = atomic_load(&lane->spin_time);
	uint64_t age = clock_now() - lane->opened_at;
	const struct figure figures[] = {
		{ "busy_ns", busy },
		{ "idle_ns", age - min_u64(age, busy) },
		{ "spin_ns", spin },
		{ "polls", atomic_load(&lane->polls) },
		{ "sleeps", atomic_load(&lane->sleeps) },
		{ "leases", atomic_load(&lane->leases) },
		{ "inbox_items", atomic_load(&lane->inbox_items) },
	};

	add_item(sheet,
		 json_pack("{si so so ss}", "thread", (int)lane->number, "cpu",
			   number_or_null(lane->placement.cpu), "numa_node",
			   number_or_null(lane->placement.numa_node), "state", state_of(lane)),
		 figures, ARRAY_SIZE(figures));
}

json_t *figures_of_threads(struct list *engines)
{
	struct sheet sheet = { .items = json_array() };

	list_for_each(node, engines) {
		for (unsigned int i = 0; i < engine_at(node)->lane_count; i++)
			add_thread(&sheet, engine_at(node)->lanes[i]);
	}
	return finish(&sheet, json_object());
}

/* As in weft_port_info. */
static const char *const port_counter_names[] = {
	[COUNT_FRAMES_SENT] = "frames_sent",
	[COUNT_PACKETS_SENT] = "packets_sent",
	[COUNT_PACKETS_RECEIVED] = "packets_received",
	[COUNT_WORK_REQUESTS] = "work_requests",
	[COUNT_DOORBELLS] = "doorbells",
	[COUNT_SEND_COMPLETIONS] = "send_completions",
	[COUNT_CREDIT_STALLS] = "credit_stalls",
	[COUNT_READ_BYTES] = "rdma_read_bytes",
	[COUNT_WRITTEN_BYTES] = "rdma_written_bytes",
	[COUNT_ATOMICS] = "rdma_atomics",
	[COUNT_COPIED_BYTES] = "copied_bytes",
	[COUNT_REGISTRATIONS] = "transfer_registrations",
	[COUNT_RENEWALS] = "queue_pair_renewals",
	[COUNT_FAILED_LINKS] = "failed_links",
	[COUNT_RETRANSMISSIONS] = "retransmissions",
	[COUNT_TAIL_PROBES] = "tail_probes",
	[COUNT_DUPLICATES] = "duplicates",
	[COUNT_HANDOFFS] = "handoffs",
	[COUNT_MISDIRECTED] = "misdirected",
	[COUNT_BUFFER_SHORTAGES] = "buffer_shortages",
	[COUNT_DROPS_MALFORMED] = "dropped_malformed",
	[COUNT_DROPS_FOREIGN] = "dropped_foreign",
	[COUNT_DROPS_NO_ROOM] = "dropped_no_room",
	[COUNT_DROPS_IN_DEVICE] = "dropped_in_device",
	[COUNT_DROPS_INJECTED] = "dropped_injected",
	[COUNT_GPU_COPIED_BYTES] = "gpu_copied_bytes",
	[COUNT_GPU_FLUSHES] = "gpu_flushes",
};
_Static_assert(ARRAY_SIZE(port_counter_names) == PORT_COUNTERS, "a name for each counter");

static void add_ports(struct sheet *sheet, const struct engine *engine)
{
	const struct driver *driver;
	struct port_facts facts;

	for (unsigned int port = 0; (driver = fabrics_describe(&engine->setup, port, &facts));
	     port++) {
		struct figure figures[PORT_COUNTERS];

		for (size_t i = 0; i < PORT_COUNTERS; i++)
			figures[i] = (struct figure){ port_counter_names[i], facts.counters[i] };
		add_item(sheet,
			 json_pack("{so so ss sb}", "engine", count(handle_index(engine->handle)),
				   "port", text(facts.name), "driver", driver->name, "active",
				   facts.active),
			 figures, PORT_COUNTERS);
	}
}

json_t *figures_of_ports(struct list *engines)
{
	struct sheet sheet = { .items = json_array() };

	list_for_each(node, engines)
		add_ports(&sheet, engine_at(node));
	return finish(&sheet, json_object());
}

static json_t *item_at(const struct census_place *place, const char *address)
{
	return json_pack("{so so so so}", "thread", count(place->thread), "endpoint",
			 count(place->endpoint), "rank", number_or_null(place->peer), "address",
			 text(address));
}

static void add_connection(struct sheet *sheet, const struct connection_record *record)
{
	const struct peer_snapshot *peer = &record->snapshot;
	const struct figure figures[] = {
		{ "links", peer->links },
		{ "standby_links", peer->standby_links },
		{ "messages_sent", peer->counters.messages_sent },
		{ "bytes_sent", peer->counters.bytes_sent },
		{ "messages_received", peer->counters.messages_received },
		{ "bytes_received", peer->counters.bytes_received },
		{ "one_sided_started", peer->counters.one_sided_started },
		{ "one_sided_served", peer->counters.one_sided_served },
		{ "one_sided_refused", peer->counters.one_sided_refused },
		{ "pending_sends", record->pending_sends },
		{ "incoming_transfers", record->incoming_transfers },
		{ "unreceived_bytes", record->unreceived_bytes },
		{ "backlog_bytes", record->backlog_bytes },
		{ "silent_ns", record->silence },
		{ "round_trip_ns", peer->gauges.round_trip },
		{ "retransmissions", peer->gauges.retransmissions },
		{ "replayed_frames", peer->counters.replayed_frames },
		{ "failovers", peer->counters.failovers },
		{ "recoveries", peer->counters.recoveries },
	};
	json_t *item = item_at(&record->place, peer->address);

	set(sheet, item, "state",
	    text(!peer->error		       ? "open"
		 : peer->error == -EINPROGRESS ? "connecting"
					       : "ended"));
	set(sheet, item, "driver", text(peer->driver));
	set(sheet, item, "port", text(peer->port));
	add_item(sheet, item, figures, ARRAY_SIZE(figures));
}

static const char *name_operation(enum operation operation)
{
	static const char *const names[] = {
		[OP_SEND] = "send",
		[OP_SEND_SYNC] = "send_sync",
		[OP_PUT] = "put",
		[OP_GET] = "get",
		[OP_FETCH_ADD] = "fetch_add",
		[OP_COMPARE_SWAP] = "compare_swap",
		[OP_FLUSH] = "flush",
		[OP_RECEIVE] = "receive",
		[OP_CLAIM] = "probe",
		[OP_RECEIVE_CLAIMED] = "receive",
	};

	return operation < ARRAY_SIZE(names) ? names[operation] : "other";
}

static const char *name_stage(enum stage stage)
{
	static const char *const names[] = {
		[STAGE_NEW] = "queued",	       [STAGE_QUEUED] = "queued",
		[STAGE_ANNOUNCED] = "at_peer", [STAGE_IN_TURN] = "behind_others",
		[STAGE_POSTED] = "unmatched",  [STAGE_FILLING] = "arriving",
		[STAGE_DRAINING] = "on_gpu",
	};

	return names[stage];
}

/* A tag is text, since many readers of JSON would round one of 64 bits. */
static json_t *tag_of(const struct request_record *record)
{
	if (operation_is_one_sided(record->operation) || record->context == CONTEXT_COLLECTIVES)
		return json_null();
	return record->tag == ANY_TAG ? json_string("any") : json_sprintf("%" PRIu64, record->tag);
}

static void add_request(struct sheet *sheet, const struct request_record *record, uint64_t now)
{
	const struct figure figures[] = { { "bytes", record->length },
					  { "age_ns", now - min_u64(now, record->started_at) } };
	json_t *item = item_at(&record->place, record->address);

	set(sheet, item, "operation", text(name_operation(record->operation)));
	set(sheet, item, "in_collective", json_boolean(record->context == CONTEXT_COLLECTIVES));
	set(sheet, item, "stage", text(name_stage(record->stage)));
	set(sheet, item, "tag", tag_of(record));
	add_item(sheet, item, figures, ARRAY_SIZE(figures));
}

static json_t *list_silent_lanes(struct sheet *sheet, uint64_t lanes)
{
	json_t *numbers = json_array();

	for (; lanes; lanes &= lanes - 1)
		sheet->has_failed |=
			json_array_append_new(numbers, json_integer(__builtin_ctzll(lanes))) < 0;
	return numbers;
}

static json_t *figures_of_census(struct list *engines, enum census_kind kind)
{
	struct sheet sheet = { .items = json_array() };
	json_t *object = json_object();
	struct census census = { 0 };
	uint64_t now;

	list_for_each(node, engines)
		census_take(&census, engine_at(node), kind, clock_now() + PATIENCE);
	now = clock_now();
	for (size_t at = 0; at < fifo_length(&census.connections);
	     at += sizeof(struct connection_record))
		add_connection(&sheet, fifo_at(&census.connections, at));
	for (unsigned int i = 0; i < census.oldest_count; i++)
		add_request(&sheet, &census.oldest[i], now);
	if (kind == CENSUS_PENDING)
		set(&sheet, object, "pending", count(census.pending));
	set(&sheet, object, "stuck_threads", list_silent_lanes(&sheet, census.silent_lanes));
	sheet.has_failed |= census.lacks_memory;
	census_free(&census);
	return finish(&sheet, object);
}

json_t *figures_of_connections(struct list *engines)
{
	return figures_of_census(engines, CENSUS_CONNECTIONS);
}

json_t *figures_of_pending(struct list *engines)
{
	return figures_of_census(engines, CENSUS_PENDING);
}

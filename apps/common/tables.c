#include "tables.h"

#include "members.h"
#include "text.h"

#include <stdio.h>
#include <string.h>

enum {
	CELL_MAX = 160
};

static double rise(const json_t *now, const json_t *before, const char *name)
{
	return (double)(number_of(now, name) - (before ? number_of(before, name) : 0));
}

static const char *name_item(const json_t *item, char key[CELL_MAX])
{
	snprintf(key, CELL_MAX, "%lld %lld %lld %s", number_of(item, "thread"),
		 number_of(item, "endpoint"), number_of(item, "rank"), text_of(item, "address"));
	return key;
}

/* An object in which name_item() finds each item of a list. */
static json_t *index_items(const json_t *figures, const char *list)
{
	json_t *index = json_object(), *item;
	char key[CELL_MAX];
	size_t i;

	json_array_foreach(json_object_get(figures, list), i, item)
		json_object_set(index, name_item(item, key), item);
	return index;
}

static const char *name_peer(const json_t *item, char name[CELL_MAX])
{
	const char *address = text_of(item, "address");

	if (number_of(item, "rank") >= 0)
		snprintf(name, CELL_MAX, "rank %lld %s", number_of(item, "rank"), address);
	else
		snprintf(name, CELL_MAX, "%s", *address ? address : "-");
	return name;
}

/* As in "12.3M", by powers of 1000. */
static const char *abbreviate(double value, char text[CELL_MAX])
{
	const char *prefix = " kMGTP";

	for (; value >= 999.5 && prefix[1]; prefix++)
		value /= 1000;
	snprintf(text, CELL_MAX, "%.3g%.*s", value, *prefix != ' ', prefix);
	return text;
}

void print_thread_table(const json_t *now, const json_t *before)
{
	json_t *earlier = index_items(before, "threads");
	const json_t *thread;
	char cell[CELL_MAX];
	size_t i;

	print_line("%6s %4s %-8s %6s %6s %10s %10s %12s", "thread", "cpu", "state", "busy", "spin",
		   "sleeps", "leases", "inbox");
	json_array_foreach(json_object_get(now, "threads"), i, thread) {
		const json_t *old = json_object_get(earlier, name_item(thread, cell));
		double time = rise(thread, old, "busy_ns") + rise(thread, old, "idle_ns");
		double percent = time > 0 ? 100 / time : 0;

		snprintf(cell, sizeof(cell), number_of(thread, "cpu") < 0 ? "-" : "%lld",
			 number_of(thread, "cpu"));
		print_line("%6lld %4s %-8s %5.1f%% %5.1f%% %10.0f %10.0f %12.0f",
			   number_of(thread, "thread"), cell, text_of(thread, "state"),
			   percent * rise(thread, old, "busy_ns"),
			   percent * rise(thread, old, "spin_ns"), rise(thread, old, "sleeps"),
			   rise(thread, old, "leases"), rise(thread, old, "inbox_items"));
	}
	json_array_foreach(json_object_get(now, "stuck_threads"), i, thread)
		print_line(
			"Thread %lld does not answer, so its connections are missing. Look for a "
			"callback that has not returned.",
			json_integer_value(thread));
	json_decref(earlier);
}

void print_port_counters(const json_t *now)
{
	json_t *port, *value;
	const char *name;
	size_t i;

	json_array_foreach(json_object_get(now, "ports"), i, port) {
		putchar('\n');
		print_line("%s port %s, %s", text_of(port, "driver"), text_of(port, "port"),
			   flag_of(port, "active") ? "active" : "down");
		json_object_foreach(port, name, value) {
			if (json_integer_value(value) && strcmp(name, "engine") != 0)
				print_line("  %s: %lld", name, json_integer_value(value));
		}
	}
}

#define CONNECTION_ROW(number) "%-28s %-10s %5s %9s %9s %9s %9s %7" number " %7" number " %9" number

void print_connection_table(const json_t *now, const json_t *before, double seconds)
{
	static const char *const traffic[] = { "messages_sent", "bytes_sent", "messages_received",
					       "bytes_received" };
	json_t *earlier = index_items(before, "connections");
	const json_t *conn;
	size_t i;

	print_line(CONNECTION_ROW("s"), "peer", "driver", "links", before ? "TX-msg/s" : "TX-msgs",
		   before ? "TX-B/s" : "TX-bytes", before ? "RX-msg/s" : "RX-msgs",
		   before ? "RX-B/s" : "RX-bytes", "pending", "resent", "failovers");
	json_array_foreach(json_object_get(now, "connections"), i, conn) {
		char peer[CELL_MAX], links[CELL_MAX], cells[4][CELL_MAX];
		const json_t *old = json_object_get(earlier, name_item(conn, peer));
		bool is_open = strcmp(text_of(conn, "state"), "open") == 0;

		for (int column = 0; column < 4; column++)
			abbreviate(rise(conn, old, traffic[column]) / (before ? seconds : 1),
				   cells[column]);
		snprintf(links, sizeof(links), "%lld+%lld", number_of(conn, "links"),
			 number_of(conn, "standby_links"));
		print_line(CONNECTION_ROW("lld"), name_peer(conn, peer),
			   text_of(conn, is_open ? "driver" : "state"), links, cells[0], cells[1],
			   cells[2], cells[3], number_of(conn, "pending_sends"),
			   number_of(conn, "retransmissions") + number_of(conn, "replayed_frames"),
			   number_of(conn, "failovers"));
	}
	json_decref(earlier);
}

void print_pending_table(const json_t *now)
{
	const json_t *request, *oldest = json_object_get(now, "oldest");
	char peer[CELL_MAX];
	size_t i;

	print_line("%lld pending requests%s", number_of(now, "pending"),
		   json_array_size(oldest) ? "; the oldest:" : "");
	if (json_array_size(oldest))
		print_line("%10s %-12s %-13s %-28s %12s %s", "age", "operation", "stage", "peer",
			   "bytes", "tag");
	json_array_foreach(oldest, i, request)
		print_line("%9.3fs %-12s %-13s %-28s %12lld %s",
			   (double)number_of(request, "age_ns") / 1e9,
			   text_of(request, "operation"), text_of(request, "stage"),
			   name_peer(request, peer), number_of(request, "bytes"),
			   flag_of(request, "in_collective") ? "(collective)"
							     : text_of(request, "tag"));
}

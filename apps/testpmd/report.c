#include "report.h"

#include "forward.h"

#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
	COUNTERS_PER_LINE = 3
};

static const struct {
	const char *name;
	unsigned int per_mille;
} percentiles[] = { { "p50", 500 }, { "p90", 900 }, { "p99", 990 }, { "p99.9", 999 } };

int report_open_host(struct report *report, struct host *host, struct weft_config *config,
		     bool takes_signals)
{
	char error[ERROR_TEXT_MAX];
	int status = host_open(host, config, takes_signals, error);

	if (status != STATUS_OK) {
		report_failure(report, "%s", error);
		return status;
	}
	report->cpus.count = host->lanes;
	memcpy(report->cpus.cpus, host->cpus, sizeof(host->cpus));
	return STATUS_OK;
}

static void note_errors(struct report *report, uint64_t count, const char *text)
{
	complain("%s", text);
	/* JSON takes only valid UTF-8, which a typed address or a cut line may not be. */
	for (size_t i = 0; report->errors == 0 && text[i]; i++)
		report->first_error[i] = (char)(isprint((unsigned char)text[i]) ? text[i] : '?');
	report->errors += count;
}

void report_failure(struct report *report, const char *format, ...)
{
	char text[ERROR_TEXT_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	note_errors(report, 1, text);
}

static void note_bad_messages(struct report *report, const struct flow *flow)
{
	char text[ERROR_TEXT_MAX];

	snprintf(text, sizeof(text), "%" PRIu64 " of the messages exchanged with %s arrived wrong",
		 flow->bad_messages, flow->peer.address);
	note_errors(report, flow->bad_messages, text);
}

static void note_name(char names[NAMES_MAX], const char *name)
{
	size_t used = strlen(names);

	if (!strstr(names, name))
		snprintf(names + used, NAMES_MAX - used, "%s%s", used ? "+" : "", name);
}

void report_add_flow(struct report *report, const struct flow *flow)
{
	if (flow->failure[0])
		report_failure(report, "%s", flow->failure);
	if (flow->bad_messages)
		note_bad_messages(report, flow);
	note_name(report->drivers, flow->peer.driver);
	if (!flow->started_at)
		return;
	if (report->connections++ == 0 || flow->started_at < report->started_at)
		report->started_at = flow->started_at;
	report->ended_at = larger(report->ended_at, flow->ended_at);
	report->messages += flow->messages;
	report->bytes += flow->bytes;
	/* The peer's figure is only its claim. */
	report->direct_bytes += flow->direct_bytes + smaller(flow->peer_direct_bytes, flow->bytes);
	if (flow->path.round_trip_ns > report->slowest_path.round_trip_ns)
		report->slowest_path = flow->path;
	note_name(report->memories, memory_names[flow->workload.memory]);
	histogram_merge(&report->round_trips, &flow->round_trips);
	ports_merge(&report->ports, &flow->ports);
	ports_merge(&report->peer_ports, &flow->peer_ports);
}

static const char *or_none(const char *names)
{
	return names[0] ? names : "none";
}

static double seconds_of(const struct report *report)
{
	return (double)(report->ended_at - report->started_at) / (double)SECOND;
}

static double per_second(const struct report *report, uint64_t amount)
{
	return seconds_of(report) > 0 ? (double)amount / seconds_of(report) : 0;
}

/* A put or get is finished only when its answer is back, so its latency is a whole round trip. */
static bool halves_round_trips(const struct workload *workload)
{
	return workload->mode == MODE_PINGPONG;
}

static double latency(const struct workload *workload, uint64_t round_trip)
{
	return (double)round_trip / (halves_round_trips(workload) ? 2 : 1);
}

static double mean_latency(const struct workload *workload, const struct histogram *round_trips)
{
	return latency(workload, round_trips->sum) / (double)round_trips->count;
}

static uint64_t burst_in_effect(const struct workload *workload)
{
	return workload->mode == MODE_PINGPONG ? 1 : workload->burst;
}

static void print_cpus(const char *label, const struct cpu_list *list)
{
	if (list->count == 0)
		return;
	printf("%-11s", label);
	for (int i = 0; i < list->count; i++) {
		if (list->cpus[i] < 0)
			printf(" unpinned");
		else
			printf(" %d", list->cpus[i]);
	}
	putchar('\n');
}

static void print_latency(const struct workload *workload, const struct histogram *round_trips)
{
	printf("latency, ns mean %.0f", mean_latency(workload, round_trips));
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
		printf("  %s %.0f", percentiles[i].name,
		       latency(workload,
			       histogram_quantile(round_trips, percentiles[i].per_mille)));
	printf("  max %.0f  (%s round trip)\n", latency(workload, round_trips->max),
	       halves_round_trips(workload) ? "half" : "whole");
}

static void print_port(const char *owner, const struct port *port)
{
	printf("\n  ---------------------- Statistics for %s %s ----------------------\n", owner,
	       port->name);
	for (size_t i = 0; i < PORT_COUNTERS; i++) {
		bool ends_line = (i + 1) % COUNTERS_PER_LINE == 0 || i + 1 == PORT_COUNTERS;

		printf("  %-14s %-*" PRIu64 "%s", port_counters[i].label, ends_line ? 0 : 12,
		       port_difference(port, i), ends_line ? "\n" : "");
	}
}

static void print_ports(const char *owner, const struct ports *ports)
{
	for (size_t i = 0; i < ports->count; i++) {
		if (port_was_used(&ports->ports[i]))
			print_port(owner, &ports->ports[i]);
	}
}

static void print_text(const struct report *report, const struct workload *workload)
{
	if (workload)
		printf("workload    %s, %" PRIu64 " B, burst %" PRIu64 "%s\n",
		       forward_modes[workload->mode]->name, workload->size,
		       burst_in_effect(workload), workload->verify ? ", verified" : "");
	printf("driver      %s\n", or_none(report->drivers));
	printf("memory      %s\n", or_none(report->memories));
	printf("connections %" PRIu64 "\n", report->connections);
	print_cpus("CPUs", &report->cpus);
	print_cpus("peer CPUs", &report->peer_cpus);
	printf("messages    %" PRIu64 "\n", report->messages);
	printf("bytes       %" PRIu64 "\n", report->bytes);
	printf("direct copy %" PRIu64 " bytes\n", report->direct_bytes);
	printf("errors      %" PRIu64 "\n", report->errors);
	printf("seconds     %.6f%s\n", seconds_of(report),
	       report->interrupted ? " (interrupted)" : "");
	printf("rate        %.3f Mmsg/s\n", per_second(report, report->messages) / 1e6);
	printf("bandwidth   %.3f GB/s\n", per_second(report, report->bytes) / 1e9);
	if (workload && report->round_trips.count)
		print_latency(workload, &report->round_trips);
	if (report->slowest_path.window_bytes)
		printf("path        window %" PRIu64 " bytes, round trip %" PRIu64 " ns\n",
		       report->slowest_path.window_bytes, report->slowest_path.round_trip_ns);
	print_ports("port", &report->ports);
	print_ports("peer port", &report->peer_ports);
}

static json_t *json_of_count(uint64_t count)
{
	return json_integer((json_int_t)count);
}

static json_t *json_of_cpus(const struct cpu_list *list)
{
	json_t *array = json_array();

	for (int i = 0; i < list->count; i++)
		json_array_append_new(array, list->cpus[i] < 0 ? json_null()
							       : json_integer(list->cpus[i]));
	return array;
}

static json_t *json_of_ports(const struct ports *ports)
{
	json_t *array = json_array();

	for (const struct port *port = ports->ports; port < ports->ports + ports->count; port++) {
		json_t *object = json_object();

		json_object_set_new(object, "name", json_string(port->name));
		for (size_t i = 0; i < PORT_COUNTERS; i++)
			json_object_set_new(object, port_counters[i].name,
					    json_of_count(port_difference(port, i)));
		json_array_append_new(array, object);
	}
	return array;
}

static json_t *json_of_latency(const struct workload *workload, const struct histogram *round_trips)
{
	json_t *object = json_object();

	json_object_set_new(object, "mean", json_real(mean_latency(workload, round_trips)));
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++) {
		uint64_t round_trip = histogram_quantile(round_trips, percentiles[i].per_mille);

		json_object_set_new(object, percentiles[i].name,
				    json_real(latency(workload, round_trip)));
	}
	json_object_set_new(object, "max", json_real(latency(workload, round_trips->max)));
	return object;
}

static void add_workload(json_t *object, const struct workload *workload)
{
	json_object_set_new(object, "mode", json_string(forward_modes[workload->mode]->name));
	json_object_set_new(object, "txpkts", json_of_count(workload->size));
	json_object_set_new(object, "burst", json_of_count(burst_in_effect(workload)));
	json_object_set_new(object, "verify", json_boolean(workload->verify));
}

static bool print_json(const struct report *report, const struct workload *workload)
{
	json_t *object = json_object();
	int rc;

	json_object_set_new(object, "driver", json_string(or_none(report->drivers)));
	json_object_set_new(object, "memory", json_string(or_none(report->memories)));
	json_object_set_new(object, "messages", json_of_count(report->messages));
	json_object_set_new(object, "bytes", json_of_count(report->bytes));
	json_object_set_new(object, "direct_copy_bytes", json_of_count(report->direct_bytes));
	json_object_set_new(object, "errors", json_of_count(report->errors));
	json_object_set_new(object, "seconds", json_real(seconds_of(report)));
	json_object_set_new(object, "messages_per_second",
			    json_real(per_second(report, report->messages)));
	json_object_set_new(object, "bytes_per_second",
			    json_real(per_second(report, report->bytes)));
	json_object_set_new(object, "connections", json_of_count(report->connections));
	json_object_set_new(object, "interrupted", json_boolean(report->interrupted));
	json_object_set_new(object, "cpus", json_of_cpus(&report->cpus));
	if (report->slowest_path.window_bytes) {
		json_object_set_new(object, "window_bytes",
				    json_of_count(report->slowest_path.window_bytes));
		json_object_set_new(object, "round_trip_ns",
				    json_of_count(report->slowest_path.round_trip_ns));
	}
	json_object_set_new(object, "ports", json_of_ports(&report->ports));
	if (workload) {
		json_object_set_new(object, "peer_cpus", json_of_cpus(&report->peer_cpus));
		json_object_set_new(object, "peer_ports", json_of_ports(&report->peer_ports));
		add_workload(object, workload);
	}
	if (workload && report->round_trips.count)
		json_object_set_new(object, "latency_ns",
				    json_of_latency(workload, &report->round_trips));
	if (report->errors)
		json_object_set_new(object, "error", json_string(report->first_error));
	rc = json_dumpf(object, stdout, JSON_REAL_PRECISION(12));
	putchar('\n');
	json_decref(object);
	return rc == 0;
}

bool report_print(const struct report *report, const struct options *options)
{
	/* A listener's peers may each have run a different one. */
	const struct workload *workload =
		options->action == ACTION_LISTEN ? NULL : &options->workload;

	if (!options->json)
		print_text(report, workload);
	else if (!print_json(report, workload))
		return false;
	return fflush(stdout) == 0 && !ferror(stdout);
}

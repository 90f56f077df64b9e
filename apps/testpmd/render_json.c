#include "forward.h"
#include "render.h"

#include <stdio.h>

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

static json_t *json_of_latency(const struct report *report)
{
	json_t *object = json_object();

	json_object_set_new(object, "mean", json_real(report_mean_latency(report)));
	for (size_t i = 0; i < PERCENTILES; i++)
		json_object_set_new(object, percentiles[i].name,
				    json_real(report_percentile(report, &percentiles[i])));
	json_object_set_new(object, "max",
			    json_real(report_latency(report, report->round_trips.max)));
	return object;
}

static json_t *json_of_histogram(const struct report *report)
{
	json_t *array = json_array();

	for (struct bin bin = { 0 }; histogram_next_bin(&report->round_trips, &bin);)
		json_array_append_new(array, json_pack("{sf sf sI}", "from_ns",
						       report_latency(report, bin.from), "to_ns",
						       report_latency(report, bin.to), "count",
						       (json_int_t)bin.count));
	return array;
}

static void add_workload(json_t *object, const struct workload *workload)
{
	json_object_set_new(object, "mode", json_string(forward_modes[workload->mode]->name));
	json_object_set_new(object, "txpkts", json_of_count(workload->size));
	json_object_set_new(object, "burst", json_of_count(workload_burst_in_effect(workload)));
	json_object_set_new(object, "verify", json_boolean(workload->verify));
}

json_t *render_json(const struct report *report, const struct options *options)
{
	json_t *object = json_object();

	json_object_set_new(object, "driver", json_string(names_or_none(report->drivers)));
	json_object_set_new(object, "memory", json_string(names_or_none(report->memories)));
	json_object_set_new(object, "messages", json_of_count(report->messages));
	json_object_set_new(object, "bytes", json_of_count(report->bytes));
	json_object_set_new(object, "direct_copy_bytes", json_of_count(report->direct_bytes));
	json_object_set_new(object, "errors", json_of_count(report->errors));
	json_object_set_new(object, "seconds", json_real(report_seconds(report)));
	json_object_set_new(object, "messages_per_second",
			    json_real(report_rate(report, report->messages)));
	json_object_set_new(object, "bytes_per_second",
			    json_real(report_rate(report, report->bytes)));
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
	if (report->has_workload) {
		json_object_set_new(object, "peer_cpus", json_of_cpus(&report->peer_cpus));
		json_object_set_new(object, "peer_ports", json_of_ports(&report->peer_ports));
		add_workload(object, &report->workload);
	}
	if (report_has_latency(report))
		json_object_set_new(object, "latency_ns", json_of_latency(report));
	if (report_has_latency(report) && options->histogram)
		json_object_set_new(object, "histogram", json_of_histogram(report));
	if (report->runs)
		json_object_set(object, "runs", report->runs);
	if (report->errors)
		json_object_set_new(object, "error", json_string(report->first_error));
	return object;
}

void print_json(json_t *object)
{
	json_dumpf(object, stdout, JSON_REAL_PRECISION(12));
	putchar('\n');
	json_decref(object);
}

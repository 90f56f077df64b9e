#include "forward.h"
#include "render.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	COUNTERS_PER_LINE = 3
};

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

static void print_latency(const struct report *report)
{
	printf("latency, ns mean %.0f", report_mean_latency(report));
	for (size_t i = 0; i < PERCENTILES; i++)
		printf("  %s %.0f", percentiles[i].name,
		       report_percentile(report, &percentiles[i]));
	printf("  max %.0f  (%s round trip)\n", report_latency(report, report->round_trips.max),
	       report_halves_round_trips(report) ? "half" : "whole");
}

/* A bar shows for any count, so that a rare stall is not rounded away. */
static void print_histogram(const struct report *report)
{
	static const char bar[] = "########################################";
	const struct histogram *samples = &report->round_trips;

	for (struct bin bin = { 0 }; histogram_next_bin(samples, &bin);) {
		double share = (double)bin.count / (double)samples->count;
		int length = bin.count ? 1 + (int)(share * (sizeof(bar) - 2)) : 0;

		printf("%14.0f - %-10.0f ns %12" PRIu64 " %8.4f%% %.*s\n",
		       report_latency(report, bin.from), report_latency(report, bin.to), bin.count,
		       100 * share, length, bar);
	}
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

void render_text(const struct report *report, const struct options *options)
{
	const struct workload *workload = &report->workload;

	if (report->has_workload)
		printf("workload    %s, %" PRIu64 " B, burst %" PRIu64 "%s\n",
		       forward_modes[workload->mode]->name, workload->size,
		       workload_burst_in_effect(workload), workload->verify ? ", verified" : "");
	printf("driver      %s\n", names_or_none(report->drivers));
	printf("memory      %s\n", names_or_none(report->memories));
	printf("connections %" PRIu64 "\n", report->connections);
	print_cpus("CPUs", &report->cpus);
	print_cpus("peer CPUs", &report->peer_cpus);
	printf("messages    %" PRIu64 "\n", report->messages);
	printf("bytes       %" PRIu64 "\n", report->bytes);
	printf("direct copy %" PRIu64 " bytes\n", report->direct_bytes);
	printf("errors      %" PRIu64 "\n", report->errors);
	printf("seconds     %.6f%s\n", report_seconds(report),
	       report->interrupted ? " (interrupted)" : "");
	printf("rate        %.3f Mmsg/s\n", report_rate(report, report->messages) / 1e6);
	printf("bandwidth   %.3f GB/s\n", report_rate(report, report->bytes) / 1e9);
	if (report_has_latency(report))
		print_latency(report);
	if (report_has_latency(report) && options->histogram)
		print_histogram(report);
	if (report->slowest_path.window_bytes)
		printf("path        window %" PRIu64 " bytes, round trip %" PRIu64 " ns\n",
		       report->slowest_path.window_bytes, report->slowest_path.round_trip_ns);
	print_ports("port", &report->ports);
	print_ports("peer port", &report->peer_ports);
}

static void print_sweep_heading(const struct report *report)
{
	printf("%s over %s%s\n", forward_modes[report->workload.mode]->name,
	       names_or_none(report->drivers), report->workload.verify ? ", verified" : "");
	printf("%10s %11s %9s %8s %6s", "bytes", "messages", "Mmsg/s", "GB/s", "errors");
	if (report_has_latency(report)) {
		printf(" %9s", "mean, ns");
		for (size_t i = 0; i < PERCENTILES; i++)
			printf(" %9s", percentiles[i].name);
		printf(" %9s", "max");
	}
	putchar('\n');
}

void render_sweep_row(const struct report *report, const struct options *options, bool is_first)
{
	if (is_first)
		print_sweep_heading(report);
	printf("%10" PRIu64 " %11" PRIu64 " %9.3f %8.3f %6" PRIu64, report->workload.size,
	       report->messages, report_rate(report, report->messages) / 1e6,
	       report_rate(report, report->bytes) / 1e9, report->errors);
	if (report_has_latency(report)) {
		printf(" %9.0f", report_mean_latency(report));
		for (size_t i = 0; i < PERCENTILES; i++)
			printf(" %9.0f", report_percentile(report, &percentiles[i]));
		printf(" %9.0f", report_latency(report, report->round_trips.max));
	}
	puts(report->interrupted ? " (interrupted)" : "");
	if (report_has_latency(report) && options->histogram)
		print_histogram(report);
	fflush(stdout);
}

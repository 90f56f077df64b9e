#include "render.h"

#include "csv.h"

#include <stdio.h>

static const char *const run_columns[] = { "driver",
					   "mode",
					   "txpkts",
					   "burst",
					   "memory",
					   "messages",
					   "bytes",
					   "errors",
					   "seconds",
					   "messages_per_second",
					   "bytes_per_second",
					   "latency_ns.mean",
					   "latency_ns.p50",
					   "latency_ns.p90",
					   "latency_ns.p99",
					   "latency_ns.p99.9",
					   "latency_ns.max",
					   "error",
					   NULL };
static const char *const bin_columns[] = { "driver",	"mode",	     "txpkts", "bin.from_ns",
					   "bin.to_ns", "bin.count", NULL };

void render_keep_run(struct report *totals, const struct report *run, const struct options *options)
{
	report_add_run(totals, run);
	json_array_append_new(totals->runs, render_json(run, options));
}

/* A series that failed before its first run has only its totals to show. */
static bool stands_alone(const struct report *report)
{
	return !report->runs || (report->errors && !json_array_size(report->runs));
}

static void print_csv_of_run(json_t *run, const struct options *options)
{
	json_t *bin;
	size_t i;

	if (!options->histogram)
		csv_print_row(run_columns, run);
	json_array_foreach(json_object_get(run, "histogram"), i, bin) {
		json_object_set(run, "bin", bin);
		csv_print_row(bin_columns, run);
	}
}

static void print_csv(const struct report *report, const struct options *options)
{
	json_t *totals = render_json(report, options), *run;
	size_t i;

	csv_print_header(options->histogram ? bin_columns : run_columns);
	if (stands_alone(report))
		print_csv_of_run(totals, options);
	json_array_foreach(report->runs, i, run)
		print_csv_of_run(run, options);
	json_decref(totals);
}

void render_report(const struct report *report, const struct options *options)
{
	if (options->format == FORMAT_JSON)
		print_json(render_json(report, options));
	else if (options->format == FORMAT_CSV)
		print_csv(report, options);
	else if (stands_alone(report)) /* a series's runs were printed as they ended */
		render_text(report, options);
}

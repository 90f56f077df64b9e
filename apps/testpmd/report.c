#include "report.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const struct percentile percentiles[PERCENTILES] = {
	{ "p50", 500 }, { "p90", 900 }, { "p99", 990 }, { "p99.9", 999 }
};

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

void names_add(char names[NAMES_MAX], const char *name)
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
	names_add(report->drivers, flow->peer.driver);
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
	names_add(report->memories, memory_names[flow->workload.memory]);
	histogram_merge(&report->round_trips, &flow->round_trips);
	ports_merge(&report->ports, &flow->ports);
	ports_merge(&report->peer_ports, &flow->peer_ports);
}

void report_add_run(struct report *totals, const struct report *run)
{
	if (!totals->errors)
		memcpy(totals->first_error, run->first_error, sizeof(totals->first_error));
	names_add(totals->drivers, run->drivers);
	names_add(totals->memories, run->memories);
	totals->connections += run->connections;
	totals->messages += run->messages;
	totals->bytes += run->bytes;
	totals->direct_bytes += run->direct_bytes;
	totals->errors += run->errors;
	totals->ended_at += run->ended_at - run->started_at;
	totals->interrupted |= run->interrupted;
	ports_merge(&totals->ports, &run->ports);
}

double report_seconds(const struct report *report)
{
	return (double)(report->ended_at - report->started_at) / (double)SECOND;
}

double report_rate(const struct report *report, uint64_t amount)
{
	return report_seconds(report) > 0 ? (double)amount / report_seconds(report) : 0;
}

double report_latency(const struct report *report, uint64_t round_trip)
{
	return (double)round_trip / (report_halves_round_trips(report) ? 2 : 1);
}

double report_mean_latency(const struct report *report)
{
	return report_latency(report, report->round_trips.sum) / (double)report->round_trips.count;
}

double report_percentile(const struct report *report, const struct percentile *percentile)
{
	return report_latency(report,
			      histogram_quantile(&report->round_trips, percentile->per_mille));
}

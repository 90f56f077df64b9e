/* The totals of a run, or of a series of runs. */
#ifndef TESTPMD_REPORT_H
#define TESTPMD_REPORT_H

#include "flow.h"
#include "options.h"

#include <jansson.h>

enum {
	NAMES_MAX = 64,
	PERCENTILES = 4,
};

struct percentile {
	const char *name;
	unsigned int per_mille;
};

extern const struct percentile percentiles[PERCENTILES];

struct cpu_list {
	int count;
	int cpus[LANES_MAX]; /* -1: not pinned */
};

/* All zeros is empty. */
struct report {
	char drivers[NAMES_MAX], memories[NAMES_MAX]; /* joined with '+' where connections differ */
	struct workload workload;
	bool has_workload; /* a listener's peers may each have run a different one */
	json_t *runs;	   /* NULL unless these are the totals of a series */
	struct cpu_list cpus, peer_cpus;
	struct path_gauges slowest_path;
	uint64_t connections;
	uint64_t messages, bytes, direct_bytes;
	uint64_t errors; /* bad messages, and one for every other failure */
	uint64_t started_at, ended_at;
	bool interrupted;
	char first_error[ERROR_TEXT_MAX];
	struct histogram round_trips;
	struct ports ports, peer_ports;
};

static inline int report_status(const struct report *report)
{
	return report->errors ? STATUS_FAILED : STATUS_OK;
}

/* As host_open(), but it says what failed, and records that or the host's CPUs. */
int report_open_host(struct report *report, struct host *host, struct weft_config *config,
		     bool takes_signals);

/* Adds a stopped flow, and says on standard error what went wrong with it. */
void report_add_flow(struct report *report, const struct flow *flow);

/* Counts one error, and says it on standard error. */
__attribute__((format(printf, 2, 3))) void report_failure(struct report *report, const char *format,
							  ...);

/* The totals' seconds are the sum of the runs'. */
void report_add_run(struct report *totals, const struct report *run);

double report_seconds(const struct report *report);
double report_rate(const struct report *report, uint64_t amount);

/* In nanoseconds. */
double report_latency(const struct report *report, uint64_t round_trip);
double report_mean_latency(const struct report *report);
double report_percentile(const struct report *report, const struct percentile *percentile);

static inline bool report_has_latency(const struct report *report)
{
	return report->has_workload && report->round_trips.count;
}

/* A put or get is finished only when its answer is back, so its latency is a whole round trip. */
static inline bool report_halves_round_trips(const struct report *report)
{
	return report->workload.mode == MODE_PINGPONG;
}

/* Appends a name after a "+", unless it is there. */
void names_add(char names[NAMES_MAX], const char *name);

static inline const char *names_or_none(const char *names)
{
	return names[0] ? names : "none";
}

#endif

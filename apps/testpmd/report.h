/* A run's totals, and the ways to print them. */
#ifndef TESTPMD_REPORT_H
#define TESTPMD_REPORT_H

#include "flow.h"
#include "options.h"

enum {
	NAMES_MAX = 64
};

struct cpu_list {
	int count;
	int cpus[LANES_MAX]; /* -1: not pinned */
};

/* All zeros is empty. */
struct report {
	char drivers[NAMES_MAX], memories[NAMES_MAX]; /* joined with '+' where connections differ */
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

/* Returns false if standard output did not take it. */
bool report_print(const struct report *report, const struct options *options);

#endif

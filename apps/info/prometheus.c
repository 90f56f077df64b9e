#include "prometheus.h"

#include "members.h"
#include "text.h"
#include "tool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	METRIC_NAME_MAX = 128
};

/* Each number in a list's items is a metric, unless it is among the labels. */
struct family {
	const char *list, *prefix;
	const char *labels[6];
	const char *gauges; /* with a space on either side of each */
};

static const struct family families[] = {
	{ "threads", "weft_thread", { "thread" }, " cpu numa_node " },
	{ "ports", "weft_port", { "engine", "port", "driver" }, " active " },
	/* Not by driver or port, which change in a failover. */
	{ "connections",
	  "weft_connection",
	  { "thread", "endpoint", "rank", "address" },
	  " links standby_links pending_sends incoming_transfers unreceived_bytes backlog_bytes "
	  "silent_ns round_trip_ns " },
};

static void print_label(const char *separator, const char *name, const json_t *value)
{
	char *text = json_is_string(value) ? strdup(json_string_value(value)) : NULL;

	printf("%s%s=\"", separator, name);
	if (json_is_integer(value))
		printf("%lld", json_integer_value(value));
	for (const char *c = text ? text_make_safe(text) : ""; *c; c++)
		printf(*c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
	putchar('"');
	free(text);
}

/* Processes of different containers may share a process id, but not a socket. */
static void open_sample(const char *metric, const json_t *process)
{
	const char *instance = strrchr(text_of(process, "socket"), ':');

	printf("%s", metric);
	print_label("{", "pid", json_object_get(process, "pid"));
	if (instance && !strchr(instance, '/'))
		printf(",socket=\"%ld\"", strtol(instance + 1, NULL, 10));
}

static bool is_time(const char *field)
{
	size_t length = strlen(field);

	return length > 3 && strcmp(field + length - 3, "_ns") == 0;
}

static void close_sample(json_int_t value, bool is_nanoseconds)
{
	if (is_nanoseconds)
		printf("} %.9f\n", (double)value / 1e9);
	else
		printf("} %lld\n", value);
}

static bool is_figure(const json_t *value)
{
	return json_is_integer(value) || json_is_boolean(value);
}

static void print_samples(const struct family *family, const char *field, const char *metric,
			  const json_t *process)
{
	const json_t *item;
	size_t i;

	json_array_foreach(json_object_get(process, family->list), i, item) {
		if (!is_figure(json_object_get(item, field)))
			continue;
		open_sample(metric, process);
		for (const char *const *label = family->labels; *label; label++)
			print_label(",", *label, json_object_get(item, *label));
		close_sample(flag_of(item, field) +
				     json_integer_value(json_object_get(item, field)),
			     is_time(field));
	}
}

static void print_metric(const struct family *family, const char *field, const json_t *processes)
{
	char metric[METRIC_NAME_MAX];
	const json_t *process;
	bool is_gauge;
	size_t i;

	snprintf(metric, sizeof(metric), " %s ", field);
	is_gauge = strstr(family->gauges, metric) != NULL;
	snprintf(metric, sizeof(metric), "%s_%.*s%s%s", family->prefix,
		 (int)strlen(field) - (is_time(field) ? 3 : 0), field,
		 is_time(field) ? "_seconds" : "", is_gauge ? "" : "_total");
	printf("# HELP %s %s in /weft/%s\n# TYPE %s %s\n", metric, field, family->list, metric,
	       is_gauge ? "gauge" : "counter");
	json_array_foreach(processes, i, process)
		print_samples(family, field, metric, process);
}

static bool names_metric(const struct family *family, const char *field)
{
	for (const char *const *label = family->labels; *label; label++) {
		if (strcmp(*label, field) == 0)
			return false;
	}
	return strlen(field) < METRIC_NAME_MAX / 2 &&
	       !field[strspn(field, "abcdefghijklmnopqrstuvwxyz_")];
}

/* The format wants all samples of a metric together, and processes may be of several releases. */
static void print_family(const struct family *family, const json_t *processes)
{
	json_t *fields = json_object(), *process, *value;
	const char *field;
	size_t i;

	json_array_foreach(processes, i, process)
		json_object_update(fields,
				   json_array_get(json_object_get(process, family->list), 0));
	json_object_foreach(fields, field, value) {
		if (!json_is_string(value) && names_metric(family, field))
			print_metric(family, field, processes);
	}
	json_decref(fields);
}

static json_int_t count_pending(const json_t *process)
{
	return number_of(process, "pending");
}

static json_int_t age_oldest(const json_t *process)
{
	const json_t *oldest = json_array_get(json_object_get(process, "oldest"), 0);

	return oldest ? number_of(oldest, "age_ns") : 0;
}

static json_int_t count_stuck(const json_t *process)
{
	return (json_int_t)json_array_size(json_object_get(process, "stuck_threads"));
}

static const struct {
	const char *name, *help;
	json_int_t (*read)(const json_t *process);
} summaries[] = {
	{ "weft_pending_requests", "Unfinished requests", count_pending },
	{ "weft_oldest_request_seconds", "The age of the oldest unfinished request", age_oldest },
	{ "weft_stuck_threads", "Progress threads that did not answer in a second", count_stuck },
};

void prometheus_print(const json_t *processes)
{
	const json_t *process;
	size_t i;

	for (size_t family = 0; family < ARRAY_SIZE(families); family++)
		print_family(&families[family], processes);
	for (size_t each = 0; each < ARRAY_SIZE(summaries); each++) {
		const char *name = summaries[each].name;

		printf("# HELP %s %s\n# TYPE %s gauge\n", name, summaries[each].help, name);
		json_array_foreach(processes, i, process) {
			open_sample(name, process);
			close_sample(summaries[each].read(process),
				     summaries[each].read == age_oldest);
		}
	}
}

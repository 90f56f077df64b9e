#include "live.h"

#include "members.h"
#include "prometheus.h"
#include "reader.h"
#include "tables.h"
#include "text.h"
#include "tool.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool has_gone(int error)
{
	return error == ECONNREFUSED || error == ENOENT || error == ECONNRESET || error == EPIPE;
}

/* Those that have gone are left out silently. */
static json_t *read_processes(long pid, int *status)
{
	json_t *paths = reader_find(pid), *processes = json_array(), *path;
	size_t i;

	json_array_foreach(paths, i, path) {
		json_t *figures = reader_read(json_string_value(path));

		if (figures) {
			json_array_append_new(processes, figures);
		} else if (!has_gone(errno)) {
			complain("%s: %s", json_string_value(path),
				 errno == EAGAIN ? "no answer; is the process stopped?"
						 : strerror(errno));
			*status = STATUS_FAILED;
		}
	}
	json_decref(paths);
	return processes;
}

static void print_list(const json_t *processes)
{
	const json_t *process;
	size_t i;

	print_line("%8s %7s %11s %8s  %s", "pid", "threads", "connections", "pending", "socket");
	json_array_foreach(processes, i, process)
		print_line("%8lld %7zu %11zu %8lld  %s", number_of(process, "pid"),
			   json_array_size(json_object_get(process, "threads")),
			   json_array_size(json_object_get(process, "connections")),
			   number_of(process, "pending"), text_of(process, "socket"));
}

static void print_process(const json_t *now, const json_t *before, double seconds)
{
	if (strcmp(text_of(now, "socket"), text_of(before, "socket")) != 0)
		before = NULL;
	print_line("process %lld, %s", number_of(now, "pid"), text_of(now, "version"));
	putchar('\n');
	print_thread_table(now, before);
	print_port_counters(now);
	putchar('\n');
	print_connection_table(now, before, seconds);
	putchar('\n');
	print_pending_table(now);
}

static void print(const struct options *options, const json_t *now, const json_t *before,
		  double seconds)
{
	const json_t *process;
	size_t i;

	if (options->prometheus) {
		prometheus_print(now);
	} else if (options->json) {
		json_t *object = json_pack("{sO}", "processes", now);

		json_dumpf(object, stdout, JSON_ENSURE_ASCII);
		putchar('\n');
		json_decref(object);
	} else {
		if (options->stats_period && isatty(STDOUT_FILENO))
			fputs("\033[H\033[2J", stdout);
		else if (before)
			putchar('\n');
		if (!options->pid)
			print_list(now);
		json_array_foreach(options->pid ? now : NULL, i, process)
			print_process(process, json_array_get(before, i), seconds);
	}
}

static void sleep_for(uint64_t period)
{
	nanosleep(&(struct timespec){ (time_t)(period / SECOND), (long)(period % SECOND) }, NULL);
}

static int explain_absence(long pid)
{
	complain("process %ld has no telemetry in %s. It must be this user's, with the same "
		 "RUNTIME_DIRECTORY, telemetry.enable = yes and engine.poll other than manual",
		 pid, reader_folder());
	return STATUS_FAILED;
}

int live_run(const struct options *options)
{
	json_t *before = NULL;
	int status = STATUS_OK;
	uint64_t last_time = 0;
	bool goes_on = true;

	while (goes_on) {
		uint64_t time = now_ns();
		json_t *now = read_processes(options->pid, &status);

		goes_on = !options->pid || json_array_size(now);
		if (goes_on)
			print(options, now, before, (double)(time - last_time) / (double)SECOND);
		else if (!before && status == STATUS_OK)
			status = explain_absence(options->pid);
		json_decref(before);
		before = now;
		last_time = time;
		goes_on &= options->stats_period && fflush(stdout) == 0;
		if (goes_on)
			sleep_for(options->stats_period);
	}
	json_decref(before);
	return status;
}

#include "commands.h"

#include "forward.h"
#include "parse.h"
#include "reader.h"
#include "tables.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static bool start(struct session *session, const char *value)
{
	return session_start(session);
}

static bool stop(struct session *session, const char *value)
{
	if (!session->is_running)
		puts("Forwarding is not running");
	session_stop(session);
	return true;
}

static bool await_run(struct session *session, const char *value)
{
	if (session->is_running && !session->ends_by_itself) {
		complain("wait: this run has no end; 'set count' or 'set duration' gives the next "
			 "one");
		return false;
	}
	session_pass_time(session, NEVER);
	return !session->run->report.errors;
}

static bool pause_for(struct session *session, const char *value)
{
	uint64_t length = 0;

	parse_seconds(value, &length);
	session_pass_time(session, now_ns() + length);
	return true;
}

static bool quit(struct session *session, const char *value)
{
	session->is_over = true;
	return true;
}

static bool set_verify(struct session *session, const char *value)
{
	session->options.workload.verify = strcmp(value, "on") == 0;
	return true;
}

static bool set_endless(struct session *session, const char *value)
{
	session->options.count = session->options.duration = 0;
	return true;
}

static bool show_config(struct session *session, const char *value)
{
	const struct options *options = &session->options;
	struct workload workload = options_workload(options, options->workload.size);
	const struct host *host = &session->connector->host;

	printf("%s packet forwarding - cores=%d - txpkts=%" PRIu64 " - burst=%" PRIu64
	       " - memory=%s - verify=%s",
	       forward_modes[workload.mode]->name, host->lanes, workload.size,
	       workload_burst_in_effect(&workload), memory_names[workload.memory],
	       workload.verify ? "on" : "off");
	if (options->count)
		printf(" - count=%" PRIu64, options->count);
	if (options->duration)
		printf(" - duration=%g", (double)options->duration / (double)SECOND);
	putchar('\n');
	for (int lane = 0; lane < host->lanes; lane++) {
		if (host->cpus[lane] < 0)
			printf("  Thread %d, not pinned, has one connection\n", lane);
		else
			printf("  Thread %d, on CPU %d, has one connection\n", lane,
			       host->cpus[lane]);
	}
	return true;
}

static bool show_totals(struct session *session, const char *value)
{
	const struct report *totals = session->connector->totals;
	uint64_t messages = totals->messages, bytes = totals->bytes;

	for (struct flow *flow = session->is_running ? session->run->flows : NULL; flow;
	     flow = flow->next) {
		messages += flow->messages_booked;
		bytes += flow->bytes_booked;
	}
	printf("All runs so far: %" PRIu64 " messages, %" PRIu64 " bytes; %" PRIu64
	       " errors in those that have ended\n",
	       messages, bytes, totals->errors);
	return true;
}

/* Where containers share the folder and the process id, no socket is known to be ours. */
static json_t *read_own_figures(void)
{
	json_t *paths = reader_find(getpid());
	const char *path =
		json_array_size(paths) == 1 ? json_string_value(json_array_get(paths, 0)) : NULL;
	json_t *figures = path ? reader_read(path) : NULL;

	if (!figures)
		complain("this takes telemetry, with a socket of its own in %s; see "
			 "telemetry.enable and "
			 "engine.poll, or set RUNTIME_DIRECTORY",
			 reader_folder());
	json_decref(paths);
	return figures;
}

static bool show_figures(struct session *session, const char *value)
{
	json_t *figures = read_own_figures();

	if (!figures)
		return false;
	if (strcmp(value, "threads") == 0)
		print_thread_table(figures, NULL);
	else if (strcmp(value, "connections") == 0)
		print_connection_table(figures, NULL, 0);
	else
		print_pending_table(figures);
	json_decref(figures);
	return true;
}

static bool help(struct session *session, const char *value)
{
	bool is_all = strcmp(value, "help") == 0 || strcmp(value, "all") == 0;

	for (const struct command *command = commands; command->words[0]; command++) {
		int width = 0;

		if (!command->help || (!is_all && strcmp(command->words[0], value) != 0))
			continue;
		for (const char *const *word = command->words; *word; word++)
			width += printf("%s ", *word);
		printf("%*s%s\n", 25 - width, "", command->help);
	}
	if (is_all)
		puts("PORT is a number or 'all'. Tab completes a word, and ? lists what may "
		     "follow.");
	return true;
}

/* One without help is there for those who know it from dpdk-testpmd, or is explained by the last.
 */
const struct command commands[] = {
	{ { "start" }, "connect, and run the workload", .run = start },
	{ { "start", "tx_first" }, .run = start },
	{ { "stop" }, "end the run, and print its report", .run = stop },
	{ { "wait" }, "wait for a run that has a count or a duration", .run = await_run },
	{ { "sleep", "SECONDS" }, "let time pass", .run = pause_for },
	{ { "set", "fwd", "MODE" }, "pingpong, txonly, write or read", .flag = "--forward-mode" },
	{ { "set", "txpkts", "BYTES" }, "message size, such as 64K", .flag = "--txpkts" },
	{ { "set", "burst", "N" }, "operations in flight", .flag = "--burst" },
	{ { "set", "memory", "KIND" }, "heap, engine or unregistered", .flag = "--memory" },
	{ { "set", "verify", "on" }, "check every byte; or 'off'", .run = set_verify },
	{ { "set", "verify", "off" }, .run = set_verify },
	{ { "set", "count", "N" }, "end each run after N messages", .flag = "--count" },
	{ { "set", "duration", "SECONDS" }, "or after this long", .flag = "--duration" },
	{ { "set", "endless" }, "or only at 'stop'", .run = set_endless },
	{ { "show", "config", "fwd" }, "the next run's workload", .run = show_config },
	{ { "show", "fwd", "stats", "all" }, "the totals of all runs", .run = show_totals },
	{ { "show", "port", "summary", "PORT" }, "a line for each", .on_port = port_show_summary },
	{ { "show", "port", "info", "PORT" },
	  "device, link and address",
	  .on_port = port_show_info },
	{ { "show", "port", "stats", "PORT" },
	  "packets, bytes and rates",
	  .on_port = port_show_stats },
	{ { "show", "port", "xstats", "PORT" }, "every counter", .on_port = port_show_xstats },
	{ { "show", "threads" }, "CPUs, and how busy each is", .run = show_figures },
	{ { "show", "connections" }, "drivers, links, traffic and failovers", .run = show_figures },
	{ { "show", "pending" }, "the oldest unfinished requests", .run = show_figures },
	{ { "clear", "port", "stats", "PORT" }, "count from zero", .on_port = port_clear_stats },
	{ { "clear", "port", "xstats", "PORT" }, .on_port = port_clear_stats },
	{ { "port", "stop", "PORT" }, "take it down, even under traffic", .on_port = port_stop },
	{ { "port", "start", "PORT" }, "bring it back", .on_port = port_start },
	{ { "help" }, "this list; 'help show' and the like give a part", .run = help },
	{ { "help", "all" }, .run = help },
	{ { "help", "clear" }, .run = help },
	{ { "help", "port" }, .run = help },
	{ { "help", "set" }, .run = help },
	{ { "help", "show" }, .run = help },
	{ { "quit" }, "stop, and exit", .run = quit },
	{ { NULL }, NULL, NULL, NULL, NULL },
};

bool command_check(const struct command *command, const char *label, const char *value)
{
	uint64_t number;

	if (command->flag)
		return options_set(&(struct options){ 0 }, command->flag, label, value) ==
		       STATUS_OK;
	if (command->on_port && strcmp(value, "all") != 0 && !parse_count(value, &number))
		complain("%s: '%s' is neither a port's number nor 'all'", label, value);
	else if (command->run == pause_for && !parse_seconds(value, &number))
		complain("%s: '%s' is not a number of seconds, such as 10 or 0.5", label, value);
	else
		return true;
	return false;
}

static bool run_on_ports(port_action action, struct port_book *book, const char *value)
{
	size_t count = port_book_count(book);
	bool ok = true;
	uint64_t port;

	if (parse_count(value, &port)) {
		if (port >= count)
			complain("there is no port %" PRIu64 "; the last is %zu", port, count - 1);
		return port < count && action(book, port);
	}
	/* 'all' leaves out the software port where it cannot obey, unless there is no other. */
	count -= count > 1 && (action == port_stop || action == port_start);
	for (port = 0; port < count; port++)
		ok &= action(book, port);
	return ok;
}

static bool set_option(struct session *session, const char *flag, const char *value)
{
	if (strcmp(flag, "--count") == 0 || strcmp(flag, "--duration") == 0)
		set_endless(session, value);
	return options_set(&session->options, flag, flag, value) == STATUS_OK;
}

bool command_run(const struct command *command, struct session *session, const char *value)
{
	if (session->is_running && strcmp(command->words[0], "set") == 0)
		puts("That takes effect at the next 'start'");
	if (command->flag)
		return set_option(session, command->flag, value);
	if (command->on_port)
		return run_on_ports(command->on_port, &session->book, value);
	return command->run(session, value);
}

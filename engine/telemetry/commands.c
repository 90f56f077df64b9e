#include "engine/telemetry/commands.h"

#include "engine/base/compiler.h"
#include "engine/telemetry/figures.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	/* For all of a reply but its items. */
	ENVELOPE_BYTES = 1024
};

#define PAGED ". Parameters: none, or the last reply's next"

struct command_entry {
	const char *name;
	json_t *(*answer)(const char *parameter);
	json_t *(*list)(struct list *engines);
	const char *help;
};

static json_t *list_commands(const char *parameter);
static json_t *give_help(const char *parameter);

json_t *commands_greet(void)
{
	return json_pack("{ss si si}", "version", "weft " WEFT_VERSION, "pid", (int)getpid(),
			 "max_output_len", REPLY_BYTES_MAX);
}

static json_t *give_info(const char *parameter)
{
	return commands_greet();
}

static const struct command_entry commands[] = {
	{ "/", list_commands, .help = "The commands. Takes no parameters" },
	{ "/help", give_help, .help = "What a command gives. Parameters: string command" },
	{ "/info", give_info, .help = "The version and process id. Takes no parameters" },
	{ "/weft/connections", .list = figures_of_connections,
	  .help = "Each connection's traffic, queues and failovers" PAGED },
	{ "/weft/pending", .list = figures_of_pending,
	  .help = "The oldest unfinished requests" PAGED },
	{ "/weft/ports", .list = figures_of_ports,
	  .help = "Each RDMA or DPDK port's counters" PAGED },
	{ "/weft/threads", .list = figures_of_threads,
	  .help = "Each progress thread's busy and idle time" PAGED },
};

static const struct command_entry *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcmp(name, commands[i].name) == 0)
			return &commands[i];
	}
	return NULL;
}

/* Takes both. Returns NULL if either is. */
static json_t *with_item(json_t *array, json_t *item)
{
	if (json_array_append_new(array, item) == 0)
		return array;
	json_decref(array);
	return NULL;
}

static json_t *list_commands(const char *parameter)
{
	json_t *names = json_array();

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		names = with_item(names, json_string(commands[i].name));
	return names;
}

static json_t *give_help(const char *parameter)
{
	const struct command_entry *command = find_command(parameter ? parameter : "/help");

	return command ? json_pack("{ss}", command->name, command->help) : json_null();
}

void reading_end(struct reading *reading)
{
	json_decref(reading->figures);
	*reading = (struct reading){ 0 };
}

static json_t *cut_page(struct reading *reading, size_t first)
{
	json_t *all = json_object_get(reading->figures, "items"), *items = json_array();
	json_t *page = json_copy(reading->figures), *next;
	size_t at = first, bytes = ENVELOPE_BYTES, total = json_array_size(all);
	int rc;

	for (; at < total; at++) {
		bytes += json_dumpb(json_array_get(all, at), NULL, 0, JSON_COMPACT) + 1;
		if (bytes > REPLY_BYTES_MAX)
			break;
		items = with_item(items, json_incref(json_array_get(all, at)));
	}
	next = at < total ? json_integer((json_int_t)at) : json_null();
	if (at >= total)
		reading_end(reading);
	rc = json_object_set_new(page, "items", items);
	if (json_object_set_new(page, "next", next) == 0 && rc == 0)
		return page;
	json_decref(page);
	return NULL;
}

static json_t *give_list(const struct command_entry *command, const char *parameter,
			 struct reading *reading, struct list *engines)
{
	if (parameter && (!*parameter || parameter[strspn(parameter, "0123456789")]))
		return json_null();
	if (!parameter || reading->command != command) {
		reading_end(reading);
		reading->figures = command->list(engines);
		if (!reading->figures)
			return NULL;
		reading->command = command;
	}
	return cut_page(reading, parameter ? strtoull(parameter, NULL, 10) : 0);
}

json_t *commands_answer(char *request, struct reading *reading, struct list *engines)
{
	char *parameter = request, *name = strsep(&parameter, ",");
	const struct command_entry *command = find_command(name);
	json_t *value = json_null();

	if (command && command->answer)
		value = command->answer(parameter);
	else if (command)
		value = give_list(command, parameter, reading, engines);
	/* An unknown name is echoed, and so must be UTF-8. */
	for (char *c = name; *c; c++) {
		if ((unsigned char)*c > '~')
			*c = '?';
	}
	return json_pack("{so}", name, value);
}

#include "print.h"

#include "report.h"
#include "text.h"

#include <stdio.h>
#include <string.h>

enum {
	PHRASE_MAX = 48
};

static void heading(const char *title)
{
	printf("\n%s\n", title);
}

static const char *format_bytes(json_int_t bytes, char text[PHRASE_MAX])
{
	const char *prefix = "KMGT";
	double size = (double)bytes / 1024;

	for (; size >= 1024 && prefix[1]; prefix++)
		size /= 1024;
	snprintf(text, PHRASE_MAX, "%.4g %ciB", size, *prefix);
	return text;
}

/* Its speed and NUMA node, as far as they are known. */
static const char *format_hardware(const json_t *device, char text[PHRASE_MAX])
{
	json_int_t speed = number_of(device, "megabits_per_second");
	json_int_t node = number_of(device, "numa_node");
	int used = 0;

	*text = '\0';
	if (speed > 0)
		used = snprintf(text, PHRASE_MAX, ", %g Gbit/s", (double)speed / 1000);
	if (node >= 0)
		snprintf(text + used, PHRASE_MAX - (size_t)used, ", node %lld", node);
	return text;
}

static void print_topology(const json_t *topology)
{
	char size[PHRASE_MAX];
	const json_t *node;
	size_t i;

	if (!json_is_object(topology))
		return;
	heading("Topology");
	print_line("  packages: %lld, cores: %lld, CPUs: %lld; allowed here: %s",
		   number_of(topology, "packages"), number_of(topology, "cores"),
		   number_of(topology, "cpus"), text_of(topology, "allowed_cpus"));
	json_array_foreach(json_object_get(topology, "nodes"), i, node)
		print_line("  node %lld: %s, CPUs %s", number_of(node, "node"),
			   format_bytes(number_of(node, "memory_bytes"), size),
			   text_of(node, "cpus"));
}

static void print_host(const json_t *host)
{
	const json_t *pool, *reads = json_object_get(host, "process_vm_readv");
	json_int_t memlock = number_of(host, "memlock_bytes");
	char size[PHRASE_MAX];
	size_t i;

	heading("Host");
	print_line("  locked memory: %s", memlock < 0 ? "unlimited" : format_bytes(memlock, size));
	print_line("  open files: %lld", number_of(host, "open_files"));
	json_array_foreach(json_object_get(host, "huge_pages"), i, pool)
		print_line("  free huge pages of %s: %lld",
			   format_bytes(number_of(pool, "page_bytes"), size),
			   number_of(pool, "free"));
	if (json_is_boolean(reads))
		print_line("  process_vm_readv: %s", json_is_true(reads) ? "allowed" : "denied");
}

static void print_drivers(const json_t *drivers)
{
	const json_t *driver;
	size_t i;

	heading("Drivers, in order of preference");
	json_array_foreach(drivers, i, driver)
		print_line("  %-6s %s%s", text_of(driver, "name"),
			   flag_of(driver, "usable") ? "usable" : "unusable: ",
			   text_of(driver, "reason"));
}

static void print_network(const json_t *report)
{
	char hardware[PHRASE_MAX];
	const json_t *each;
	size_t i;

	heading("Ports and interfaces");
	json_array_foreach(json_object_get(report, "ports"), i, each)
		print_line("  %-6s %s: %s, %s %s, MTU %lld%s%s", text_of(each, "driver"),
			   text_of(each, "name"), flag_of(each, "active") ? "active" : "down",
			   text_of(each, "fabric"), text_of(each, "address"),
			   number_of(each, "mtu"), format_hardware(each, hardware),
			   flag_of(each, "gpu_direct") ? ", GPUDirect" : "");
	json_array_foreach(json_object_get(report, "interfaces"), i, each)
		print_line("  kernel %s: %s/%lld%s%s", text_of(each, "name"),
			   text_of(each, "address"), number_of(each, "prefix_bits"),
			   format_hardware(each, hardware),
			   flag_of(each, "last_resort") ? ", last resort" : "");
}

static void print_threads(const json_t *report)
{
	char hardware[PHRASE_MAX];
	const json_t *thread;
	size_t i;

	heading("Progress threads");
	if (strcmp(setting_of(report, "engine.poll"), "manual") == 0) {
		print_line("  none: the program steps the engine");
		return;
	}
	json_array_foreach(json_object_get(report, "threads"), i, thread) {
		if (number_of(thread, "cpu") < 0)
			print_line("  weft-poll-%zu: not pinned", i);
		else
			print_line("  weft-poll-%zu: CPU %lld%s", i, number_of(thread, "cpu"),
				   format_hardware(thread, hardware));
	}
}

static void print_nccl(const json_t *nccl)
{
	heading("NCCL");
	print_line("  plugin: %s",
		   *text_of(nccl, "plugin") ? text_of(nccl, "plugin") : "not on the library path");
	print_line("  selected: %s",
		   flag_of(nccl, "selected") ? "yes" : "no; NCCL_NET_PLUGIN=weft selects it");
}

static void print_origins(json_t *settings)
{
	const json_t *setting;
	const char *key;
	bool any = false;

	heading("Settings");
	json_object_foreach(settings, key, setting) {
		if (strcmp(text_of(setting, "origin"), "default") == 0)
			continue;
		print_line("  %s = %s  (from %s)", key, text_of(setting, "value"),
			   text_of(setting, "origin"));
		any = true;
	}
	print_line("  %s have their defaults; --show-config lists them",
		   any ? "the others" : "all");
}

static void print_advice(const json_t *advice)
{
	const json_t *each;
	size_t i;

	heading("Advice");
	json_array_foreach(advice, i, each)
		print_line("  - %s", text_of(each, "text"));
	if (!json_array_size(advice))
		print_line("  none");
}

void print_report(const json_t *report)
{
	print_line("weft %s", text_of(report, "version"));
	print_topology(json_object_get(report, "topology"));
	print_host(json_object_get(report, "host"));
	if (!json_object_get(report, "error")) {
		print_drivers(json_object_get(report, "drivers"));
		print_network(report);
		print_threads(report);
	}
	print_nccl(json_object_get(report, "nccl"));
	print_origins(json_object_get(report, "settings"));
	print_advice(json_object_get(report, "advice"));
}

void print_config(const json_t *report)
{
	const json_t *setting;
	const char *key;

	json_object_foreach(json_object_get(report, "settings"), key, setting)
		print_line("%s = %s", key, text_of(setting, "value"));
}

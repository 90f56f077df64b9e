#include "advice.h"

#include "report.h"

#include <stdarg.h>
#include <string.h>

__attribute__((format(printf, 3, 4))) static void add(json_t *advice, const char *topic,
						      const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	json_array_append_new(advice, json_pack("{ss so}", "topic", topic, "text",
						json_vsprintf(format, arguments)));
	va_end(arguments);
}

static bool is_set_to(const json_t *report, const char *key, const char *value)
{
	return strcmp(setting_of(report, key), value) == 0;
}

static bool has_driver(const json_t *report, const char *name)
{
	const json_t *driver;
	size_t i;

	json_array_foreach(json_object_get(report, "drivers"), i, driver) {
		if (strcmp(text_of(driver, "name"), name) == 0)
			return flag_of(driver, "usable");
	}
	return false;
}

static void check_memlock(const json_t *report, json_t *advice)
{
	json_int_t limit = number_of(json_object_get(report, "host"), "memlock_bytes");

	if (limit >= 0 && has_driver(report, "verbs"))
		add(advice, "memlock",
		    "Only %lld KiB may be locked. Past that, verbs copies buffers or cannot "
		    "connect. "
		    "Set ulimit -l unlimited: LimitMEMLOCK=infinity under systemd, --ulimit "
		    "memlock=-1 in a container.",
		    limit / 1024);
}

static void check_huge_pages(const json_t *report, json_t *advice)
{
	const json_t *pool;
	size_t i;

	if (is_set_to(report, "dpdk.address", "none") || has_driver(report, "dpdk") ||
	    strstr(setting_of(report, "dpdk.eal"), "--no-huge"))
		return;
	json_array_foreach(json_object_get(json_object_get(report, "host"), "huge_pages"), i,
			   pool) {
		if (number_of(pool, "free") > 0)
			return;
	}
	add(advice, "hugepages",
	    "dpdk needs huge pages, and none is free. Reserve some, as with sysctl "
	    "vm.nr_hugepages=512; for a virtual port, --no-huge in dpdk.eal will do.");
}

/* Whether the topology has the node, and none of its CPUs is allowed. */
static bool is_barred(const json_t *report, json_int_t number, const char **cpus)
{
	const json_t *node;
	size_t i;

	json_array_foreach(json_object_get(json_object_get(report, "topology"), "nodes"), i, node) {
		*cpus = text_of(node, "cpus");
		if (number_of(node, "node") == number)
			return **cpus && !flag_of(node, "has_allowed_cpu");
	}
	return false;
}

/* The active ports, or else the first interface: what the engine places its threads by. */
static json_t *list_nics(const json_t *report)
{
	json_t *nics = json_array(), *port;
	size_t i;

	json_array_foreach(json_object_get(report, "ports"), i, port) {
		if (flag_of(port, "active"))
			json_array_append(nics, port);
	}
	if (!json_array_size(nics))
		json_array_append(nics, json_array_get(json_object_get(report, "interfaces"), 0));
	return nics;
}

static bool has_nic_on(const json_t *nics, json_int_t node)
{
	const json_t *nic;
	size_t i;

	json_array_foreach(nics, i, nic) {
		if (number_of(nic, "numa_node") == node || number_of(nic, "numa_node") < 0)
			return true;
	}
	return !json_array_size(nics);
}

/* One NIC within reach is enough: a rank that is bound to a socket uses that socket's. */
static void check_distance(const json_t *report, json_t *advice)
{
	json_t *nics = list_nics(report);
	const json_t *nic = json_array_get(nics, 0), *each;
	const char *cpus = "", *unused;
	bool all_barred = is_barred(report, number_of(nic, "numa_node"), &cpus);
	size_t i;

	json_array_foreach(nics, i, each)
		all_barred &= is_barred(report, number_of(each, "numa_node"), &unused);
	if (all_barred)
		add(advice, "cpuset",
		    "%s is on NUMA node %lld, and this process may use none of that node's CPUs, "
		    "so "
		    "all traffic crosses between nodes. Allow it some of %s.",
		    text_of(nic, "name"), number_of(nic, "numa_node"), cpus);
	json_array_foreach(json_object_get(report, "threads"), i, each) {
		json_int_t node = number_of(each, "numa_node");

		if (all_barred || node < 0 || has_nic_on(nics, node))
			continue;
		add(advice, "cpuset",
		    "The progress thread on CPU %lld is on NUMA node %lld, which has no NIC; %s is "
		    "on "
		    "node %lld. Change engine.cpus or engine.threads.",
		    number_of(each, "cpu"), node, text_of(nic, "name"),
		    number_of(nic, "numa_node"));
		break;
	}
	json_decref(nics);
}

static void check_spare_cpu(const json_t *report, json_t *advice)
{
	json_int_t cpus = number_of(json_object_get(report, "topology"), "allowed_cpu_count");
	json_int_t threads = (json_int_t)json_array_size(json_object_get(report, "threads"));

	if (is_set_to(report, "engine.poll", "busy") && cpus > 0 && threads >= cpus)
		add(advice, "poll",
		    "With engine.poll = busy, progress threads spin on every CPU that this process "
		    "may use. Allow it more than %lld, or use adaptive.",
		    threads);
}

static void check_single_copy(const json_t *report, json_t *advice)
{
	const json_t *works = json_object_get(json_object_get(report, "host"), "process_vm_readv");

	if (json_is_false(works) && has_driver(report, "shm") &&
	    is_set_to(report, "shm.single_copy", "yes"))
		add(advice, "process_vm_readv",
		    "process_vm_readv is denied, so a large message within this host is slower "
		    "while "
		    "its sender computes. Set kernel.yama.ptrace_scope=0, or give the container "
		    "CAP_SYS_PTRACE and a seccomp profile that allows the call.");
}

static void check_network(const json_t *report, json_t *advice)
{
	const json_t *first = json_array_get(json_object_get(report, "interfaces"), 0), *port;
	size_t i;

	json_array_foreach(json_object_get(report, "ports"), i, port) {
		if (!flag_of(port, "active"))
			add(advice, "port",
			    "%s is not active. Check its cable, switch and address.",
			    text_of(port, "name"));
	}
	if (*text_of(report, "interfaces_error"))
		add(advice, "interfaces", "No connection can be accepted: %s.",
		    text_of(report, "interfaces_error"));
	else if (flag_of(first, "last_resort"))
		add(advice, "interfaces",
		    "The best interface is %s, which other hosts are unlikely to reach. Bring up "
		    "another, or name this one in tcp.interfaces.",
		    text_of(first, "name"));
}

static void check_nccl(const json_t *report, json_t *advice)
{
	const json_t *nccl = json_object_get(report, "nccl");

	if (!nccl || flag_of(nccl, "selected"))
		return;
	if (!*text_of(nccl, "plugin"))
		add(advice, "nccl",
		    "NCCL would not find libnccl-net-weft.so, or a library that it needs. Add its "
		    "folder to LD_LIBRARY_PATH, or run ldconfig; libweft is in %s.",
		    text_of(nccl, "library_folder"));
	else if (strcmp(text_of(nccl, "NCCL_NET"), "weft") == 0 ||
		 strstr(text_of(nccl, "NCCL_NET_PLUGIN"), "weft"))
		add(advice, "nccl",
		    "The environment asks NCCL for weft, but would not make it load the plugin. "
		    "Set "
		    "NCCL_NET_PLUGIN=weft.");
}

json_t *advise(const json_t *report)
{
	json_t *advice = json_array();

	check_memlock(report, advice);
	check_huge_pages(report, advice);
	check_distance(report, advice);
	check_spare_cpu(report, advice);
	check_single_copy(report, advice);
	check_network(report, advice);
	check_nccl(report, advice);
	return advice;
}

#include "drivers/dpdk/library.h"

#include "engine/base/config_text.h"
#include "engine/base/eal_options.h"
#include "engine/base/placement.h"

#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

enum {
	OWN_WORDS_MAX = 8,
	CPU_SET_BYTES = sizeof("0@()") + CPU_SETSIZE * sizeof("1023"),
};

/* EAL may keep pointers into it. */
struct command {
	struct eal_options options;
	int count;
	char *words[OWN_WORDS_MAX + 2 * EAL_OPTIONS_MAX];
	char cpus[CPU_SET_BYTES], unlinking[sizeof("--huge-unlink=existing")];
};

struct nic_ops ethdev;

static struct {
	struct command command;
	int error;
	char failure[LOG_LINE_MAX];
} start;

/* Beside libweft.so. A program that has weft linked in leaves the search to the loader. */
static void *open_module(void)
{
	char path[PATH_MAX];
	const char *slash;
	Dl_info self;

	if (dladdr(&ethdev, &self) && (slash = strrchr(self.dli_fname, '/')) &&
	    strstr(slash, ".so")) {
		snprintf(path, sizeof(path), "%.*s/%s", (int)(slash - self.dli_fname),
			 self.dli_fname, NIC_MODULE_FILE);
		return dlopen(path, RTLD_NOW | RTLD_LOCAL);
	}
	return dlopen(NIC_MODULE_FILE, RTLD_NOW | RTLD_LOCAL);
}

static int load(void)
{
	void *module = open_module();
	const struct nic_ops *ops = module ? dlsym(module, NIC_MODULE_SYMBOL) : NULL;

	if (!ops)
		return fail(-ELIBACC, "%s; install DPDK's libraries, and %s beside libweft.so",
			    dlerror(), NIC_MODULE_FILE);
	if (strcmp(ops->release, WEFT_VERSION) != 0)
		return fail(-ELIBBAD, "%s is of weft %s, and this is %s; install them together",
			    NIC_MODULE_FILE, ops->release, WEFT_VERSION);
	ethdev = *ops;
	ethdev.meet(&(struct nic_host){ log_write, failure_set });
	return 0;
}

static void add_word(struct command *command, const char *word)
{
	command->words[command->count++] = (char *)word;
}

/* One lcore, on every CPU that is allowed: EAL then starts no worker, and pins nothing of note. */
static void add_lcore(struct command *command)
{
	struct text_buffer out = { command->cpus, sizeof(command->cpus), 0 };
	const char *separator = "0@(";
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0) {
		CPU_ZERO(&allowed);
		CPU_SET(0, &allowed);
	}
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &allowed)) {
			text_add(&out, "%s%d", separator, cpu);
			separator = ",";
		}
	}
	text_add(&out, ")");
	add_word(command, "--lcores");
	add_word(command, command->cpus);
}

/* By default it leaves no files, which would clash with other processes' or outlive it. */
static void add_defaults(struct command *command)
{
	const struct eal_options *options = &command->options;
	bool needs_files = eal_options_have(options, "--no-huge") ||
			   eal_options_have(options, "--legacy-mem") ||
			   eal_options_have(options, "--huge-dir") ||
			   eal_options_have(options, "--huge-unlink");

	if (!eal_options_have(options, "--telemetry"))
		add_word(command, "--no-telemetry");
	if (!eal_options_have(options, "--file-prefix") &&
	    !eal_options_have(options, "--proc-type"))
		add_word(command, needs_files ? "--no-shconf" : "--in-memory");
}

static void add_option(struct command *command, const struct eal_option *option)
{
	if (option->places_threads) {
		log_write(LOG_INFO, "ignoring %s in dpdk.eal: engine.cpus places the threads",
			  option->name);
	} else if (option->value && strcmp(option->name, "--huge-unlink") == 0) {
		/* A value that may be left out has to be joined to its name. */
		snprintf(command->unlinking, sizeof(command->unlinking), "%s=%s", option->name,
			 option->value);
		add_word(command, command->unlinking);
	} else {
		add_word(command, option->name);
		if (option->value)
			add_word(command, option->value);
	}
}

static void *run_eal(void *unused)
{
	start.error = ethdev.start_eal(start.command.count, start.command.words);
	failure_save(start.failure);
	return NULL;
}

/* On a thread of its own, from which EAL's inherit that all signals are blocked. */
static int start_eal(const char *arguments)
{
	struct command *command = &start.command;
	int rc = eal_options_parse(&command->options, arguments);
	pthread_t thread;

	if (rc < 0)
		return rc;
	command->count = 0;
	add_word(command, program_invocation_short_name);
	add_lcore(command);
	add_defaults(command);
	for (unsigned int i = 0; i < command->options.count; i++)
		add_option(command, &command->options.list[i]);
	add_word(command, NULL);
	command->count--;

	rc = placement_start_thread(NULL, "weft-eal", run_eal, NULL, &thread);
	if (rc < 0)
		return rc;
	pthread_join(thread, NULL);
	return start.error ? fail(start.error, "%s", start.failure) : 0;
}

static bool names_device(const struct eal_option *option)
{
	return strcmp(option->name, "--vdev") == 0 || strcmp(option->name, "-a") == 0;
}

static int add_devices(const struct eal_options *options)
{
	int rc = 0;

	for (unsigned int i = 0; rc == 0 && i < options->count; i++) {
		if (names_device(&options->list[i]))
			rc = ethdev.probe(options->list[i].value);
	}
	return rc;
}

static void name_only_device(const struct eal_options *options, char name[DEVICE_NAME_BYTES])
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < options->count; i++) {
		const char *device = options->list[i].value;

		if (names_device(&options->list[i]))
			snprintf(name, DEVICE_NAME_BYTES, "%.*s",
				 count++ ? 0 : (int)strcspn(device, ","), device);
	}
}

int dpdk_find_nic(const struct settings *settings, struct nic **nic, struct nic_facts *facts)
{
	char name[DEVICE_NAME_BYTES] = "";
	struct eal_options options;
	int rc = eal_options_parse(&options, settings->dpdk.eal);

	if (start.error)
		return fail(start.error, "%s; it cannot be tried again in this process",
			    start.failure);
	if (rc == 0 && !ethdev.release)
		rc = load();
	if (rc == 0)
		rc = ethdev.is_eal_started() ? add_devices(&options)
					     : start_eal(settings->dpdk.eal);
	if (rc < 0)
		return rc;
	if (*settings->dpdk.port)
		return ethdev.find(settings->dpdk.port, nic, facts);
	name_only_device(&options, name);
	/* A device need not give its port its own name. */
	return *name && ethdev.find(name, nic, facts) == 0 ? 0 : ethdev.find("", nic, facts);
}

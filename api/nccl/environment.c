#include "api/nccl/environment.h"

#include "api/nccl/filter.h"
#include "api/nccl/log.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define SPACES " \t\r\n"

enum {
	VALUE_BYTES = 4096,
	LINKS_MAX = 8,
	LONGEST_VERBS_TIMEOUT = 31,
	SMALLEST_BUFFER = 4096,
	NCCL_RETRIES = 34,
	NCCL_RETRY_PAUSE_MS = 100,
	NANOSECONDS_PER_MS = 1000000,
};

/* Every bad value is logged, so reading goes on after the first. */
struct reading {
	struct environment *environment;
	bool has_failed;
};

/* Variables that are a number for a key. NCCL takes values beyond `least` and `most` too. */
static const struct {
	const char *variable, *key;
	int least, most;
} numbers[] = {
	{ "NCCL_SOCKET_SNDBUF", "tcp.send_buffer", SMALLEST_BUFFER, 1 << 30 },
	{ "NCCL_SOCKET_RCVBUF", "tcp.receive_buffer", SMALLEST_BUFFER, 1 << 30 },
	{ "NCCL_IB_GID_INDEX", "verbs.gid_index", 0, INT_MAX },
	{ "NCCL_IB_ROCE_VERSION_NUM", "verbs.roce_version", 0, INT_MAX },
	{ "NCCL_IB_RETRY_CNT", "verbs.retries", 0, 7 },
	{ "NCCL_IB_PKEY", "verbs.pkey_index", 0, INT_MAX },
	{ "NCCL_IB_SL", "verbs.service_level", 0, INT_MAX },
	{ "NCCL_IB_TC", "verbs.traffic_class", 0, INT_MAX },
	{ "NCCL_IB_QPS_PER_CONNECTION", "verbs.queue_pairs", 1, 8 },
	{ "NCCL_IB_PCI_RELAXED_ORDERING", "verbs.relaxed_ordering", 0, 1 },
};

const char *environment_get(const char *variable)
{
	const char *value = secure_getenv(variable);

	value += value ? strspn(value, SPACES) : 0;
	return value && *value ? value : NULL;
}

/* setenv() may free the list while another thread reads it, so it is replaced, and both stay. */
void environment_forbid_fusing(void)
{
	static char entry[] = "NCCL_NET_MERGE_LEVEL=LOC";
	static char **ours;
	size_t count = 0;

	if (getenv("NCCL_NET_MERGE_LEVEL"))
		return;
	while (environ && environ[count])
		count++;
	ours = calloc(count + 2, sizeof(*ours));
	if (!ours)
		return;
	for (size_t i = 0; i < count; i++)
		ours[i] = environ[i];
	ours[count] = entry;
	__atomic_store_n(&environ, ours, __ATOMIC_RELEASE);
	log_info("setting %s, since several devices have no PCI path", entry);
}

static bool is_word(const char *value, const char *word)
{
	size_t length = strlen(word);

	return value && !strncasecmp(value, word, length) &&
	       !value[length + strspn(value + length, SPACES)];
}

static void reject(struct reading *reading, const char *variable, const char *problem)
{
	log_warning("%s=%.200s: %s", variable, environment_get(variable), problem);
	reading->has_failed = true;
}

/* Returns NCCL_UNSET if it is unset, or bad. */
static int read_number(struct reading *reading, const char *variable)
{
	const char *value = environment_get(variable);
	long long number;
	char *end;

	if (!value)
		return NCCL_UNSET;
	number = strtoll(value, &end, 0);
	/* NCCL's own defaults for "choose for me" are -1 and -2. */
	if (end != value && !end[strspn(end, SPACES)] && number >= -2 && number <= INT_MAX)
		return number < 0 ? NCCL_UNSET : (int)number;
	reject(reading, variable, "it is not a whole number from 0 up");
	return NCCL_UNSET;
}

static bool has_own_variable(const char *key)
{
	char variable[64];

	snprintf(variable, sizeof(variable), "WEFT_%s", key);
	for (char *c = variable; *c; c++)
		*c = (char)(*c == '.' ? '_' : toupper((unsigned char)*c));
	return environment_get(variable);
}

static const char *get(const struct reading *reading, const char *key, char value[VALUE_BYTES])
{
	return weft_config_get(reading->environment->config, key, value, VALUE_BYTES) < 0 ? ""
											  : value;
}

static void set(struct reading *reading, const char *variable, const char *key, const char *value)
{
	char before[VALUE_BYTES], after[VALUE_BYTES];

	if (has_own_variable(key)) {
		log_info("%s is overridden by weft's own variable for %s", variable, key);
		return;
	}
	get(reading, key, before);
	if (weft_config_set(reading->environment->config, key, value) < 0) {
		reject(reading, variable, weft_last_error());
	} else if (strcmp(get(reading, key, after), before) != 0) {
		log_info("%s sets %s = %s", variable, key, after);
		reading->environment->differs = true;
	}
}

static void set_number(struct reading *reading, const char *variable, const char *key, int number)
{
	char value[16];

	snprintf(value, sizeof(value), "%d", number);
	set(reading, variable, key, value);
}

static void exclude(struct reading *reading, const char *variable, const char *key,
		    const char *entry)
{
	char list[VALUE_BYTES], longer[2 * VALUE_BYTES];

	snprintf(longer, sizeof(longer), "%s,!%s", get(reading, key, list), entry);
	set(reading, variable, key, longer);
}

static void read_filter(struct reading *reading, const char *variable, const char *key,
			bool has_ports)
{
	const char *filter = environment_get(variable);
	char list[VALUE_BYTES];

	if (filter && !filter_translate(filter, has_ports, list, sizeof(list)))
		reject(reading, variable, "it is too long");
	else if (filter && *list)
		set(reading, variable, key, list);
}

/* Returns the subnet of all addresses of the family that is named, or of the other one; or NULL. */
static const char *read_family(struct reading *reading, const char *variable, bool other)
{
	const char *value = environment_get(variable);

	if (is_word(value, "AF_INET") || is_word(value, "AF_INET6"))
		return is_word(value, "AF_INET") != other ? "0.0.0.0/0" : "::/0";
	if (value)
		reject(reading, variable, "use AF_INET or AF_INET6");
	return NULL;
}

static int clamp(long long number, int least, int most)
{
	if (number < least)
		return least;
	return number > most ? most : (int)number;
}

static void read_sockets(struct reading *reading)
{
	int threads = read_number(reading, "NCCL_SOCKET_NTHREADS");
	int sockets = read_number(reading, "NCCL_NSOCKS_PERTHREAD");
	const char *unwanted = read_family(reading, "NCCL_SOCKET_FAMILY", true);
	char list[VALUE_BYTES];

	read_filter(reading, "NCCL_SOCKET_IFNAME", "tcp.interfaces", false);
	reading->environment->policy.chooses_interfaces =
		strcmp(get(reading, "tcp.interfaces", list), "auto") != 0;
	if (unwanted)
		exclude(reading, "NCCL_SOCKET_FAMILY", "tcp.interfaces", unwanted);
	if (threads >= 0 || sockets >= 0)
		set_number(reading, sockets >= 0 ? "NCCL_NSOCKS_PERTHREAD" : "NCCL_SOCKET_NTHREADS",
			   "tcp.links",
			   clamp((long long)clamp(threads, 1, INT_MAX) * clamp(sockets, 1, INT_MAX),
				 1, LINKS_MAX));
}

static void read_verbs(struct reading *reading)
{
	const char *family = read_family(reading, "NCCL_IB_ADDR_FAMILY", false);
	const char *range = environment_get("NCCL_IB_ADDR_RANGE");
	int timeout = read_number(reading, "NCCL_IB_TIMEOUT");

	if (read_number(reading, "NCCL_IB_DISABLE") > 0)
		exclude(reading, "NCCL_IB_DISABLE", "engine.drivers", "verbs");
	read_filter(reading, "NCCL_IB_HCA", "verbs.devices", true);
	if (range)
		set(reading, "NCCL_IB_ADDR_RANGE", "verbs.subnets", range);
	else if (family)
		set(reading, "NCCL_IB_ADDR_FAMILY", "verbs.subnets", family);
	/* To NCCL, 0 means for ever. */
	if (timeout >= 0)
		set_number(reading, "NCCL_IB_TIMEOUT", "verbs.timeout",
			   clamp(timeout ? timeout : INT_MAX, 1, LONGEST_VERBS_TIMEOUT));
}

static void read_numbers(struct reading *reading)
{
	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++) {
		int number = read_number(reading, numbers[i].variable);

		if (number >= 0)
			set_number(reading, numbers[i].variable, numbers[i].key,
				   clamp(number, numbers[i].least, numbers[i].most));
	}
}

static void read_engine(struct reading *reading)
{
	const char *debug = environment_get("NCCL_DEBUG");
	char value[VALUE_BYTES];

	if ((is_word(debug, "INFO") || is_word(debug, "TRACE")) &&
	    strcmp(get(reading, "engine.log", value), "debug") != 0)
		set(reading, "NCCL_DEBUG", "engine.log", "info");
	if (strcmp(get(reading, "engine.poll", value), "manual") == 0) {
		log_warning(
			"NCCL never steps an engine, so engine.poll = manual counts as adaptive");
		weft_config_set(reading->environment->config, "engine.poll", "adaptive");
		reading->environment->differs = true;
	}
}

/*
 * A listener exists before its handle does, so a refusal nearly always means a dead peer, which
 * has to be reported within peer_timeout. NCCL pauses one step longer before each retry.
 */
static uint32_t read_retry_time(struct reading *reading)
{
	int retries = read_number(reading, "NCCL_SOCKET_RETRY_CNT");
	int step = read_number(reading, "NCCL_SOCKET_RETRY_SLEEP_MSEC");
	double count = retries < 0 ? NCCL_RETRIES : retries;
	double total = count * (count + 1) / 2 * (step < 0 ? NCCL_RETRY_PAUSE_MS : step);
	uint64_t peer_timeout = 0;

	if (retries >= 0 || step >= 0)
		return total < UINT32_MAX ? (uint32_t)total : UINT32_MAX;
	weft_config_get_time(reading->environment->config, "engine.peer_timeout", &peer_timeout);
	return (uint32_t)(peer_timeout / NANOSECONDS_PER_MS / 2);
}

static void read_policy(struct reading *reading)
{
	struct policy *policy = &reading->environment->policy;

	policy->retry_ms = read_retry_time(reading);
	weft_config_get_time(reading->environment->config, "nccl.accept_timeout",
			     &policy->accept_timeout);
	policy->may_fuse = read_number(reading, "NCCL_IB_MERGE_NICS") != 0;
	policy->flushes = read_number(reading, "NCCL_GDR_FLUSH_DISABLE") <= 0;
	policy->fixes_service_level =
		!reading->has_failed && read_number(reading, "NCCL_IB_SL") >= 0;
	policy->fixes_traffic_class =
		!reading->has_failed && read_number(reading, "NCCL_IB_TC") >= 0;
}

enum nccl_result environment_read(struct environment *environment)
{
	struct reading reading = { environment, false };
	int rc;

	*environment = (struct environment){ 0 };
	rc = weft_config_load(NULL, 0, &environment->config);
	if (rc < 0)
		return refuse(rc == -EINVAL ? NCCL_INVALID_ARGUMENT : NCCL_SYSTEM_ERROR,
			      "reading the settings: %s", weft_last_error());
	read_engine(&reading);
	read_sockets(&reading);
	read_verbs(&reading);
	read_numbers(&reading);
	read_policy(&reading);
	if (!reading.has_failed)
		return NCCL_SUCCESS;
	weft_config_free(environment->config);
	return NCCL_INVALID_ARGUMENT;
}

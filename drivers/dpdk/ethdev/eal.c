/* Starting EAL, and making its words weft's. */
#include "drivers/dpdk/ethdev/module.h"

#include <rte_alarm.h>
#include <rte_dev.h>
#include <rte_eal.h>
#include <stdarg.h>
#include <stdio.h>

enum {
	COMPLAINTS_BYTES = 320
};

static struct nic_host host;
static _Thread_local char complaints[COMPLAINTS_BYTES];
static char complaints_at_start[COMPLAINTS_BYTES];

void eal_meet(const struct nic_host *theirs)
{
	host = *theirs;
}

void complaints_forget(void)
{
	*complaints = '\0';
}

void complaints_recall_start(void)
{
	memcpy(complaints, complaints_at_start, sizeof(complaints));
}

int complain(int error, const char *format, ...)
{
	char text[LOG_LINE_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (*complaints)
		host.failure_set("%s (DPDK says: %s)", text, complaints);
	else
		host.failure_set("%s", text);
	return error;
}

/* The first are kept, since they name the cause. memif always makes one that means nothing. */
static void note_complaint(const char *line, int length)
{
	size_t used = strlen(complaints);

	if (!memmem(line, (size_t)length, "mp action", strlen("mp action")))
		snprintf(complaints + used, sizeof(complaints) - used, "%s%.*s", used ? "; " : "",
			 length, line);
}

/* Much that DPDK calls an error is routine, such as a memif client that is early. */
static enum log_level level_for(int level)
{
	if (level <= (int)RTE_LOG_CRIT)
		return LOG_ERROR;
	return level <= (int)RTE_LOG_WARNING ? LOG_INFO : LOG_DEBUG;
}

static ssize_t write_log(void *unused, const char *line, size_t size)
{
	int level = rte_log_cur_msg_loglevel(), length = (int)min_u64(size, LOG_LINE_MAX);

	while (length && strchr("\n .", line[length - 1]))
		length--;
	if (length && level <= (int)RTE_LOG_ERR)
		note_complaint(line, length);
	if (length)
		host.log_write(level_for(level), "DPDK: %.*s", length, line);
	return (ssize_t)size;
}

bool eal_is_started(void)
{
	return rte_lcore_count() > 0;
}

static const char *advice_for(int error)
{
	if (error == EACCES || error == ENOMEM)
		return "; reserve hugepages that this user may map (dpdk-hugepages.py --setup 1G), "
		       "or for a virtual port add --no-huge to dpdk.eal";
	return "; check dpdk.eal";
}

int eal_start(int argc, char **argv)
{
	FILE *log = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = write_log });

	if (log)
		rte_openlog_stream(log);
	complaints_forget();
	if (rte_eal_init(argc, argv) < 0)
		return complain(-EIO, "EAL did not start%s", advice_for(rte_errno));
	memcpy(complaints_at_start, complaints, sizeof(complaints));
	return 0;
}

int eal_probe(const char *device)
{
	char name[DEVICE_NAME_BYTES];
	uint16_t id;
	int rc;

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(device, ","), device);
	if (rte_eth_dev_get_port_by_name(name, &id) == 0)
		return 0;
	complaints_forget();
	rc = rte_dev_probe(device);
	if (rc < 0 && rc != -EEXIST)
		return complain(-ENXIO, "the running EAL cannot add %s; check dpdk.eal", device);
	return 0;
}

int eal_set_alarm(uint64_t microseconds, void (*run)(void *arg), void *arg)
{
	complaints_forget();
	if (rte_eal_alarm_set(max_u64(microseconds, 1), run, arg) < 0)
		return complain(-ENOMEM, "EAL cannot set an alarm");
	return 0;
}

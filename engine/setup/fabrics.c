#include "engine/setup/fabrics.h"

#include "engine/base/config_keys.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>

#define NOT_BUILT "this build lacks it"

static void take_events(struct job *job)
{
	struct fabric *fabric = job->setup->fabrics[job - job->setup->event_jobs];

	fabric->driver->devices->take_events(fabric);
}

static const struct job_ops event_ops = { take_events, NULL, job_end };

static void watch_events(struct setup *setup, unsigned int index)
{
	const struct fabric *fabric = setup->fabrics[index];

	job_start(&setup->event_jobs[index], setup, &event_ops, setup->fabrics);
	if (job_watch(&setup->event_jobs[index], fabric->event_fd, EPOLLIN) < 0)
		log_write(LOG_WARN, "%s will miss its ports' events: %s", fabric->driver->name,
			  failure_text());
}

static const struct driver *builtin_driver(const char *name)
{
	const struct driver *const *driver = builtin_drivers;

	while (*driver && strcmp((*driver)->name, name) != 0)
		driver++;
	return *driver;
}

static int open_driver(struct setup *setup, const char *name, unsigned int index)
{
	const struct driver *driver = builtin_driver(name);
	int rc;

	if (!driver)
		return fail(-ENODEV, NOT_BUILT);
	if (driver->devices) {
		rc = driver->devices->open(setup->settings, &setup->fabrics[index]);
		if (rc < 0)
			return rc;
		if (setup->fabrics[index]->event_fd >= 0)
			watch_events(setup, index);
	}
	setup->drivers[index] = driver;
	return 0;
}

static bool is_named(const void *name, const char *entry)
{
	return strcmp(name, entry) == 0;
}

/* The first reason stands. */
static void note_unusable(struct setup *setup, const char *name, const char *reason)
{
	unsigned int i = 0;

	while (setup->unusable[i].name && strcmp(setup->unusable[i].name, name) != 0)
		i++;
	if (i == DRIVERS_MAX || setup->unusable[i].name)
		return;
	setup->unusable[i].name = name;
	snprintf(setup->unusable[i].reason, sizeof(setup->unusable[i].reason), "%s", reason);
}

static void note_untried(struct setup *setup)
{
	for (const struct config_word *word = config_key_find("engine.drivers")->words; word->text;
	     word++) {
		const struct driver *driver = builtin_driver(word->text);
		unsigned int i = 0;

		while (setup->drivers[i] && setup->drivers[i] != driver)
			i++;
		if (!setup->drivers[i])
			note_unusable(setup, word->text,
				      driver ? "engine.drivers leaves it out" : NOT_BUILT);
	}
}

int fabrics_open(struct setup *setup)
{
	const struct name_list *wanted = &setup->settings->engine.drivers;
	bool is_auto = name_list_is_auto(wanted);
	char obstacle[LOG_LINE_MAX] = "";
	unsigned int count = 0;

	for (unsigned int i = 0; is_auto ? builtin_drivers[i] != NULL : i < wanted->count; i++) {
		const char *name = is_auto ? builtin_drivers[i]->name : wanted->names[i];
		bool is_expected;
		int rc;

		if ((!is_auto && name_list_exclusion(wanted, i)) ||
		    name_list_excludes(wanted, name, is_named))
			continue;
		rc = count < DRIVERS_MAX ? open_driver(setup, name, count) : -ENODEV;
		if (rc == 0) {
			count++;
			continue;
		}
		note_unusable(setup, name, failure_text());
		failure_set("the %s driver is not usable: %s", name, failure_text());
		is_expected = rc == -ENODEV && (is_auto || !builtin_driver(name));
		log_write(is_expected ? LOG_INFO : LOG_WARN, "%s", failure_text());
		if (!*obstacle)
			failure_save(obstacle);
	}
	note_untried(setup);
	if (!count && !*obstacle)
		return fail(-ENODEV, "engine.drivers leaves out every driver; allow shm or tcp");
	return count ? 0 : fail(-ENODEV, "%s; add shm or tcp to engine.drivers", obstacle);
}

void fabrics_stop(struct setup *setup)
{
	setup_abort_jobs(setup, setup->fabrics);
}

void fabrics_close(struct setup *setup)
{
	for (unsigned int i = 0; i < DRIVERS_MAX; i++) {
		if (setup->fabrics[i])
			setup->fabrics[i]->driver->devices->close(setup->fabrics[i]);
	}
}

struct fabric *fabrics_find_rdma(const struct setup *setup)
{
	for (unsigned int i = 0; setup->drivers[i]; i++) {
		if (setup->drivers[i]->rdma)
			return setup->fabrics[i];
	}
	return NULL;
}

const char *fabrics_driver_at(const struct setup *setup, unsigned int index, const char **obstacle)
{
	*obstacle = NULL;
	for (unsigned int i = 0; setup->drivers[i]; i++) {
		if (index-- == 0)
			return setup->drivers[i]->name;
	}
	if (index >= DRIVERS_MAX)
		return NULL;
	*obstacle = setup->unusable[index].reason;
	return setup->unusable[index].name;
}

unsigned int fabrics_port_count(const struct setup *setup)
{
	unsigned int count = 0;

	for (unsigned int i = 0; setup->drivers[i]; i++)
		count += setup->fabrics[i] ? setup->fabrics[i]->port_count : 0;
	return count;
}

/* Turns `*port` into its number in the fabric. */
static struct fabric *fabric_of_port(const struct setup *setup, unsigned int *port)
{
	for (unsigned int i = 0; setup->drivers[i]; i++) {
		struct fabric *fabric = setup->fabrics[i];

		if (fabric && *port < fabric->port_count)
			return fabric;
		*port -= fabric ? fabric->port_count : 0;
	}
	return NULL;
}

const struct driver *fabrics_describe(const struct setup *setup, unsigned int port,
				      struct port_facts *facts)
{
	struct fabric *fabric = fabric_of_port(setup, &port);

	if (!fabric)
		return NULL;
	fabric->driver->devices->describe(fabric, port, facts);
	facts->active &= !atomic_load(&fabric->is_stopped[port]);
	return fabric->driver;
}

bool fabrics_set_stopped(const struct setup *setup, unsigned int port, bool is_stopped)
{
	struct fabric *fabric = fabric_of_port(setup, &port);

	if (fabric)
		atomic_store(&fabric->is_stopped[port], is_stopped);
	return fabric;
}

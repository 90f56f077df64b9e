#include "drivers/verbs/fabric.h"

#include "drivers/verbs/gpu.h"
#include "drivers/verbs/hub.h"
#include "drivers/verbs/loopback.h"
#include "drivers/verbs/pins.h"
#include "drivers/verbs/verbs.h"
#include "engine/base/fd.h"
#include "engine/base/log.h"
#include "engine/base/net.h"
#include "engine/base/net_hardware.h"
#include "engine/base/sysfs.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

struct survey {
	struct ibv_device **list;
	int count;
	bool wants_active, has_left_out;
	char obstacle[LOG_LINE_MAX / 2]; /* why the last device could not be used */
};

static int numa_node_of(const struct ibv_device *device)
{
	int node = sysfs_read_number("%s/device/numa_node", device->ibdev_path);
	char parent[IF_NAMESIZE + 1];

	/* A software device has no bus address, and names the interface that it runs on. */
	if (node < 0 && sysfs_read(parent, sizeof(parent), "%s/parent", device->ibdev_path))
		node = net_numa_node(parent);
	return node;
}

static void find_pci_path(const struct ibv_device *device, char path[PCI_PATH_MAX])
{
	char parent[IF_NAMESIZE + 1];

	if (!sysfs_pci_path(path, "%s/device", device->ibdev_path) &&
	    sysfs_read(parent, sizeof(parent), "%s/parent", device->ibdev_path))
		net_hardware_pci_path(parent, path);
}

static void bus_path(const struct ibv_device *device, char path[PATH_MAX])
{
	char link[IBV_SYSFS_PATH_MAX + 8];

	snprintf(link, sizeof(link), "%s/device", device->ibdev_path);
	if (!realpath(link, path))
		*path = '\0';
}

/* Hosts of one build then list their rails alike, whatever the devices are called. */
static int compare_devices(const void *first, const void *second)
{
	const struct ibv_device *a = *(struct ibv_device *const *)first;
	const struct ibv_device *b = *(struct ibv_device *const *)second;
	char a_path[PATH_MAX], b_path[PATH_MAX];
	int order;

	bus_path(a, a_path);
	bus_path(b, b_path);
	order = strcmp(a_path, b_path);
	return order ? order : strverscmp(a->name, b->name);
}

static void close_device(struct verbs_device *device)
{
	verbs_loopback_close(device);
	if (device->domain)
		ibv.dealloc_pd(device->domain);
	fd_disown(device->context->cmd_fd);
	fd_disown(device->context->async_fd);
	ibv.close_device(device->context);
}

static int prepare_device(struct verbs_fabric *fabric, struct verbs_device *device)
{
	struct epoll_event event = { .events = EPOLLIN };
	struct ibv_context *context = device->context;
	const char *name = context->device->name;
	int rc = verbs_adopt_descriptor(context->async_fd);

	if (rc < 0)
		return rc;
	if (fd_adopt(context->cmd_fd) < 0 || (errno = ibv.query_device(context, &device->limits)))
		return fail_errno("querying %s", name);
	if (!device->limits.max_srq || !device->limits.max_qp_rd_atom ||
	    !device->limits.max_qp_init_rd_atom)
		return fail(-ENODEV, "%s lacks shared receive queues or RDMA reads", name);
	device->domain = ibv.alloc_pd(context);
	if (!device->domain ||
	    epoll_ctl(fabric->fabric.event_fd, EPOLL_CTL_ADD, context->async_fd, &event) < 0)
		return fail_errno("preparing %s", name);
	device->gpu_direct = verbs_gpu_survey(device);
	return 0;
}

static int open_device(struct verbs_fabric *fabric, struct ibv_device *found,
		       struct verbs_device *device)
{
	int rc;

	if (found->transport_type != IBV_TRANSPORT_IB)
		return fail(-ENODEV, "%s is neither InfiniBand nor RoCE", found->name);
	*device = (struct verbs_device){ .fabric = fabric,
					 .context = ibv.open_device(found),
					 .index = fabric->device_count,
					 .numa_node = numa_node_of(found),
					 .loopback_lock = PTHREAD_MUTEX_INITIALIZER };
	if (!device->context)
		return fail_errno("opening %s through /dev/infiniband", found->name);
	find_pci_path(found, device->pci_path);
	rc = prepare_device(fabric, device);
	if (rc < 0)
		close_device(device);
	return rc;
}

/* Returns whether an entry of verbs.devices fits the name. `only` gets its port, or 0 for all. */
static bool fits_entry(const char *entry, const char *name, unsigned long *only)
{
	const char *colon = strchrnul(entry, ':');
	char pattern[LIST_NAME_MAX];

	*only = *colon ? strtoul(colon + 1, NULL, 10) : 0;
	snprintf(pattern, sizeof(pattern), "%.*s", (int)(colon - entry), entry);
	return fnmatch(pattern, name, 0) == 0;
}

/* A `number` of 0 asks about the whole device. */
static bool is_excluded(const struct verbs_fabric *fabric, const char *name, unsigned long number)
{
	const struct name_list *wanted = &fabric->settings->verbs.devices;
	unsigned long only;

	for (uint32_t i = 0; i < wanted->count; i++) {
		const char *entry = name_list_exclusion(wanted, i);

		if (entry && fits_entry(entry, name, &only) && (!only || only == number))
			return true;
	}
	return false;
}

/* Returns whether the engine has it afterwards. */
static bool add_port(struct verbs_fabric *fabric, struct survey *survey,
		     struct verbs_device *device, uint8_t number)
{
	struct verbs_port *port = &fabric->ports[fabric->fabric.port_count];

	for (const struct verbs_port *known = fabric->ports; known < port; known++) {
		if (known->device == device && known->number == number)
			return true;
	}
	survey->has_left_out |= fabric->fabric.port_count == PORTS_MAX;
	if (survey->has_left_out)
		return false;
	*port = (struct verbs_port){ .fabric = fabric, .device = device, .number = number };
	snprintf(port->name, sizeof(port->name), "%.*s:%u", IBV_SYSFS_NAME_MAX - 1,
		 device->context->device->name, number);
	verbs_port_scan(port);
	if (survey->wants_active && !atomic_load(&port->is_active))
		return false;
	fabric->fabric.port_count++;
	return true;
}

/* `only` is a port's number, or 0 for all. Returns whether the engine has any such port. */
static bool add_ports(struct verbs_fabric *fabric, struct survey *survey, struct ibv_device *found,
		      unsigned long only)
{
	struct verbs_device *device = fabric->devices, *end = device + fabric->device_count;
	bool has_port = false;

	while (device < end && device->context->device != found)
		device++;
	survey->has_left_out |= device == fabric->devices + PORTS_MAX;
	if (survey->has_left_out)
		return false;
	if (device == end && open_device(fabric, found, device) < 0) {
		snprintf(survey->obstacle, sizeof(survey->obstacle), "; %.300s", failure_text());
		log_write(LOG_INFO, "%s", failure_text());
		return false;
	}
	for (unsigned int number = 1; number <= device->limits.phys_port_cnt; number++) {
		if ((!only || number == only) && !is_excluded(fabric, found->name, number))
			has_port |= add_port(fabric, survey, device, (uint8_t)number);
	}
	if (device == end && has_port)
		fabric->device_count++;
	else if (device == end)
		close_device(device);
	return has_port;
}

static bool add_matching(struct verbs_fabric *fabric, struct survey *survey, const char *entry)
{
	bool matched = false;
	unsigned long only;

	for (int i = 0; i < survey->count; i++) {
		const char *name = survey->list[i]->name;

		if (fits_entry(entry, name, &only) && !is_excluded(fabric, name, only))
			matched |= add_ports(fabric, survey, survey->list[i], only);
	}
	return matched;
}

static void add_wanted(struct verbs_fabric *fabric, struct survey *survey)
{
	const struct name_list *wanted = &fabric->settings->verbs.devices;

	if (name_list_is_auto(wanted))
		add_matching(fabric, survey, "*");
	for (unsigned int i = 0; i < wanted->count; i++) {
		if (name_list_exclusion(wanted, i))
			continue;
		if (!add_matching(fabric, survey, wanted->names[i]) && !survey->has_left_out)
			log_write(LOG_WARN, "verbs.devices names %s, and no usable port fits that",
				  wanted->names[i]);
	}
}

static void close_devices(struct verbs_fabric *fabric)
{
	while (fabric->device_count)
		close_device(&fabric->devices[--fabric->device_count]);
	fabric->fabric.port_count = 0;
}

static int explain_no_port(const struct survey *survey)
{
	char names[LOG_LINE_MAX / 4] = "";
	size_t used = 0;

	if (!survey->count)
		return fail(-ENODEV, "libibverbs finds no device; install its provider "
				     "(ibverbs-providers), and expose /dev/infiniband");
	for (int i = 0; i < survey->count && used < sizeof(names); i++)
		used += (size_t)snprintf(names + used, sizeof(names) - used, "%s%s", i ? ", " : "",
					 survey->list[i]->name);
	return fail(-ENODEV, "no usable port fits verbs.devices; this host has %s%s", names,
		    survey->obstacle);
}

static int find_ports(struct verbs_fabric *fabric)
{
	struct survey survey = { 0 };
	int rc;

	survey.list = ibv.get_device_list(&survey.count);
	if (!survey.list)
		return fail(-ENODEV, "libibverbs cannot list the devices: %s", error_name(errno));
	qsort(survey.list, (size_t)survey.count, sizeof(*survey.list), compare_devices);
	add_wanted(fabric, &survey);
	/* Ports that are down may come up, unless idle virtual functions leave no room for that. */
	if (survey.has_left_out) {
		close_devices(fabric);
		survey.has_left_out = false;
		survey.wants_active = true;
		add_wanted(fabric, &survey);
	}
	if (survey.has_left_out)
		log_write(LOG_WARN, "using only the first %d ports; choose with verbs.devices",
			  PORTS_MAX);
	rc = fabric->fabric.port_count ? 0 : explain_no_port(&survey);
	ibv.free_device_list(survey.list);
	return rc;
}

int verbs_open(const struct settings *settings, struct fabric **opened)
{
	struct verbs_fabric *fabric;
	int rc;

	/* Looked at first, so that most hosts never pay for loading the library and its providers.
	 */
	if (!sysfs_has_entry("/sys/class/infiniband"))
		return fail(-ENODEV, "this host has no RDMA device");
	rc = verbs_library_load();
	if (rc < 0)
		return rc;
	fabric = calloc(1, sizeof(*fabric));
	if (!fabric)
		return fail(-ENOMEM, "no memory for the verbs driver");
	fabric->fabric = (struct fabric){ .driver = &verbs_driver, .event_fd = fd_epoll() };
	fabric->settings = settings;
	pthread_mutex_init(&fabric->ports_lock, NULL);
	pthread_mutex_init(&fabric->pins_lock, NULL);
	pthread_mutex_init(&fabric->atomics_lock, NULL);
	rc = fabric->fabric.event_fd < 0 ? fail_errno("opening a descriptor") : find_ports(fabric);
	if (rc < 0)
		verbs_close(&fabric->fabric);
	else
		*opened = &fabric->fabric;
	return rc;
}

void verbs_close(struct fabric *base)
{
	struct verbs_fabric *fabric = verbs_fabric(base);

	for (unsigned int i = 0; i < base->port_count; i++) {
		for (unsigned int lane = 0; lane < LANES_MAX; lane++)
			verbs_hub_destroy(atomic_load(&fabric->ports[i].hubs[lane]));
	}
	verbs_pins_close(fabric);
	close_devices(fabric);
	fd_close(&base->event_fd);
	pthread_mutex_destroy(&fabric->ports_lock);
	pthread_mutex_destroy(&fabric->pins_lock);
	pthread_mutex_destroy(&fabric->atomics_lock);
	free(fabric);
}

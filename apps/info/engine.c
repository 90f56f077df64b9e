/* What an engine with these settings gets: drivers, ports, interfaces and CPUs. */
#include "parts.h"

#include "text.h"
#include "tool.h"

#include <errno.h>

/* `reason` is NULL for a usable one. */
static json_t *describe_driver(const char *name, const char *reason)
{
	return json_pack("{ss sb so}", "name", name, "usable", !reason, "reason",
			 reason ? text_to_json(reason) : json_null());
}

static json_t *describe_drivers(struct weft_engine *engine)
{
	struct weft_driver_info info = WEFT_DRIVER_INFO_INIT;
	json_t *drivers = json_array();

	for (int i = 0; weft_engine_driver_info(engine, i, &info) == 0; i++)
		json_array_append_new(
			drivers, describe_driver(info.name, info.is_usable ? NULL : info.reason));
	json_array_append_new(
		drivers, describe_driver("cuda", weft_gpu_check() == 0 ? NULL : weft_last_error()));
	return drivers;
}

static json_t *describe_ports(struct weft_engine *engine)
{
	struct weft_port_info info = WEFT_PORT_INFO_INIT;
	json_t *ports = json_array();

	for (int i = 0; weft_engine_port_info(engine, i, &info) == 0; i++)
		json_array_append_new(
			ports,
			json_pack("{so ss ss ss sb so sI sI sb}", "name", text_to_json(info.name),
				  "driver", info.driver, "fabric", info.fabric, "address",
				  info.address, "active", (int)info.active, "numa_node",
				  number_or_null(info.numa_node), "mtu", (json_int_t)info.mtu,
				  "megabits_per_second", (json_int_t)info.megabits_per_second,
				  "gpu_direct", info.gpu_direct != 0));
	return ports;
}

static void describe_interfaces(json_t *report, struct weft_engine *engine)
{
	struct weft_interface_info info = WEFT_INTERFACE_INFO_INIT;
	json_t *interfaces = json_array();
	int rc;

	for (int i = 0; (rc = weft_engine_interface_info(engine, i, &info)) == 0; i++)
		json_array_append_new(
			interfaces,
			json_pack("{so ss si sb so sI}", "name", text_to_json(info.name), "address",
				  info.address, "prefix_bits", (int)info.prefix_bits, "last_resort",
				  (int)info.is_last_resort, "numa_node",
				  number_or_null(info.numa_node), "megabits_per_second",
				  (json_int_t)info.megabits_per_second));
	json_object_set_new(report, "interfaces", interfaces);
	if (rc != -ENOENT)
		json_object_set_new(report, "interfaces_error", text_to_json(weft_last_error()));
}

static json_t *describe_threads(struct weft_engine *engine)
{
	struct weft_lane_info info = WEFT_LANE_INFO_INIT;
	json_t *threads = json_array();

	for (int i = 0; weft_engine_lane_info(engine, i, &info) == 0; i++)
		json_array_append_new(threads,
				      json_pack("{so so}", "cpu", number_or_null(info.cpu),
						"numa_node", number_or_null(info.numa_node)));
	return threads;
}

int engine_describe(json_t *report, struct weft_config *config)
{
	struct weft_engine *engine;
	int rc = weft_engine_open(config, &engine);

	if (rc < 0) {
		json_object_set_new(report, "error", text_to_json(weft_last_error()));
		complain("%s", weft_last_error());
		return status_of_engine_error(rc);
	}
	json_object_set_new(report, "drivers", describe_drivers(engine));
	json_object_set_new(report, "ports", describe_ports(engine));
	describe_interfaces(report, engine);
	json_object_set_new(report, "threads", describe_threads(engine));
	weft_engine_close(engine);
	return STATUS_OK;
}

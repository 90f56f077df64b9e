#include "test/dpdk/port.h"

#include <stdlib.h>
#include <string.h>

void set_eal(const char *options)
{
	CHECK_OK(setenv("WEFT_DPDK_EAL", options, true));
}

void use_af_packet(const char *device_arguments)
{
	enter_joined_networks();
	set_eal(text(VIRTUAL_EAL "--vdev net_af_packet0,iface=" VETH_NAME "%s", device_arguments));
	CHECK_OK(setenv("WEFT_TCP_INTERFACES", VETH_NAME, true));
	CHECK_OK(setenv("WEFT_DPDK_ADDRESS", text("192.0.2.%d/24", 101 + my_rank), true));
}

struct weft_port_info port_info(struct weft_engine *engine)
{
	struct weft_port_info info = WEFT_PORT_INFO_INIT;

	CHECK_OK(weft_engine_port_info(engine, 0, &info));
	return info;
}

bool is_refused_with(const char *settings, const char *cause, const char *remedy)
{
	struct weft_engine *engine;
	int rc = try_open_engine(settings, &engine);

	return (rc == -ENODEV && strstr(weft_last_error(), cause) &&
		strstr(weft_last_error(), remedy)) ||
	       complain("opening returned %d", rc);
}

bool cannot_connect(struct weft_engine *engine, const char *cause)
{
	bool holds = true;

	if (my_rank == 0)
		listen_as("unreachable", engine, NULL, NULL);
	else
		holds = connect_result(engine, look_up("unreachable"), NULL) == -EPROTONOSUPPORT &&
			strstr(weft_last_error(), cause);
	if (holds)
		barrier();
	return holds;
}

struct weft_conn *connect_lanes(struct weft_engine *engine, int lane)
{
	struct weft_listen_options listening = WEFT_LISTEN_OPTIONS_INIT;
	struct weft_connect_options connecting = WEFT_CONNECT_OPTIONS_INIT;
	static int pairs;
	const char *name = text("lanes %d", pairs++);

	listening.lane = connecting.lane = lane;
	if (my_rank == 0)
		return accept_one(listen_as(name, engine, NULL, &listening));
	return connect_to(engine, look_up(name), &connecting);
}

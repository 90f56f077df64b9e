// The public headers compile and link as C++, and each _INIT macro gives a size and then zeros.
#include <hccl/hccl_weft.h>
#include <weft/weft.h>

#include <cerrno>
#include <cstdio>

namespace
{

void report(bool ok, const char *name)
{
	static int number;

	std::printf("%s %d - %s\n", ok ? "ok" : "not ok", ++number, name);
}

struct Holder {
	weft_op_options options = WEFT_OP_OPTIONS_INIT;
};

} // namespace

int main()
{
	static const weft_comm_options comm = WEFT_COMM_OPTIONS_INIT;
	const weft_connect_options connect = WEFT_CONNECT_OPTIONS_INIT;
	const weft_listen_options listen = WEFT_LISTEN_OPTIONS_INIT;
	const weft_lane_info lane = WEFT_LANE_INFO_INIT;
	const weft_peer_info peer = WEFT_PEER_INFO_INIT;
	const weft_region_options region = WEFT_REGION_OPTIONS_INIT;
	const weft_mem_options memory = WEFT_MEM_OPTIONS_INIT;
	struct weft_allocation_info allocation = WEFT_ALLOCATION_INFO_INIT;
	weft_key region_key = {};
	weft_config_key key = WEFT_CONFIG_KEY_INIT;
	const Holder holder{};

	std::puts("1..4");
	report(comm.size == sizeof(comm) && !comm.token && !comm.lane &&
		       connect.size == sizeof(connect) && !connect.cq && !connect.lane &&
		       listen.size == sizeof(listen) && !listen.cq && !listen.lane &&
		       lane.size == sizeof(lane) && !lane.sleeps && peer.size == sizeof(peer) &&
		       !peer.error && holder.options.size == sizeof(holder.options) &&
		       !holder.options.callback && key.size == sizeof(key) && !key.name,
	       "the _INIT macros");
	report(weft_config_describe(0, &key) == 0 && key.name, "C linkage");
	report(region.size == sizeof(region) && !region.memory && memory.size == sizeof(memory) &&
		       !memory.lane && allocation.size == sizeof(allocation) && !allocation.base,
	       "the _INIT macros of regions and memory");
	report(weft_mem_info(&holder, &allocation) == -ENOENT &&
		       weft_region_key(nullptr, &region_key) < 0,
	       "C linkage of regions and memory");
	return 0;
}

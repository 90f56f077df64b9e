#include "drivers/dpdk/ethdev/module.h"

__attribute__((visibility("default"))) const struct nic_ops weft_dpdk_module = {
	.release = WEFT_VERSION,
	.meet = eal_meet,
	.is_eal_started = eal_is_started,
	.start_eal = eal_start,
	.probe = eal_probe,
	.set_alarm = eal_set_alarm,
	.find = port_find,
	.configure = port_configure,
	.start = port_start,
	.stop = port_stop,
	.status = port_status,
	.losses = port_losses,
	.receive = burst_receive,
	.send = burst_send,
	.allocate = burst_allocate,
	.free = burst_free,
};

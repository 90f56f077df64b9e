#include "engine/base/config_keys.h"

#include "engine/base/clock.h"

#define KIB UINT64_C(1024)
#define DAY (SECOND * 24 * 3600)

/* A key is named after its field in struct settings. */
#define FIELD(field)                                                \
	.name = #field, .offset = offsetof(struct settings, field), \
	.size = sizeof(((struct settings *)NULL)->field)

static const struct config_word poll_modes[] = {
	{ "adaptive", POLL_ADAPTIVE },
	{ "busy", POLL_BUSY },
	{ "manual", POLL_MANUAL },
	{ NULL, 0 },
};

static const struct config_word drivers[] = {
	{ "shm", 0 }, { "tcp", 1 }, { "verbs", 2 }, { "dpdk", 3 }, { NULL, 0 },
};

static const struct config_word launchers[] = {
	{ "auto", LAUNCHER_AUTO },
	{ "none", LAUNCHER_NONE },
	{ "variables", LAUNCHER_VARIABLES },
	{ "torchrun", LAUNCHER_TORCHRUN },
	{ "pmix", LAUNCHER_PMIX },
	{ "pmi", LAUNCHER_PMI },
	{ "slurm", LAUNCHER_SLURM },
	{ "kubernetes", LAUNCHER_KUBERNETES },
	{ NULL, 0 },
};

static const struct config_word agents[] = {
	{ "auto", AGENT_AUTO },
	{ "device", AGENT_DEVICE },
	{ "cpu", AGENT_CPU },
	{ NULL, 0 },
};

static const struct config_word gpu_routes[] = {
	{ "auto", GPU_ROUTE_AUTO },	 { "dma-buf", GPU_ROUTE_DMA_BUF },
	{ "dmabuf", GPU_ROUTE_DMA_BUF }, { "peermem", GPU_ROUTE_PEER_MEMORY },
	{ "no", GPU_ROUTE_NONE },	 { "off", GPU_ROUTE_NONE },
	{ "none", GPU_ROUTE_NONE },	 { NULL, 0 },
};

static const struct config_word roce_versions[] = {
	{ "auto", ROCE_AUTO }, { "1", ROCE_V1 },  { "v1", ROCE_V1 },
	{ "2", ROCE_V2 },      { "v2", ROCE_V2 }, { NULL, 0 },
};

static const struct config_word log_levels[] = {
	{ "none", LOG_NONE },	 { "off", LOG_NONE },  { "error", LOG_ERROR }, { "warn", LOG_WARN },
	{ "warning", LOG_WARN }, { "info", LOG_INFO }, { "debug", LOG_DEBUG }, { NULL, 0 },
};

static const struct config_word yes_or_no[] = {
	{ "yes", true },  { "on", true },     { "true", true }, { "1", true }, { "no", false },
	{ "off", false }, { "false", false }, { "0", false },	{ NULL, 0 },
};

/* Keep each section's keys together. config/weft.conf and docs/configuration.md list them too. */
static const struct config_key keys[] = {
	{
		FIELD(engine.threads),
		.type = &config_count_or_auto,
		.min = 1,
		.max = LANES_MAX,
		.default_value = "auto",
		.help = "Progress threads, from 1 to 64. auto starts one for each CPU listed in "
			"engine.cpus, or else one.",
	},
	{
		FIELD(engine.cpus),
		.type = &config_cpus,
		.default_value = "auto",
		.help = "CPUs for the progress threads: auto picks free ones from those that the "
			"process may use, none leaves the threads unpinned, and a list such as "
			"2,4-7 gives them out in order.",
	},
	{
		FIELD(engine.poll),
		.type = &config_choice,
		.words = poll_modes,
		.default_value = "adaptive",
		.help = "How progress threads wait for work: adaptive spins briefly and then "
			"sleeps, busy never sleeps, and manual starts no thread, so the program "
			"steps the engine itself.",
	},
	{
		FIELD(engine.drivers),
		.type = &config_choice_list,
		.words = drivers,
		.default_value = "auto",
		.help = "Drivers that may carry data, in order of preference, out of shm, tcp, "
			"verbs and dpdk. Those that this build lacks are logged and skipped. auto "
			"means every driver of this build, fastest first: shm, verbs, dpdk, tcp. "
			"An entry such as !verbs leaves one out.",
	},
	{
		FIELD(engine.peer_timeout),
		.type = &config_timeout,
		.min = 100 * MILLISECOND,
		.max = DAY,
		.default_value = "10s",
		.help = "Requests fail when their peer has been silent this long. From 100ms to "
			"24h.",
	},
	{
		FIELD(engine.failover_time),
		.type = &config_timeout,
		.min = 30 * MILLISECOND,
		.max = DAY,
		.default_value = "750ms",
		.help = "How long traffic stalls, at most, before it leaves a link that has gone "
			"silent while another works. Half of engine.peer_timeout is used if that "
			"is less. From 30ms to 24h.",
	},
	{
		FIELD(engine.standby),
		.type = &config_switch,
		.words = yes_or_no,
		.default_value = "yes",
		.help = "Whether a connection keeps a tcp link in reserve: behind verbs or dpdk, "
			"or on another interface. Both sides must allow it, and have tcp among "
			"their drivers.",
	},
	{
		FIELD(engine.start_timeout),
		.type = &config_timeout,
		.min = 100 * MILLISECOND,
		.max = DAY,
		.default_value = "60s",
		.help = "How long a job waits for ranks that have not started. From 100ms to 24h.",
	},
	{
		FIELD(engine.spin),
		.type = &config_short_time,
		.max = SECOND,
		.default_value = "200us",
		.help = "How long a waiter or an adaptive progress thread polls without finding "
			"work before it sleeps. From 0 to 1s.",
	},
	{
		FIELD(engine.receive_credit),
		.type = &config_size,
		.min = 64 * KIB,
		.max = KIB * KIB * KIB,
		.default_value = "4M",
		.help = "Bytes of unreceived eager messages that one peer may make this process "
			"buffer. Beyond that, its sends wait for their receives. From 64K to 1G.",
	},
	{
		FIELD(engine.log),
		.type = &config_choice,
		.words = log_levels,
		.default_value = "warn",
		.help = "How much to log: none, error, warn, info or debug.",
	},
	{
		FIELD(job.launcher),
		.type = &config_choice,
		.words = launchers,
		.default_value = "auto",
		.help = "Who says which rank this process is: auto takes the first whose "
			"variables are set, out of variables (WEFT_RANK), torchrun, pmix, pmi, "
			"slurm and kubernetes. none makes the process a job of its own.",
	},
	{
		FIELD(job.root_port),
		.type = &config_count_or_auto,
		.min = 1,
		.max = UINT16_MAX,
		.default_value = "auto",
		.help = "The port where rank 0 awaits the others under torchrun, plain srun and "
			"Kubernetes, from 1 to 65535. auto derives one from 21000 to 28999 from "
			"the job.",
	},
	{
		FIELD(shm.single_copy),
		.type = &config_switch,
		.words = yes_or_no,
		.default_value = "yes",
		.help = "Whether a large message may be read with process_vm_readv when its sender "
			"has no CPU to spare: yes or no.",
	},
	{
		FIELD(shm.direct_copy),
		.type = &config_switch,
		.words = yes_or_no,
		.default_value = "yes",
		.help = "Whether this process and its peers may map each other's engine-allocated "
			"memory, read-only, to copy straight out of it: yes or no.",
	},
	{
		FIELD(shm.other_users),
		.type = &config_switch,
		.words = yes_or_no,
		.default_value = "no",
		.help = "Whether to share memory with a peer that runs as another user. Both "
			"sides must allow it.",
	},
	{
		FIELD(tcp.interfaces),
		.type = &config_interfaces,
		.default_value = "auto",
		.help = "Network interfaces to use, in order of preference: names such as eth0 or "
			"ens*, or subnets such as 10.0.0.0/8 or fd00::/64. auto means all but "
			"loopback, with container and VM bridges last. An entry such as !docker* "
			"leaves out what it matches.",
	},
	{
		FIELD(tcp.port_range),
		.type = &config_ports,
		.default_value = "any",
		.help = "Ports for listeners that need no particular one: a range such as "
			"40000-40100, one port, or any.",
	},
	{
		FIELD(tcp.advertise),
		.type = &config_host,
		.default_value = "auto",
		.help = "A host name or IP address, without a port, that peers should dial to "
			"reach this process. auto gives them the addresses of tcp.interfaces.",
	},
	{
		FIELD(tcp.links),
		.type = &config_count,
		.min = 1,
		.max = LINKS_MAX,
		.default_value = "1",
		.help = "Sockets per connection, from 1 to 8. Large messages are striped over "
			"them, and the connection survives losing all but one. The larger of the "
			"two sides' values is used.",
	},
	{
		FIELD(tcp.send_buffer),
		.type = &config_size_or_auto,
		.min = 4 * KIB,
		.max = KIB * KIB * KIB,
		.default_value = "auto",
		.help = "Each socket's send buffer, from 4K to 1G. The kernel caps it at "
			"net.core.wmem_max. auto lets the kernel tune it.",
	},
	{
		FIELD(tcp.receive_buffer),
		.type = &config_size_or_auto,
		.min = 4 * KIB,
		.max = KIB * KIB * KIB,
		.default_value = "auto",
		.help = "Each socket's receive buffer, from 4K to 1G. The kernel caps it at "
			"net.core.rmem_max. auto lets the kernel tune it.",
	},
	{
		FIELD(verbs.devices),
		.type = &config_devices,
		.default_value = "auto",
		.help = "RDMA devices to use, in order of preference: names such as mlx5_0 or "
			"patterns such as mlx5_*, each with an optional port, as in mlx5_0:1. auto "
			"means every port of every device. An entry such as !mlx5_2 leaves out "
			"what it matches. At most 16 ports are used.",
	},
	{
		FIELD(verbs.rails),
		.type = &config_count,
		.min = 1,
		.max = LINKS_MAX,
		.default_value = "8",
		.help = "The most ports that one connection uses, from 1 to 8, nearest to its "
			"progress thread first. The smaller of the two sides' values is used.",
	},
	{
		FIELD(verbs.queue_pairs),
		.type = &config_count,
		.min = 1,
		.max = QUEUE_PAIRS_MAX,
		.default_value = "1",
		.help = "Queue pairs per rail, from 1 to 8, to spread large transfers over ECMP "
			"paths. The larger of the two sides' values is used.",
	},
	{
		FIELD(verbs.gid_index),
		.type = &config_index_or_auto,
		.max = UINT8_MAX,
		.default_value = "auto",
		.help = "Which of a port's GIDs to use, from 0 to 255. auto prefers a routable "
			"RoCE v2 GID, IPv4 first, unless verbs.roce_version or verbs.subnets "
			"prefers another.",
	},
	{
		FIELD(verbs.roce_version),
		.type = &config_choice,
		.words = roce_versions,
		.default_value = "auto",
		.help = "The RoCE version to prefer when verbs.gid_index is auto: auto, 1 or 2. A "
			"port that lacks it uses the other.",
	},
	{
		FIELD(verbs.subnets),
		.type = &config_subnets,
		.default_value = "auto",
		.help = "Subnets whose GIDs to prefer when verbs.gid_index is auto, the best "
			"first, such as 10.0.0.0/8 or ::/0. A port that has none of them uses "
			"another GID.",
	},
	{
		FIELD(verbs.service_level),
		.type = &config_count,
		.max = 15,
		.default_value = "0",
		.help = "The service level of all traffic, from 0 to 15.",
	},
	{
		FIELD(verbs.traffic_class),
		.type = &config_count,
		.max = UINT8_MAX,
		.default_value = "0",
		.help = "The traffic class of all traffic, from 0 to 255. On RoCE it is the DSCP "
			"times 4.",
	},
	{
		FIELD(verbs.pkey),
		.type = &config_pkey,
		.default_value = "auto",
		.help = "The partition key, such as 0x8001; without 0x it is decimal. auto leaves "
			"the choice to verbs.pkey_index.",
	},
	{
		FIELD(verbs.pkey_index),
		.type = &config_index_or_auto,
		.max = UINT16_MAX,
		.default_value = "auto",
		.help = "Which entry of a port's partition table to use when verbs.pkey is auto, "
			"from 0 to 65535. auto takes the first.",
	},
	{
		FIELD(verbs.timeout),
		.type = &config_exponent,
		.min = 1,
		.max = 31,
		.default_value = "16",
		.help = "The device resends a packet after 4.096us times 2 to this power, from 1 "
			"to 31. 16 is 268ms.",
	},
	{
		FIELD(verbs.retries),
		.type = &config_count,
		.max = 7,
		.default_value = "6",
		.help = "Resends before a link fails, from 0 to 7.",
	},
	{
		FIELD(verbs.relaxed_ordering),
		.type = &config_switch,
		.words = yes_or_no,
		.default_value = "yes",
		.help = "Whether payload memory uses PCIe relaxed ordering, where the device has "
			"it: yes or no.",
	},
	{
		FIELD(verbs.receive_buffers),
		.type = &config_count,
		.min = 64,
		.max = 16384,
		.default_value = "512",
		.help = "How many 16K buffers each progress thread keeps per port, shared by all "
			"peers. From 64 to 16384.",
	},
	{
		FIELD(verbs.register_above),
		.type = &config_size_or_auto,
		.min = 64 * KIB,
		.max = KIB * KIB * KIB,
		.default_value = "auto",
		.help = "An unregistered piece of at least this size is registered for its "
			"transfer, and a smaller one is copied. From 64K to 1G; pieces are at most "
			"2M, so more than that means always copy. auto times both ways on first "
			"use.",
	},
	{
		FIELD(verbs.atomics),
		.type = &config_choice,
		.words = agents,
		.default_value = "auto",
		.help = "Who applies atomics to this process's memory. device: the first port's "
			"RDMA device, for all peers; an atomic in flight when its link fails ends "
			"with -EIO. cpu: the progress thread, which survives the loss of a rail. "
			"auto is device where the engine has one port, or else cpu.",
	},
	{
		FIELD(verbs.ordered_placement),
		.type = &config_choice,
		.words = agents,
		.default_value = "auto",
		.help = "Who keeps the order of stores on connections with WEFT_CONN_ORDERED, such "
			"as NCCL's. device: the NIC reads messages into place. cpu: they are "
			"copied through bounce buffers. auto is device on NVIDIA (Mellanox) NICs, "
			"and cpu on any other.",
	},
	{
		FIELD(verbs.gpu_direct),
		.type = &config_choice,
		.words = gpu_routes,
		.default_value = "auto",
		.help = "How NICs reach registered GPU memory: dma-buf, peermem (the kernel module "
			"nvidia-peermem), or no, which stages it through the host. auto tries them "
			"in that order.",
	},
	{
		FIELD(dpdk.eal),
		.type = &config_eal,
		.default_value = "none",
		.help = "Arguments for DPDK's EAL, such as -a 0000:41:00.0. Those that place "
			"threads, such as -l, are ignored: engine.cpus does that. Where the "
			"program has started EAL itself, only the devices named here are added.",
	},
	{
		FIELD(dpdk.address),
		.type = &config_ip_in_subnet,
		.default_value = "none",
		.help = "The port's IPv4 address and the length of its subnet, such as "
			"10.0.0.1/24. Each process needs its own. Without one the driver is off.",
	},
	{
		FIELD(dpdk.port),
		.type = &config_device_name,
		.default_value = "auto",
		.help = "The port to drive: its name, such as 0000:41:00.0 or net_memif0, or its "
			"number. auto takes the one device that dpdk.eal names, or else the only "
			"port.",
	},
	{
		FIELD(dpdk.mtu),
		.type = &config_count,
		.min = MTU_MIN,
		.max = MTU_MAX,
		.default_value = "1500",
		.help = "The longest IP packet, from 576 to 16000. 9000 is faster where every "
			"switch allows it. The smaller of the two sides' values is used.",
	},
	{
		FIELD(dpdk.gateway),
		.type = &config_ip,
		.default_value = "none",
		.help = "The router that leads to peers outside the subnet of dpdk.address.",
	},
	{
		FIELD(dpdk.queues),
		.type = &config_count_or_auto,
		.min = 1,
		.max = LANES_MAX,
		.default_value = "auto",
		.help = "Queue pairs on the port, from 1 to 64. auto gives each progress thread "
			"its own as far as the device allows.",
	},
	{
		FIELD(dpdk.buffers),
		.type = &config_count,
		.min = 1024,
		.max = 65536,
		.default_value = "4096",
		.help = "Packet buffers in each queue pair's mempool, from 1024 to 65536.",
	},
	{
		FIELD(dpdk.target_delay),
		.type = &config_short_time,
		.min = MICROSECOND,
		.max = SECOND,
		.default_value = "50us",
		.help = "About how long a queue in the network the senders allow before they slow "
			"down. Give all hosts the same value. From 1us to 1s.",
	},
	{
		FIELD(dpdk.inject_loss),
		.type = &config_share,
		.max = MILLION / 2,
		.default_value = "0",
		.help = "For tests: the share of arriving packets to drop at random, up to 50%.",
	},
	{
		FIELD(cuda.staging),
		.type = &config_size,
		.min = KIB * KIB,
		.max = 4 * KIB * KIB * KIB,
		.default_value = "32M",
		.help = "Pinned host memory for copies to and from GPUs, taken by the first engine "
			"of a process that needs any. Past it, copies are slower. From 1M to 4G.",
	},
	{
		FIELD(cuda.copy_kernel),
		.type = &config_switch,
		.words = yes_or_no,
		.default_value = "no",
		.help = "Whether a kernel copies short messages on CUDA streams. It is faster, but "
			"can deadlock: loading it waits for the GPU to drain, and each copy needs "
			"room for a thread block.",
	},
	{
		FIELD(nccl.accept_timeout),
		.type = &config_timeout,
		.min = 100 * MILLISECOND,
		.max = DAY,
		.default_value = "600s",
		.help = "How long the NCCL plugin's accept waits for a listener's first "
			"connection. From 100ms to 24h.",
	},
	{
		FIELD(security.key_file),
		.type = &config_path,
		.default_value = "none",
		.help = "A file of 16 to 4096 secret bytes, which every peer must prove that it "
			"has too. It is refused if any user can read or change it.",
	},
	{
		FIELD(telemetry.enable),
		.type = &config_switch,
		.words = yes_or_no,
		.default_value = "yes",
		.help = "Whether the process's own user can read its figures, with weft-info or "
			"dpdk-telemetry.py.",
	},
};

unsigned int config_key_count(void)
{
	return ARRAY_SIZE(keys);
}

const struct config_key *config_key_at(unsigned int index)
{
	return index < ARRAY_SIZE(keys) ? &keys[index] : NULL;
}

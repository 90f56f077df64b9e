/* The effective value of every config key. Plain data: copy it freely. */
#ifndef ENGINE_BASE_SETTINGS_H
#define ENGINE_BASE_SETTINGS_H

#include "engine/base/log.h"
#include "engine/base/name_list.h"

#include <stdbool.h>
#include <stdint.h>

enum {
	LANES_MAX = 64,
	LINKS_MAX = 8,
	QUEUE_PAIRS_MAX = 8,
	CPU_LIST_MAX = 1024,
	HOST_NAME_BYTES = 256,
	EAL_TEXT_BYTES = 2048,
	DEVICE_NAME_BYTES = 64,
	PATH_BYTES = 1024,
	MTU_MIN = 576,
	MTU_MAX = 16000,
	MILLION = 1000000,
};

enum poll_mode {
	POLL_ADAPTIVE,
	POLL_BUSY,
	POLL_MANUAL,
};

enum launcher {
	LAUNCHER_AUTO,
	LAUNCHER_NONE,
	LAUNCHER_VARIABLES,
	LAUNCHER_TORCHRUN,
	LAUNCHER_PMIX,
	LAUNCHER_PMI,
	LAUNCHER_SLURM,
	LAUNCHER_KUBERNETES,
};

/* Who does what either an RDMA device or the CPU can. */
enum agent {
	AGENT_AUTO,
	AGENT_DEVICE,
	AGENT_CPU,
};

enum gpu_route {
	GPU_ROUTE_AUTO,
	GPU_ROUTE_DMA_BUF,
	GPU_ROUTE_PEER_MEMORY,
	GPU_ROUTE_NONE,
};

enum roce_version {
	ROCE_AUTO,
	ROCE_V1,
	ROCE_V2,
};

/* "auto", for a number that may be 0. */
#define SETTING_AUTO UINT64_MAX

struct cpu_choice {
	enum {
		CPUS_AUTO,
		CPUS_NONE,
		CPUS_LISTED
	} mode;
	uint32_t count;
	uint16_t cpus[CPU_LIST_MAX]; /* in the order written, without repeats */
};

/* Both are 0 for "any". */
struct port_range {
	uint16_t first, last;
};

/* In host order. All zeroes for "none". */
struct ip_in_subnet {
	uint32_t ip, prefix_bits;
};

/* Times are in nanoseconds and sizes in bytes. */
struct settings {
	struct {
		uint64_t threads; /* 0 for "auto": one per listed CPU, else one */
		struct cpu_choice cpus;
		enum poll_mode poll;
		struct name_list drivers; /* in lower case */
		uint64_t peer_timeout;
		uint64_t failover_time;
		bool standby;
		uint64_t start_timeout;
		uint64_t spin;
		uint64_t receive_credit;
		enum log_level log;
	} engine;
	struct {
		enum launcher launcher;
		uint64_t root_port; /* 0 for "auto" */
	} job;
	struct {
		bool single_copy;
		bool direct_copy;
		bool other_users;
	} shm;
	struct {
		struct name_list interfaces;
		struct port_range port_range;
		char advertise[HOST_NAME_BYTES]; /* a bare host, no brackets; empty for "auto" */
		uint64_t links;
		uint64_t send_buffer, receive_buffer; /* or SETTING_AUTO */
	} tcp;
	struct {
		struct name_list devices; /* patterns, each with an optional ":port" */
		uint64_t rails;
		uint64_t queue_pairs;
		uint64_t gid_index; /* or SETTING_AUTO */
		enum roce_version roce_version;
		struct name_list subnets; /* without exclusions */
		uint64_t service_level;
		uint64_t traffic_class;
		uint64_t pkey;	     /* or SETTING_AUTO */
		uint64_t pkey_index; /* or SETTING_AUTO */
		uint64_t timeout;    /* 4.096 us times 2 to this power */
		uint64_t retries;
		bool relaxed_ordering;
		uint64_t receive_buffers;
		uint64_t register_above; /* or SETTING_AUTO */
		enum agent atomics;
		enum agent ordered_placement;
		enum gpu_route gpu_direct;
	} verbs;
	struct {
		char eal[EAL_TEXT_BYTES]; /* empty for "none" */
		struct ip_in_subnet address;
		char port[DEVICE_NAME_BYTES]; /* empty for "auto" */
		uint64_t mtu;
		uint32_t gateway; /* 0 for "none" */
		uint64_t queues;  /* 0 for "auto" */
		uint64_t buffers;
		uint64_t target_delay;
		uint64_t inject_loss; /* per MILLION */
	} dpdk;
	struct {
		uint64_t staging;
		bool copy_kernel;
	} cuda;
	struct {
		uint64_t accept_timeout;
	} nccl;
	struct {
		char key_file[PATH_BYTES]; /* empty for "none" */
	} security;
	struct {
		bool enable;
	} telemetry;
};

static inline unsigned int settings_lanes(const struct settings *settings)
{
	if (settings->engine.threads)
		return (unsigned int)settings->engine.threads;
	return settings->engine.cpus.mode == CPUS_LISTED ? settings->engine.cpus.count : 1;
}

#endif

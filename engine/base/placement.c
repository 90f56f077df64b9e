/*
 * A process claims a CPU by binding an abstract Unix socket named after it, which the kernel
 * releases however the process ends. Once every CPU has a claim at one level, threads take claims
 * at the next, and so share the CPUs evenly.
 */
#include "engine/base/placement.h"

#include "engine/base/fd.h"

#include <errno.h>
#include <hwloc.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

enum {
	CLAIM_LEVELS = 8
};

struct planner {
	hwloc_topology_t topology; /* NULL: cores and nodes are unknown */
	hwloc_bitmap_t allowed;
	hwloc_bitmap_t unused; /* allowed, and not yet in this plan */
	hwloc_const_bitmap_t near;
	int probe_fd;
};

struct search {
	unsigned int level;
	bool near, whole_core;
};

static socklen_t name_claim(int cpu, unsigned int level, struct sockaddr_un *name)
{
	int length;

	*name = (struct sockaddr_un){ .sun_family = AF_UNIX };
	length = snprintf(name->sun_path + 1, sizeof(name->sun_path) - 1, "weft/cpu/%d/%u", cpu,
			  level);
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* Looks by connecting: a trial bind would make the CPU seem taken to another process. */
static bool is_claimed(const struct planner *planner, int cpu, unsigned int level)
{
	struct sockaddr_un name;
	socklen_t length = name_claim(cpu, level, &name);

	return connect(planner->probe_fd, (struct sockaddr *)&name, length) == 0;
}

static bool claim(int cpu, unsigned int level, struct placement *placement)
{
	struct sockaddr_un name;
	socklen_t length = name_claim(cpu, level, &name);
	int fd = fd_socket(AF_UNIX, SOCK_DGRAM);

	/* Nobody reads this socket, so nothing may queue on it. */
	if (fd < 0 || shutdown(fd, SHUT_RD) < 0 || bind(fd, (struct sockaddr *)&name, length) < 0) {
		fd_close(&fd);
		return false;
	}
	placement->cpu = cpu;
	placement->claim_fd = fd;
	placement->own_cpu = level == 0;
	return true;
}

static int load_topology(hwloc_topology_t topology, hwloc_bitmap_t allowed)
{
	unsigned long flags = HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING;

#if HWLOC_API_VERSION >= 0x00020800
	flags |= HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
		 HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS;
#endif
	hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
	hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
	if (hwloc_topology_set_flags(topology, flags) < 0 || hwloc_topology_load(topology) < 0)
		return fail_errno("hwloc cannot load the topology");
	/* With a topology from HWLOC_XMLFILE, say, hwloc would report every CPU as allowed. */
	if (!hwloc_topology_is_thissystem(topology))
		return fail(-ENODEV, "hwloc was given a topology without HWLOC_THISSYSTEM=1");
	if (hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_PROCESS) < 0)
		return fail_errno("hwloc cannot read the process's CPU binding");
	if (hwloc_bitmap_iszero(allowed))
		return fail(-ENODEV, "hwloc's topology has none of the process's CPUs");
	return 0;
}

static int read_affinity(hwloc_bitmap_t allowed)
{
	struct cpu_mask mask = { 0 };

	if (sched_getaffinity(0, sizeof(mask), mask.sets) < 0)
		return fail_errno("cannot read the process's CPU affinity");
	hwloc_bitmap_zero(allowed);
	for (unsigned int cpu = 0; cpu < KERNEL_CPUS_MAX; cpu++) {
		if (CPU_ISSET_S(cpu, sizeof(mask), mask.sets) && hwloc_bitmap_set(allowed, cpu) < 0)
			return fail(-ENOMEM, "out of memory placing progress threads");
	}
	return 0;
}

static int find_allowed_cpus(struct planner *planner)
{
	hwloc_topology_t topology;

	if (hwloc_topology_init(&topology) < 0) {
		fail_errno("hwloc cannot start");
	} else if (load_topology(topology, planner->allowed) < 0) {
		hwloc_topology_destroy(topology);
	} else {
		planner->topology = topology;
		return 0;
	}
	log_write(LOG_WARN, "%s; placing threads without regard to cores or NUMA nodes",
		  failure_text());
	return read_affinity(planner->allowed);
}

static hwloc_obj_t find_cpu(const struct planner *planner, int cpu)
{
	if (!planner->topology || cpu < 0)
		return NULL;
	return hwloc_get_pu_obj_by_os_index(planner->topology, (unsigned int)cpu);
}

static int node_of(const struct planner *planner, int cpu)
{
	hwloc_obj_t unit = find_cpu(planner, cpu);

	return unit ? hwloc_bitmap_first(unit->nodeset) : -1;
}

/* Returns NULL unless the node has a CPU that we may use. */
static hwloc_const_bitmap_t cpus_of_node(const struct planner *planner, int node)
{
	hwloc_obj_t found;

	if (!planner->topology || node < 0)
		return NULL;
	found = hwloc_get_numanode_obj_by_os_index(planner->topology, (unsigned int)node);
	return found && hwloc_bitmap_intersects(found->cpuset, planner->allowed) ? found->cpuset
										 : NULL;
}

static hwloc_const_bitmap_t find_near_cpus(const struct planner *planner, int near_node)
{
	hwloc_const_bitmap_t near = cpus_of_node(planner, near_node);

	if (!near)
		near = cpus_of_node(planner, node_of(planner, sched_getcpu()));
	return near ? near : planner->allowed;
}

static bool has_claimed_sibling(const struct planner *planner, int cpu, unsigned int level)
{
	hwloc_obj_t unit = find_cpu(planner, cpu);
	hwloc_obj_t core =
		unit ? hwloc_get_ancestor_obj_by_type(planner->topology, HWLOC_OBJ_CORE, unit)
		     : NULL;

	if (!core)
		return false;
	for (int sibling = hwloc_bitmap_first(core->cpuset); sibling >= 0;
	     sibling = hwloc_bitmap_next(core->cpuset, sibling)) {
		if (sibling != cpu && is_claimed(planner, sibling, level))
			return true;
	}
	return false;
}

/* Highest first, because interrupts and applications tend to gather on the lowest CPUs. */
static bool claim_highest(const struct planner *planner, struct search search,
			  struct placement *placement)
{
	for (int cpu = hwloc_bitmap_last(planner->unused); cpu >= 0; cpu--) {
		bool is_near = hwloc_bitmap_isset(planner->near, (unsigned int)cpu);

		if (!hwloc_bitmap_isset(planner->unused, (unsigned int)cpu) ||
		    is_near != search.near || is_claimed(planner, cpu, search.level))
			continue;
		if (search.whole_core && has_claimed_sibling(planner, cpu, search.level))
			continue;
		if (claim(cpu, search.level, placement))
			return true;
	}
	return false;
}

static bool claim_best(const struct planner *planner, struct placement *placement)
{
	for (unsigned int level = 0; planner->probe_fd >= 0 && level < CLAIM_LEVELS; level++) {
		const struct search order[] = {
			{ level, .near = true, .whole_core = true },
			{ level, .near = true, .whole_core = false },
			{ level, .near = false, .whole_core = true },
			{ level, .near = false, .whole_core = false },
		};

		for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
			if (claim_highest(planner, order[i], placement))
				return true;
		}
	}
	return false;
}

static int pick_by_pid(hwloc_const_bitmap_t cpus)
{
	int cpu = hwloc_bitmap_first(cpus), count = hwloc_bitmap_weight(cpus);

	for (int skip = count > 1 ? getpid() % count : 0; skip > 0; skip--)
		cpu = hwloc_bitmap_next(cpus, cpu);
	return cpu;
}

static int plan_auto(struct planner *planner, const int *near_nodes, unsigned int count,
		     struct placement *plan)
{
	if (hwloc_bitmap_copy(planner->unused, planner->allowed) < 0)
		return fail(-ENOMEM, "out of memory placing progress threads");
	planner->probe_fd = fd_socket(AF_UNIX, SOCK_DGRAM);
	for (unsigned int i = 0; i < count; i++) {
		planner->near = find_near_cpus(planner, near_nodes[i]);
		if (!claim_best(planner, &plan[i]))
			plan[i].cpu = pick_by_pid(planner->unused);
		hwloc_bitmap_clr(planner->unused, (unsigned int)plan[i].cpu);
		if (hwloc_bitmap_iszero(planner->unused))
			hwloc_bitmap_copy(planner->unused, planner->allowed);
	}
	fd_close(&planner->probe_fd);
	return 0;
}

static int check_listed(const struct planner *planner, const struct cpu_choice *choice)
{
	char allowed[LOG_LINE_MAX / 2];

	for (uint32_t i = 0; i < choice->count; i++) {
		if (hwloc_bitmap_isset(planner->allowed, choice->cpus[i]))
			continue;
		hwloc_bitmap_list_snprintf(allowed, sizeof(allowed), planner->allowed);
		return fail(-EINVAL,
			    "engine.cpus lists CPU %u, but this process may run only on %s; list "
			    "CPUs from that set, or use auto",
			    choice->cpus[i], allowed);
	}
	return 0;
}

static int plan_listed(const struct planner *planner, const struct cpu_choice *choice,
		       unsigned int count, struct placement *plan)
{
	int rc = check_listed(planner, choice);

	if (choice->count == 0)
		return fail(-EINVAL, "engine.cpus lists no CPU");
	for (unsigned int i = 0; rc == 0 && i < count; i++) {
		bool is_listed_again = i + choice->count < count;

		plan[i].cpu = choice->cpus[i % choice->count];
		for (unsigned int level = 0; level < CLAIM_LEVELS; level++) {
			if (claim(plan[i].cpu, level, &plan[i]))
				break;
		}
		if (is_listed_again)
			plan[i].own_cpu = false;
	}
	return rc;
}

static int make_plan(struct planner *planner, const struct cpu_choice *choice,
		     const int *near_nodes, unsigned int count, struct placement *plan)
{
	int rc = find_allowed_cpus(planner);

	if (rc == 0 && choice->mode == CPUS_AUTO)
		rc = plan_auto(planner, near_nodes, count, plan);
	else if (rc == 0 && choice->mode == CPUS_LISTED)
		rc = plan_listed(planner, choice, count, plan);

	for (unsigned int i = 0; rc == 0 && i < count; i++) {
		bool has_spare_cpu = (unsigned int)hwloc_bitmap_weight(planner->allowed) > count;

		plan[i].numa_node = node_of(planner, plan[i].cpu);
		plan[i].own_cpu = has_spare_cpu && (plan[i].own_cpu || choice->mode == CPUS_NONE);
	}
	return rc;
}

int placement_plan(const struct cpu_choice *choice, const int *near_nodes, unsigned int count,
		   struct placement *plan)
{
	struct planner planner = { .allowed = hwloc_bitmap_alloc(),
				   .unused = hwloc_bitmap_alloc() };
	int rc;

	for (unsigned int i = 0; i < count; i++)
		plan[i] = (struct placement){ .cpu = -1, .numa_node = -1, .claim_fd = -1 };
	if (planner.allowed && planner.unused)
		rc = make_plan(&planner, choice, near_nodes, count, plan);
	else
		rc = fail(-ENOMEM, "out of memory placing progress threads");

	if (planner.topology)
		hwloc_topology_destroy(planner.topology);
	hwloc_bitmap_free(planner.unused);
	hwloc_bitmap_free(planner.allowed);
	return rc;
}

void placement_release(struct placement *placement)
{
	fd_close(&placement->claim_fd);
}

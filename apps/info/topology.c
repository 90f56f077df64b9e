#include "parts.h"

#include "tool.h"

#include <errno.h>
#include <hwloc.h>
#include <stdlib.h>
#include <string.h>

static json_t *cpu_list(hwloc_const_bitmap_t cpus)
{
	json_t *list = NULL;
	char *text;

	if (hwloc_bitmap_list_asprintf(&text, cpus) >= 0) {
		list = json_string(text);
		free(text);
	}
	return list;
}

static json_t *describe_nodes(hwloc_topology_t topology, hwloc_const_bitmap_t allowed)
{
	json_t *nodes = json_array();
	hwloc_obj_t node = NULL;

	while ((node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node)))
		json_array_append_new(nodes,
				      json_pack("{si so sI sb}", "node", (int)node->os_index,
						"cpus", cpu_list(node->cpuset), "memory_bytes",
						(json_int_t)node->attr->numanode.local_memory,
						"has_allowed_cpu",
						hwloc_bitmap_intersects(node->cpuset, allowed)));
	return nodes;
}

static json_t *describe(hwloc_topology_t topology, hwloc_bitmap_t allowed)
{
	/* The nodes that a cgroup keeps from this process are the ones worth showing. */
	if (hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) < 0 ||
	    hwloc_topology_load(topology) < 0 ||
	    hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_PROCESS) < 0)
		return NULL;
	return json_pack("{si si si so si so}", "packages",
			 hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PACKAGE), "cores",
			 hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE), "cpus",
			 hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU), "allowed_cpus",
			 cpu_list(allowed), "allowed_cpu_count", hwloc_bitmap_weight(allowed),
			 "nodes", describe_nodes(topology, allowed));
}

void topology_describe(json_t *report)
{
	hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
	hwloc_topology_t topology;
	json_t *described = NULL;

	if (allowed && hwloc_topology_init(&topology) == 0) {
		described = describe(topology, allowed);
		hwloc_topology_destroy(topology);
	}
	if (!described)
		complain("hwloc cannot load the topology: %s", strerror(errno));
	json_object_set_new(report, "topology", described ? described : json_null());
	hwloc_bitmap_free(allowed);
}

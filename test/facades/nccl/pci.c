/* Devices that sit on a PCI bus, in the guest with two NUMA nodes. */
#include "test/facades/nccl/host/net_case.h"
#include "test/verbs/fabric.h"

#include <limits.h>

static bool is_at(int device, int node)
{
	char expected[PATH_MAX], *path = NULL;
	bool fits;

	CHECK(realpath(text("/sys/bus/pci/devices/%s", nic_on[node]), expected) != NULL);
	if (table_is(V2))
		CHECK_OK(((int (*)(int, char **))member_of(PCI_PATH))(device, &path));
	else if (properties_of(device).pci_path)
		path = strdup(properties_of(device).pci_path);
	fits = path && strcmp(path, expected) == 0;
	free(path);
	return fits;
}

static void check_pci_paths(const char *name_on_node_0)
{
	int first;

	open_net();
	CHECK_EQ(count_devices(), NODES);
	first = table_is(V2) ? is_at(1, 0) : device_named(name_on_node_0);
	CHECK(is_at(first, 0));
	CHECK(is_at(!first, 1));
	CHECK(!table_is(V12) ||
	      strcmp(properties_of(fuse(1, 0)).pci_path, properties_of(1).pci_path) == 0);
	CHECK(!getenv("NCCL_NET_MERGE_LEVEL"));
}

NET_CASE(pci_paths_end_in_the_nics_address, V2 | V12 | NEURON_V6, .ranks = 1, .driver = "verbs")
{
	const char *interface;

	add_numa_devices();
	interface = run_in_guest(
		text("cd /sys/bus/pci/devices/%s/virtio*/net; printf %%s *", nic_on[0]));
	CHECK(holds_with("WEFT_VERBS_DEVICES", check_pci_paths, device_on[0]));
	CHECK(holds_with("WEFT_TCP_INTERFACES WEFT_ENGINE_DRIVERS=tcp", check_pci_paths,
			 interface));
}

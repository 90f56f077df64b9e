/* PCI paths in made-up trees, and GUIDs. */
#include "engine/base/net_hardware.h"
#include "test/unit/base/support.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define BRIDGE "pci0000:00/0000:00:1c.0"

static void make_folders(const char *path)
{
	char part[PATH_MAX];

	for (size_t i = 1; i <= strlen(path); i++) {
		snprintf(part, sizeof(part), "%.*s", (int)i, path);
		if (path[i] == '/' || !path[i])
			assert_true(mkdir(part, 0700) == 0 || errno == EEXIST);
	}
}

static void assert_ends_in(const char *text, const char *end)
{
	assert_true(strlen(text) >= strlen(end));
	assert_string_equal(text + strlen(text) - strlen(end), end);
}

static void a_path_is_cut_after_its_last_pci_address(void **state)
{
	static const char *const cases[][2] = {
		{ BRIDGE "/0000:3b:00.1/net/eth0", BRIDGE "/0000:3b:00.1" },
		{ BRIDGE "/0000:3b:00.1", BRIDGE "/0000:3b:00.1" },
		{ BRIDGE "/virtio0/net/eth0", BRIDGE },
		{ BRIDGE "/usb1/1-1/1-1:1.0/net/usb0", BRIDGE },
		{ BRIDGE "/pci10000:00/10000:01:00.0/net/eth0", "/10000:01:00.0" },
		{ BRIDGE "/0000:3b:00.1.extra", BRIDGE },
	};
	char found[PCI_PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		make_folders(cases[i][0]);
		assert_int_equal(symlink(cases[i][0], "link"), 0);
		assert_true(sysfs_pci_path(found, "link"));
		assert_ends_in(found, cases[i][1]);
		assert_int_equal(unlink("link"), 0);
	}
}

static void a_path_that_is_virtual_missing_or_too_long_gives_none(void **state)
{
	char found[PCI_PATH_MAX], deep[PATH_MAX];

	snprintf(deep, sizeof(deep), "%0*d/" BRIDGE, NAME_MAX, 0);
	make_folders(deep);
	make_folders("virtual/net/lo");
	assert_false(sysfs_pci_path(found, "virtual/net/lo"));
	assert_false(sysfs_pci_path(found, "missing/" BRIDGE));
	assert_false(sysfs_pci_path(found, "%s", deep));
	assert_string_equal(found, "");
}

static void a_guid_comes_from_the_hardware_address_or_the_index(void **state)
{
	static const uint8_t mac[] = { 0x0c, 0x42, 0xa1, 0x11, 0x22, 0x33 };
	static const uint8_t ipoib[20] = { [4] = 0xfe, 0x80, [12] = 1, 2, 3, 4, 5, 6, 7, 8 };
	static const uint8_t none[20];

	assert_int_equal(net_hardware_guid(mac, sizeof(mac), 7), 0x0e42a1fffe112233);
	assert_int_equal(net_hardware_guid(ipoib, sizeof(ipoib), 7), 0x0102030405060708);
	for (size_t length = 0; length <= sizeof(none); length++) {
		assert_int_not_equal(net_hardware_guid(none, length, 0), 0);
		assert_int_not_equal(net_hardware_guid(none, length, 1),
				     net_hardware_guid(none, length, 2));
	}
}

/* In the made-up sysfs, loopback sits on a bond of two NICs. */
static void make_sysfs(void)
{
	make_folders("/sys/" BRIDGE "/0000:3b:00.0/net/eth2");
	make_folders("/sys/" BRIDGE "/0000:3b:00.1/net/eth10");
	make_folders("/sys/class/net/lo/lower_bond0");
	make_folders("/sys/class/net/bond0/lower_eth2");
	make_folders("/sys/class/net/bond0/lower_eth10");
	make_folders("/sys/class/net/loop/lower_loop");
	assert_int_equal(symlink("/sys/" BRIDGE "/0000:3b:00.0/net/eth2", "/sys/class/net/eth2"),
			 0);
	assert_int_equal(symlink("/sys/" BRIDGE "/0000:3b:00.1/net/eth10", "/sys/class/net/eth10"),
			 0);
	write_text("/sys/" BRIDGE "/0000:3b:00.0/numa_node", "3\n");
	write_text("/sys/class/net/lo/ifindex", "1\n");
	write_text("/sys/class/net/lo/address", "00:00:00:00:00:00\n");
	write_text("/sys/class/net/lo/speed", "200000\n");
}

static void assert_nothing_is_known(const char *name)
{
	struct net_hardware hardware;

	assert_int_equal(net_hardware_describe(name, &hardware), 0);
	assert_string_equal(hardware.pci_path, "");
	assert_int_equal(hardware.numa_node, -1);
	assert_int_equal(hardware.megabits_per_second, 0);
}

static void sysfs_counts_only_where_it_shows_the_same_interface(void **state)
{
	struct net_hardware hardware;

	if (!enter_namespaces(CLONE_NEWNS | CLONE_NEWNET) ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("tmpfs", "/sys", "tmpfs", 0, NULL) < 0)
		skip();
	make_sysfs();
	assert_int_equal(net_hardware_describe("lo", &hardware), 0);
	assert_string_equal(hardware.pci_path, "/sys/" BRIDGE "/0000:3b:00.0");
	assert_int_equal(hardware.numa_node, 3);
	assert_int_equal(hardware.megabits_per_second, 200000);
	assert_false(net_hardware_pci_path("loop", hardware.pci_path));

	write_text("/sys/class/net/lo/ifindex", "2\n");
	assert_nothing_is_known("lo");
	write_text("/sys/class/net/lo/ifindex", "1\n");
	write_text("/sys/class/net/lo/address", "0c:42:a1:11:22:33\n");
	assert_nothing_is_known("lo");
	assert_nothing_is_known("eth2");
	assert_int_equal(umount("/sys"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_path_is_cut_after_its_last_pci_address),
		cmocka_unit_test(a_path_that_is_virtual_missing_or_too_long_gives_none),
		cmocka_unit_test(a_guid_comes_from_the_hardware_address_or_the_index),
		cmocka_unit_test(sysfs_counts_only_where_it_shows_the_same_interface),
	};

	return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}

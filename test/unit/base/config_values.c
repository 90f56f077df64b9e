/* Single values, through config_set() and config_get(). */
#include "engine/base/clock.h"
#include "engine/base/config_text.h"
#include "test/unit/base/support.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

struct example {
	const char *key, *value, *outcome;
};

static const struct example accepted[] = {
	{ "engine.threads", "AUTO", "auto" },
	{ "engine.threads", " 64 ", "64" },
	{ "engine.threads", "010", "10" },
	{ "engine.cpus", "None", "none" },
	{ "engine.cpus", "2, 4 - 7 9", "2,4-7,9" },
	{ "engine.cpus", "7,3,4,7,5,", "7,3-5" },
	{ "engine.cpus", "4\u20137", "4-7" },
	{ "engine.cpus", "0-1023", "0-1023" },
	{ "ENGINE.Poll", "'Busy'", "busy" },
	{ "engine.poll", "\u201cmanual\u201d\u00a0", "manual" },
	{ "engine.drivers", "TCP shm,tcp", "tcp,shm" },
	{ "engine.drivers", "\"verbs\", \"dpdk\"", "verbs,dpdk" },
	{ "engine.drivers", "auto,!Verbs", "!verbs" },
	{ "engine.drivers", "!verbs tcp '!verbs' verbs", "!verbs,tcp,verbs" },
	{ "engine.peer-timeout", "500ms", "500ms" },
	{ "engine.peer_timeout", "1.5s", "1500ms" },
	{ "engine.peer_timeout", "2m", "120s" },
	{ "engine.peer_timeout", "2 min", "120s" },
	{ "engine.peer_timeout", "30", "30s" },
	{ "engine.peer_timeout", ".1", "100ms" },
	{ "engine.start_timeout", "24h", "24h" },
	{ "engine.spin", "0", "0" },
	{ "engine.spin", "50\u00b5s", "50us" },
	{ "engine.spin", "0.0000015s", "1500ns" },
	{ "engine.receive_credit", "64KiB", "64K" },
	{ "engine.receive_credit", "64 kb", "64K" },
	{ "engine.receive_credit", "1.5M", "1536K" },
	{ "engine.receive_credit", "65537", "65537" },
	{ "engine.receive_credit", "1Gi", "1G" },
	{ "engine.log", "Warning", "warn" },
	{ "engine.log", "off", "none" },
	{ "shm.single_copy", "ON", "yes" },
	{ "shm.single_copy", "true", "yes" },
	{ "shm.single_copy", "1", "yes" },
	{ "shm.single_copy", "0", "no" },
	{ "tcp.interfaces", "enP1s0, ib* eth0.100", "enP1s0,ib*,eth0.100" },
	{ "tcp.interfaces", "10.0.0.0/8 fd00::/64 10.1.2.3", "10.0.0.0/8,fd00::/64,10.1.2.3" },
	{ "tcp.interfaces", "!docker*, AUTO, !::/0", "!docker*,!::/0" },
	{ "tcp.send_buffer", "4k", "4K" },
	{ "tcp.receive_buffer", "1073741824", "1G" },
	{ "tcp.port_range", "40000 - 40100", "40000-40100" },
	{ "tcp.port_range", "65535", "65535" },
	{ "tcp.port_range", "0", "any" },
	{ "dpdk.eal", "None", "none" },
	{ "dpdk.eal", "\"-l 2 --no-huge -m256 --vdev=net_tap0 --\"",
	  "-l 2 --no-huge -m256 --vdev=net_tap0 --" },
	{ "dpdk.eal", "--allow 41:00.0 --huge-dir '/mnt/a b'",
	  "--allow 41:00.0 --huge-dir '/mnt/a b'" },
	{ "dpdk.eal", "--socket-mem 0,1024 --log-level pmd.*:debug",
	  "--socket-mem 0,1024 --log-level pmd.*:debug" },
	{ "dpdk.address", "10.0.0.1 / 24", "10.0.0.1/24" },
	{ "dpdk.address", "10.0.0.0/31", "10.0.0.0/31" },
	{ "dpdk.gateway", "NONE", "none" },
	{ "dpdk.port", "0000:41:00.0", "0000:41:00.0" },
	{ "dpdk.inject_loss", "1 %", "1%" },
	{ "dpdk.inject_loss", "0.25%", "2500ppm" },
	{ "tcp.advertise", "[fd00::1]", "fd00::1" },
	{ "tcp.advertise", "fd00::1:80", "fd00::1:80" },
	{ "tcp.advertise", "Node-1.example", "Node-1.example" },
	{ "tcp.links", "8", "8" },
	{ "verbs.devices", "mlx5_0:1, mlx5_* rocep1s0f0:255", "mlx5_0:1,mlx5_*,rocep1s0f0:255" },
	{ "verbs.devices", "mlx5_[0-3]:2,mlx5_[!4],*:1", "mlx5_[0-3]:2,mlx5_[!4],*:1" },
	{ "verbs.devices", "mlx5_* !mlx5_2:1 !mlx5_[!0-3]", "mlx5_*,!mlx5_2:1,!mlx5_[!0-3]" },
	{ "verbs.roce_version", "1", "1" },
	{ "verbs.roce_version", "V2", "2" },
	{ "verbs.subnets", "10.0.0.0/8, ::/0 10.1.2.3", "10.0.0.0/8,::/0,10.1.2.3" },
	{ "verbs.pkey_index", "0", "0" },
	{ "verbs.pkey_index", "65535", "65535" },
	{ "verbs.rails", "1", "1" },
	{ "verbs.queue-pairs", "8", "8" },
	{ "verbs.gid_index", "0", "0" },
	{ "verbs.gid_index", "255", "255" },
	{ "verbs.gid_index", "Auto", "auto" },
	{ "verbs.service_level", "15", "15" },
	{ "verbs.traffic_class", "106", "106" },
	{ "verbs.pkey", "0xFFFF", "0xffff" },
	{ "verbs.pkey", "0X1", "0x0001" },
	{ "verbs.pkey", "32769", "0x8001" },
	{ "verbs.pkey", "010", "0x000a" },
	{ "verbs.timeout", "31", "31" },
	{ "verbs.retries", "0", "0" },
	{ "verbs.relaxed_ordering", "off", "no" },
	{ "verbs.receive_buffers", "16384", "16384" },
	{ "verbs.register_above", "256 KiB", "256K" },
	{ "verbs.atomics", "CPU", "cpu" },
	{ "verbs.atomics", "device", "device" },
	{ "verbs.ordered_placement", "cpu", "cpu" },
	{ "nccl.accept_timeout", "10m", "600s" },
};

static const struct example refused[] = {
	{ "engine.threads", "0", "auto or a whole number from 1 to 64" },
	{ "engine.threads", "65", "out of range" },
	{ "dpdk.eal", "--help", "not an EAL option" },
	{ "dpdk.eal", "-h", "not an EAL option" },
	{ "dpdk.eal", "--log-level=help", "needs a level" },
	{ "dpdk.eal", "--no-hgue", "did you mean --no-huge" },
	{ "dpdk.eal", "\u2013no-huge", "-n needs a whole number" },
	{ "dpdk.eal", "dpdk-testpmd -l 0", "'dpdk-testpmd' is not" },
	{ "dpdk.eal", "--no-pci=1", "takes no value" },
	{ "dpdk.eal", "--vdev --no-pci", "--vdev needs a value" },
	{ "dpdk.eal", "-m 1G", "megabytes" },
	{ "dpdk.eal", "--socket-mem 1024,", "for each node" },
	{ "dpdk.eal", "--proc-type=secondary", "needs primary" },
	{ "dpdk.eal", "--allow 41:00.0 -b 81:00.0", "-a together with -b" },
	{ "dpdk.eal", "--vdev 'net_tap0", "not closed" },
	{ "dpdk.address", "10.0.0.1", "such as 10.0.0.1/24" },
	{ "dpdk.address", "10.0.0.1/33", "'10.0.0.1/33' is not valid" },
	{ "dpdk.address", "10.0.0.255/24", "whole subnet" },
	{ "dpdk.address", "127.0.0.1/8", "not valid" },
	{ "dpdk.address", "fd00::1/24", "IPv4" },
	{ "dpdk.gateway", "224.0.0.1", "a host's IPv4 address" },
	{ "dpdk.port", "0,1", "one port" },
	{ "dpdk.mtu", "65535", "576 to 16000" },
	{ "dpdk.inject_loss", "0.01", "needs a unit" },
	{ "engine.threads", "-1", "not valid" },
	{ "engine.threads", "1.5", "not a whole number" },
	{ "engine.threads", "18446744073709551617", "out of range" },
	{ "engine.cpus", "7-4", "such as 2,4-7" },
	{ "engine.cpus", "0x3", "such as 2,4-7" },
	{ "engine.cpus", "65536", "up to 65535" },
	{ "engine.cpus", "0-1024", "more than 1024" },
	{ "engine.poll", "bsuy", "adaptive, busy, manual; did you mean busy?" },
	{ "engine.poll", "\"\"", "empty; the default is adaptive" },
	{ "engine.poll", "\"busy", "no closing quote" },
	{ "engine.poll", "busy\xa0", "non-ASCII character, byte 0xA0" },
	{ "engine.drivers", "shm,verb", "did you mean verbs?" },
	{ "engine.drivers", "auto,tcp", "use it alone" },
	{ "engine.drivers", ",", "empty" },
	{ "engine.drivers", "auto,!verbs,tcp", "use it alone" },
	{ "engine.drivers", "!verb", "did you mean verbs?" },
	{ "engine.drivers", "^verbs", "as in !verbs" },
	{ "engine.drivers", "!auto", "right after the !" },
	{ "engine.peer_timeout", "99ms", "from 100ms to 24h" },
	{ "engine.peer_timeout", "1,5s", "comma" },
	{ "engine.peer_timeout", "1m30s", "not valid" },
	{ "engine.peer_timeout", "18446744084s", "out of range" },
	{ "engine.spin", "200", "needs a unit" },
	{ "engine.spin", "0.5", "needs a unit" },
	{ "engine.spin", ".", "not valid" },
	{ "engine.receive_credit", "4", "from 64K to 1G" },
	{ "engine.receive_credit", "17179869185G", "out of range" },
	{ "shm.single_copy", "ture", "did you mean yes?" },
	{ "tcp.interfaces", "10.0.0.0/33", "subnets such as" },
	{ "tcp.interfaces", "10.0.0.256", "subnets such as" },
	{ "tcp.interfaces", "^docker0", "as in !docker0" },
	{ "tcp.interfaces", "a b c d e f g h i j k l m n o p q r s t u v w x y z A B C D E F G",
	  "more than 32" },
	{ "tcp.interfaces", "! docker0", "right after the !" },
	{ "tcp.interfaces", "!!docker0", "names such as" },
	{ "tcp.interfaces", "!10.0.0.0/33", "subnets such as" },
	{ "tcp.send_buffer", "4095", "auto or a size from 4K to 1G" },
	{ "tcp.receive_buffer", "2G", "auto or a size from 4K to 1G" },
	{ "tcp.port_range", "2-1", "rising range" },
	{ "tcp.port_range", "1-65536", "1 to 65535" },
	{ "tcp.advertise", "node1:80", "has a port" },
	{ "tcp.advertise", "[fd00::1]:80", "has a port" },
	{ "tcp.advertise", "0.0.0.0", "not a host that peers can dial" },
	{ "tcp.advertise", "10.0.0.256", "not a host that peers can dial" },
	{ "tcp.advertise", "fe80::1%lo", "scope" },
	{ "tcp.links", "9", "from 1 to 8" },
	{ "verbs.devices", "mlx5_0:0", "port from 1 to 255" },
	{ "verbs.devices", "mlx5_0:256", "port from 1 to 255" },
	{ "verbs.devices", "mlx5_0:", "as in mlx5_0:1" },
	{ "verbs.devices", ":1", "as in mlx5_0:1" },
	{ "verbs.devices", "mlx5_0/1", "as in mlx5_0:1" },
	{ "verbs.devices", "mlx5_0:1,2", "'2' is not valid" },
	{ "verbs.devices", "mlx5_[0,1]", "'mlx5_[0' is not valid" },
	{ "verbs.devices", "^mlx5_0", "as in !mlx5_0" },
	{ "verbs.devices", "10.0.0.1", "devices such as" },
	{ "verbs.devices", "!mlx5_0:0", "port from 1 to 255" },
	{ "verbs.roce_version", "3", "not one of auto, 1, 2" },
	{ "verbs.subnets", "eth0", "subnets such as" },
	{ "verbs.subnets", "!10.0.0.0/8", "cannot leave anything out" },
	{ "verbs.pkey_index", "65536", "from 0 to 65535" },
	{ "verbs.rails", "0", "from 1 to 8" },
	{ "verbs.queue_pairs", "9", "from 1 to 8" },
	{ "verbs.gid_index", "-1", "auto or a whole number from 0 to 255" },
	{ "verbs.gid_index", "18446744073709551615", "out of range" },
	{ "verbs.service_level", "16", "from 0 to 15" },
	{ "verbs.traffic_class", "256", "from 0 to 255" },
	{ "verbs.pkey", "0", "low 15 bits" },
	{ "verbs.pkey", "0x8000", "low 15 bits" },
	{ "verbs.pkey", "0x10001", "up to 0xffff" },
	{ "verbs.pkey", "0xffffffffffffffffff", "up to 0xffff" },
	{ "verbs.pkey", "ffff", "with 0x" },
	{ "verbs.pkey", "0x", "with 0x" },
	{ "verbs.timeout", "0", "from 1 to 31" },
	{ "verbs.timeout", "20ms", "the power of 2" },
	{ "verbs.retries", "8", "from 0 to 7" },
	{ "verbs.receive_buffers", "63", "from 64 to 16384" },
	{ "verbs.register_above", "4K", "auto or a size from 64K to 1G" },
	{ "verbs.atomics", "devcie", "did you mean device?" },
	{ "nccl.accept_timeout", "0", "from 100ms to 24h" },
};

static void assert_round_trip(const struct settings *settings, const char *key)
{
	struct settings again = default_settings();
	char value[VALUE_BYTES];

	assert_true(config_get(settings, key, value, sizeof(value)) > 0);
	assert_int_equal(config_set(&again, key, value), 0);
	assert_same_settings(settings, &again);
}

static void defaults_reach_their_fields(void **state)
{
	struct settings settings = default_settings();

	assert_int_equal(settings.engine.threads, 0);
	assert_int_equal(settings.engine.cpus.mode, CPUS_AUTO);
	assert_int_equal(settings.engine.poll, POLL_ADAPTIVE);
	assert_int_equal(settings.engine.drivers.count, 0);
	assert_int_equal(settings.engine.peer_timeout, 10 * SECOND);
	assert_int_equal(settings.engine.start_timeout, 60 * SECOND);
	assert_int_equal(settings.engine.spin, 200 * MICROSECOND);
	assert_int_equal(settings.engine.receive_credit, 4 << 20);
	assert_int_equal(settings.engine.log, LOG_WARN);
	assert_true(settings.shm.single_copy);
	assert_int_equal(settings.tcp.interfaces.count, 0);
	assert_int_equal(settings.tcp.port_range.last, 0);
	assert_string_equal(settings.tcp.advertise, "");
	assert_int_equal(settings.tcp.links, 1);
	assert_int_equal(settings.verbs.devices.count, 0);
	assert_int_equal(settings.verbs.rails, 8);
	assert_int_equal(settings.verbs.queue_pairs, 1);
	assert_int_equal(settings.verbs.gid_index, SETTING_AUTO);
	assert_int_equal(settings.verbs.pkey, SETTING_AUTO);
	assert_int_equal(settings.verbs.timeout, 16);
	assert_int_equal(settings.verbs.retries, 6);
	assert_int_equal(settings.verbs.receive_buffers, 512);
	assert_int_equal(settings.verbs.register_above, SETTING_AUTO);
	assert_int_equal(settings.verbs.atomics, AGENT_AUTO);
	assert_true(settings.verbs.relaxed_ordering);
	assert_int_equal(settings.tcp.send_buffer, SETTING_AUTO);
	assert_int_equal(settings.tcp.receive_buffer, SETTING_AUTO);
	assert_int_equal(settings.verbs.roce_version, ROCE_AUTO);
	assert_int_equal(settings.verbs.subnets.count, 0);
	assert_int_equal(settings.verbs.pkey_index, SETTING_AUTO);
	assert_int_equal(settings.verbs.ordered_placement, AGENT_AUTO);
	assert_int_equal(settings.nccl.accept_timeout, 600 * SECOND);
}

static void defaults_print_as_described(void **state)
{
	struct settings settings = default_settings();
	struct config_key_text key;

	for (unsigned int i = 0; config_describe(i, &key); i++)
		assert_setting(&settings, key.name, key.default_value);
}

static void spellings_read_as_meant(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(accepted); i++) {
		struct settings settings = default_settings();

		if (config_set(&settings, accepted[i].key, accepted[i].value) < 0)
			assert_string_equal(failure_text(), "");
		assert_setting(&settings, accepted[i].key, accepted[i].outcome);
		assert_round_trip(&settings, accepted[i].key);
	}
}

static void mistakes_are_explained_and_change_nothing(void **state)
{
	struct settings defaults = default_settings(), settings = defaults;

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		assert_int_equal(config_set(&settings, refused[i].key, refused[i].value), -EINVAL);
		assert_contains(failure_text(), refused[i].key);
		assert_contains(failure_text(), refused[i].outcome);
		assert_same_settings(&settings, &defaults);
	}
}

static void unknown_keys_get_a_suggestion(void **state)
{
	static const char *const advice[][2] = {
		{ "engine.pol", "did you mean engine.poll?" },
		{ "engin.threads", "did you mean engine.threads?" },
		{ "engine.interfaces", "did you mean tcp.interfaces?" },
		{ "engine.timeout", "did you mean engine.peer_timeout?" },
		{ "engine.log_level", "engine.log" },
		{ "engine_poll", "did you mean engine.poll?" },
		{ "poll", "no section; did you mean engine.poll?" },
		{ "tcp.window", "[tcp] has interfaces, port_range, advertise, links" },
		{ "", "the sections are [engine], [job], [shm], [tcp], [verbs]" },
	};
	struct settings settings = default_settings();
	char value[8];

	for (size_t i = 0; i < ARRAY_SIZE(advice); i++) {
		assert_int_equal(config_set(&settings, advice[i][0], "1"), -ENOENT);
		assert_contains(failure_text(), advice[i][1]);
		assert_int_equal(config_get(&settings, advice[i][0], value, sizeof(value)),
				 -ENOENT);
	}
}

static void get_respects_the_buffer(void **state)
{
	struct settings settings = default_settings();
	char exact[sizeof("adaptive")], small[sizeof(exact) - 1];

	assert_int_equal(config_get(&settings, "engine.poll", exact, sizeof(exact)), 8);
	assert_int_equal(config_get(&settings, "engine.poll", small, sizeof(small)), -ERANGE);
	assert_int_equal(config_get(&settings, "engine.poll", NULL, 0), -ERANGE);
}

static void the_longest_cpu_list_round_trips(void **state)
{
	struct settings settings = default_settings();
	char value[VALUE_BYTES];
	struct text_buffer out = { value, sizeof(value), 0 };

	for (int i = 0; i < CPU_LIST_MAX; i++)
		text_add(&out, "%s%d", i ? "," : "", UINT16_MAX - i);
	assert_int_equal(config_set(&settings, "engine.cpus", value), 0);
	assert_setting(&settings, "engine.cpus", value);
}

static void long_text_fits_exactly_or_is_refused(void **state)
{
	static const struct {
		const char *key;
		size_t longest;
	} limits[] = { { "tcp.advertise", HOST_NAME_BYTES - 1 },
		       { "tcp.interfaces", LIST_NAME_MAX - 1 } };
	struct settings settings = default_settings();
	char value[VALUE_BYTES + 1];

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		memset(value, 'a', VALUE_BYTES);
		value[VALUE_BYTES] = '\0';
		assert_int_equal(config_set(&settings, limits[i].key, value), -EINVAL);
		assert_contains(failure_text(), "longer than 8191 bytes");
		value[limits[i].longest + 1] = '\0';
		assert_int_equal(config_set(&settings, limits[i].key, value), -EINVAL);
		assert_contains(failure_text(), "longer than");
		value[limits[i].longest] = '\0';
		assert_int_equal(config_set(&settings, limits[i].key, value), 0);
		assert_setting(&settings, limits[i].key, value);
	}
}

static void random_values_round_trip_or_change_nothing(void **state)
{
	static const char *const pieces[] = {
		"0",	"1",	"7",   "64",  "999", "40000", ".",    ",", " ",	     "-",    "K",
		"M",	"ms",	"s",   "h",   "\"",  "'",     "[",    "]", "::",     ":",    "/",
		"auto", "none", "shm", "tcp", "yes", "busy",  "eth0", "*", "\u00a0", "\xff", "!",
	};
	const struct settings defaults = default_settings();
	struct config_key_text key;

	for (unsigned int i = 0; config_describe(i, &key); i++) {
		unsigned int successes = 0;

		for (int round = 0; round < 4000; round++) {
			struct settings settings = defaults;
			char value[64];
			struct text_buffer out = { value, sizeof(value), 0 };

			for (uint32_t count = 1 + random_below(5); count > 0; count--)
				text_add(&out, "%s", pieces[random_below(ARRAY_SIZE(pieces))]);
			if (config_set(&settings, key.name, value) == 0) {
				assert_round_trip(&settings, key.name);
				successes++;
			} else {
				assert_same_settings(&settings, &defaults);
			}
		}
		assert_true(successes > 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(defaults_reach_their_fields),
		cmocka_unit_test(defaults_print_as_described),
		cmocka_unit_test(spellings_read_as_meant),
		cmocka_unit_test(mistakes_are_explained_and_change_nothing),
		cmocka_unit_test(unknown_keys_get_a_suggestion),
		cmocka_unit_test(get_respects_the_buffer),
		cmocka_unit_test(the_longest_cpu_list_round_trips),
		cmocka_unit_test(long_text_fits_exactly_or_is_refused),
		cmocka_unit_test(random_values_round_trip_or_change_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The first byte says what follows: a file, a file for the tools, or "key=value". */
#include "engine/base/config_keys.h"
#include "engine/base/config_layers.h"
#include "engine/base/eal_options.h"
#include "test/fuzz/target.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const struct settings *defaults(void)
{
	static struct settings settings;

	if (!settings.engine.peer_timeout)
		REQUIRE(config_apply_defaults(&settings) == 0);
	return &settings;
}

static bool is_same_value(const struct config_key *key, const struct settings *a,
			  const struct settings *b)
{
	return !memcmp((const char *)a + key->offset, (const char *)b + key->offset, key->size);
}

/* What weft-info prints must mean the same when it is read back. */
static void require_round_trip(const struct config_key *key, const struct settings *settings)
{
	static char text[CONFIG_VALUE_BYTES];
	struct settings again = *defaults();
	int length = config_get(settings, key->name, text, sizeof(text));
	char *tight;

	REQUIRE(length > 0 && (size_t)length == strlen(text));
	REQUIRE(config_set(&again, key->name, text) == 0);
	REQUIRE(is_same_value(key, settings, &again));

	tight = exact_copy((struct input){ (const uint8_t *)text, (size_t)length });
	REQUIRE(config_get(settings, key->name, tight, (size_t)length) == -ERANGE);
	free(tight);
}

/* Returns how many keys differ from their defaults. */
static unsigned int check_changes(const struct settings *settings)
{
	static struct eal_options options;
	const struct config_key *key;
	unsigned int changes = 0;

	for (unsigned int i = 0; (key = config_key_at(i)); i++) {
		if (!is_same_value(key, settings, defaults())) {
			require_round_trip(key, settings);
			changes++;
		}
	}
	REQUIRE(eal_options_parse(&options, settings->dpdk.eal) == 0);
	return changes;
}

static bool run_value(struct input input)
{
	char *key = exact_text(take_until(&input, '=')), *value = exact_text(input);
	struct settings settings = *defaults();
	int rc = config_set(&settings, key, value);

	REQUIRE(rc == 0 || rc == -EINVAL || rc == -ENOENT);
	if (rc < 0)
		require_explanation();
	REQUIRE(check_changes(&settings) <= (rc == 0));
	free(value);
	free(key);
	return rc == 0;
}

static bool run_file(struct input input, bool strict)
{
	struct settings settings = *defaults();
	int fd = memfd_create("config", MFD_CLOEXEC), rc;
	char path[32];

	REQUIRE(write(fd, input.bytes, input.length) == (ssize_t)input.length);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	rc = config_apply_file(&settings, path, &(struct config_sources){ .strict = strict });
	close(fd);
	REQUIRE(rc == 0 || rc == -EINVAL);
	if (rc < 0) {
		REQUIRE(!strncmp(failure_text(), path, strlen(path)));
		require_explanation();
	}
	check_changes(&settings);
	return rc == 0;
}

static bool run(struct input input)
{
	uint8_t form = take_byte(&input);

	return form == 'F' || form == 'S' ? run_file(input, form == 'S') : run_value(input);
}

static void sow_key(struct nursery *nursery, const struct config_key *key)
{
	char text[2 * CONFIG_NAME_BYTES];

	snprintf(text, sizeof(text), "V%s=%s", key->name, key->default_value);
	sow_text(nursery, text);
	sow_words(nursery, strchr(key->name, '.') + 1);
	for (const struct config_word *word = key->words; word && word->text; word++)
		sow_words(nursery, word->text);
}

static void sow(struct nursery *nursery)
{
	static const char *const seeds[] = {
		"Vengine.cpus=2,4-7",
		"Vengine.drivers=\"tcp, shm\"",
		"Vengine.peer_timeout=1.5 min",
		"Vengine.receive_credit=1.5MiB",
		"Vtcp.interfaces=eth*,10.0.0.0/8,fe80::/64,!docker0",
		"Vtcp.port_range=5000-5100",
		"Vtcp.advertise=[::1]",
		"Vtcp.advertise=node-1.example",
		"Vverbs.devices=mlx5_*:1,!mlx5_2",
		"Vverbs.subnets=10.1.0.0/16,fd00::/8",
		"Vverbs.pkey=0x8001",
		"Vdpdk.eal=--no-huge -m 64 --vdev=net_memif,role=server -a 0000:01:00.0",
		"Vdpdk.address=10.0.0.1/24",
		"Vdpdk.gateway=10.0.0.254",
		"Vdpdk.inject_loss=0.5%",
		"S\xef\xbb\xbf; note\r\n[ Engine ]\r\npoll: 'busy' # why\r\ntcp.links = 2\r\n",
		"F[tcp]\nlinks=2\nlinks=3\nlynx=1\n[later]\nkey=value\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		sow_text(nursery, seeds[i]);
	sow_files(nursery, "config/dpdk-*.conf", "S");
	for (unsigned int i = 0; config_key_at(i); i++)
		sow_key(nursery, config_key_at(i));
	sow_words(nursery, "[engine]\n|[tcp]\n|[verbs]\n|[dpdk]\n| = |\r\n|0x|KiB|GB|ms|us|ns|1e9|"
			   "18446744073709551615|4294967296|65536|0.000000001|::ffff:|%eth0|/128|"
			   "\xc2\xa0|\xe2\x80\x9c|\xe2\x80\x93|\xc2\xb5s|--lcores|--file-prefix");
}

const struct target config_values_target = { "config_values", sow, run, 10000, false };

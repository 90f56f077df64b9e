/* The input is a table's text. */
#include "engine/setup/address.h"
#include "test/fuzz/target.h"

#include <errno.h>
#include <stdlib.h>
#include <weft/weft.h>

/* An input has no room to describe more. */
static char addresses[INPUT_MAX / 2][NET_TEXT_MAX];

/* Each rank has an address of its own, which can be dialled without looking up a name. */
static void check_rank(struct weft_rank_table *table, int rank)
{
	union net_address numeric;
	struct address parsed;

	REQUIRE(weft_rank_table_address(table, rank, addresses[rank], NET_TEXT_MAX) > 0);
	REQUIRE(address_parse(&parsed, addresses[rank]) == 0);
	REQUIRE(parsed.port && net_parse_host(parsed.hosts[0], &numeric));
	for (int other = 0; other < rank; other++)
		REQUIRE(strcmp(addresses[other], addresses[rank]) != 0);
}

static void check_table(struct weft_rank_table *table)
{
	struct weft_rank_table_info info = WEFT_RANK_TABLE_INFO_INIT;

	REQUIRE(weft_rank_table_describe(table, &info) == 0);
	REQUIRE(info.ranks > 0 && (size_t)info.ranks <= ARRAY_SIZE(addresses));
	REQUIRE(strnlen(info.name, sizeof(info.name)) < sizeof(info.name));
	for (int rank = 0; rank < info.ranks; rank++)
		check_rank(table, rank);
	REQUIRE(weft_rank_table_address(table, info.ranks, addresses[0], NET_TEXT_MAX) == -EINVAL);
}

static bool run(struct input input)
{
	struct weft_rank_table *table;
	int rc = weft_rank_table_parse((const char *)input.bytes, input.length, &table);

	if (rc < 0) {
		REQUIRE(!table && (rc == -EINVAL || rc == -EAGAIN || rc == -EOPNOTSUPP));
		require_explanation();
		return false;
	}
	check_table(table);
	REQUIRE(weft_rank_table_free(table) == 0);
	return true;
}

static void sow(struct nursery *nursery)
{
	sow_files(nursery, "test/tables/*.json", "");
	/* Mutations of short tables are more often JSON still. */
	sow_text(nursery, "{\"status\":\"completed\",\"version\":1.1,\"collective_id\":\"a\","
			  "\"node_list\":[{\"node_addr\":"
			  "\"::1\",\"ranks\":[{\"rank_id\":0},{\"rank_id\":1,\"port\":9}]}]}");
	sow_text(nursery, "{\"status\":\"completed\",\"version\":\"1.0\",\"server_list\":[{"
			  "\"server_id\":\"127.0.0.1\",\"device\":[{\"rank_id\":0,"
			  "\"device_id\":0}]}]}");
	sow_words(
		nursery,
		"\"backup_device_ip\":\"\",|\"bind_device_id\":0,|\"collective_id\":\"a\",|"
		"\"deploy_mode\":\"lab\",|\"device_count\":1,|\"device_id\":1,|\"device_num\":1,|"
		"\"device_ip\":\"::2\",|\"device_port\":1,|\"group_count\":1,|\"group_list\":[],|"
		"\"heterog_sub_version\":1,|\"host_ip\":\"127.0.0.2\",|\"host_port\":1,|"
		"\"instance_count\":1,|\"mode\":\"rdma\",|\"port\":65535,|\"rank_id\":1,|"
		"\"prefill_device_list\":[],|\"rank_ip\":\"::\",|\"rank_list\":[],|\"sdid\":1,|"
		"\"server_count\":1,|\"server_id\":1,|\"super_pod_list\":[],|initializing|reserve|"
		"null|true|{}|[]|{},|1.2|1e30|-1|2147483648|9223372036854775807|\\u0000|\\u00e9|"
		"0.0.0.0|224.0.0.1|::ffff:127.0.1.2|fe80::1%lo|[::1]|\xef\xbb\xbf|//");
}

const struct target rank_tables_target = { "rank_tables", sow, run, 10000, false };

/* Tables that are wrong, and what is said about them. */
#include "test/unit/comm/rank_table_support.h"

#define FIRST_DEVICE "server_list[0].device[0]"
#define FIRST_INSTANCE "group_list[0].instance_list[0]"
#define AN_IP ", expected an IP address, such as 10.0.0.1 or fd00::1"
#define A_PORT ", expected a whole number from 1 to 65535"
#define A_LIST ", expected a list of one or more objects"
#define AN_ID ", expected a name or an IP address of 1 to 64 bytes"
#define SIXTY_FOUR "0123456789012345678901234567890123456789012345678901234567890123"

static void assert_invalid(const char *json, const char *message)
{
	assert_refused(json, -EINVAL, message);
}

static void assert_edit_invalid(const char *path, const char *old, const char *new,
				const char *message)
{
	char *sample = read_sample(path), *edited = replace_first(sample, old, new);

	assert_invalid(edited, message);
	free(edited);
	free(sample);
}

/* Jansson's own words may change between its releases. */
static void assert_syntax_error(const char *json, const char *place, const char *cause)
{
	struct weft_rank_table *table;

	assert_int_equal(parse_quoted(json, &table), -EINVAL);
	assert_contains(weft_last_error(), place);
	assert_contains(weft_last_error(), cause);
}

static void bad_json_is_located(void **state)
{
	assert_syntax_error("{\r\n'a': 1,\r\n  }", "line 3, column 3: ", "remove the comma");
	assert_syntax_error("{'a':[1,]}", "line 1, column 9: ", "remove the comma");
	assert_syntax_error("{ // ours\n}", "line 1, column 3: ", "JSON has no comments");
	assert_syntax_error("{}\n# ours", "line 2, column 1: ", "JSON has no comments");
	assert_syntax_error("{'a':'\\u0000'}", "line 1, column 13: ", "a string contains \\u0000");
	assert_syntax_error("{'a':1,\n'a':2}", "line 2, column 3: ", "duplicate");
	assert_syntax_error("{'a':[", "line 1, column 6: ", "end of file");
	assert_syntax_error("{} {}", "line 1, column 4: ", "end of file");
	assert_syntax_error("{'a':'caf\xe9'}", "line 1, column ", "save it as UTF-8");
	assert_invalid("", "it is empty");
	assert_invalid("\xef\xbb\xbf", "it is empty");
	assert_invalid("[]", "found a list, expected a JSON object");
	assert_invalid("'table.json'", "found a single value, expected a JSON object");
}

static void utf16_is_named(void **state)
{
	static const char starts[][4] = { "\xff\xfe{", "\xfe\xff\0{", "{\0}", "\0{\0}" };
	struct weft_rank_table *table;

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		assert_int_equal(weft_rank_table_parse(starts[i], sizeof(*starts), &table),
				 -EINVAL);
		assert_contains(weft_last_error(), "UTF-16");
	}
}

static void deep_nesting_is_refused(void **state)
{
	char json[VALUE_BYTES] = "{'\\\\':'\\'[',\n'a':";

	memset(json + strlen(json), '[', sizeof(json) / 2);
	assert_invalid(json, "line 2, column 68: nested more than 64 deep");
}

static void the_status_must_be_completed(void **state)
{
	assert_refused("{'status':'initializing'}", -EAGAIN,
		       "status: it is still \"initializing\"; try again later");
	assert_invalid("{}", "status: found nothing, expected \"completed\" or \"initializing\"");
	assert_invalid("{'status':true}",
		       "status: found true, expected \"completed\" or \"initializing\"");
}

static void other_forms_are_not_supported(void **state)
{
#define UNREAD ": weft does not read this form; it reads server_list, node_list and group_list"
	assert_refused("{'version':'2.0','rank_list':[]}", -EOPNOTSUPP,
		       "version: weft reads 1.0, 1.1 and 1.2, not 2.0");
	assert_refused("{'rank_list':[]}", -EOPNOTSUPP, "rank_list" UNREAD);
	assert_refused("{'version':1.2,'prefill_device_list':[]}", -EOPNOTSUPP,
		       "prefill_device_list" UNREAD);
	assert_invalid("{'version':'1,0'}", "version: found \"1,0\", expected 1.0, 1.1 or 1.2");
	assert_invalid("{'server_list':[]}",
		       "version: found nothing, expected 1.0 or 1.2 in a table with a server_list");
	assert_invalid("{'node_list':[]}",
		       "version: found nothing, expected 1.1 in a table with a node_list");
}

static void lists_hold_objects(void **state)
{
	assert_invalid("{'status':'completed'}", "group_list: found nothing" A_LIST);
	assert_invalid(SERVERS(""), "server_list: found an empty list" A_LIST);
	assert_invalid(SERVERS("{'server_id':'a','device':{}}"),
		       "server_list[0].device: found an object" A_LIST);
	assert_invalid(SERVERS(SERVER("a", DEVICE(0, "") ",null")),
		       "server_list[0].device[1]: found null, expected an object");
}

static void numbers_are_whole_and_in_range(void **state)
{
	static const char *const ports[] = { "0",	 "65536",    "-1",
					     "80.5",	 "1e+30",    "false",
					     "\"-\"",	 "\"0x50\"", "\"8 0\"",
					     "\"80.5\"", "\"8,0\"",  "\"18446744073709551696\"" };

	for (size_t i = 0; i < ARRAY_SIZE(ports); i++) {
		char *json = replace_first(ONE_DEVICE(",'device_port':?"), "?", ports[i]);
		char *message =
			replace_first(FIRST_DEVICE ".device_port: found ?" A_PORT, "?", ports[i]);

		assert_invalid(json, message);
		free(message);
		free(json);
	}
	assert_invalid(ONE_DEVICE(",'host_port':[1]"),
		       FIRST_DEVICE ".host_port: found a list" A_PORT);
	assert_invalid(ONE_DEVICE(",'backup_device_port':0"),
		       FIRST_DEVICE ".backup_device_port: found 0" A_PORT);
	assert_invalid(SERVERS(SERVER("a", "{'rank_id':''}")), FIRST_DEVICE
		       ".rank_id: found \"\", expected a whole number from 0 to 1048575");
	assert_invalid(SERVERS(SERVER("a", "{'rank_id':0}")), FIRST_DEVICE
		       ".device_id: found nothing, expected a whole number from 0 to 2147483647");
}

static void hosts_are_numeric(void **state)
{
	static const char *const hosts[] = { "\"localhost\"",	 "\"127.0.0.256\"", "\"127.1\"",
					     "\"127.0.0.1:80\"", "\"fe80::1%lo\"",  "\"::1,x\"",
					     "2130706433" };

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
		char *json = replace_first(ONE_DEVICE(",'device_ip':?"), "?", hosts[i]);
		char *message =
			replace_first(FIRST_DEVICE ".device_ip: found ?" AN_IP, "?", hosts[i]);

		assert_invalid(json, message);
		free(message);
		free(json);
	}
	assert_invalid(ONE_DEVICE(",'backup_device_ip':'x'"),
		       FIRST_DEVICE ".backup_device_ip: found \"x\"" AN_IP);
	assert_edit_invalid(SAMPLE("servers"), "127.0.1.1", "x",
			    "server_list[0].host_ip: found \"x\"" AN_IP);
}

static void missing_and_repeated_ranks_are_named(void **state)
{
	assert_edit_invalid(SAMPLE("servers"), "\"rank_id\": \"2\"", "'rank_id':1",
			    "server_list[1].device[0].rank_id: rank 1 is also " FIRST_DEVICE
			    ", and rank 2 is missing");
	assert_edit_invalid(SAMPLE("groups-lab"), "\"rank_id\": \"2\"", "'rank_id':4",
			    FIRST_INSTANCE ".rank_id: found 4, expected less than 4, the number of "
					   "ranks; rank 2 is missing");
}

static void servers_have_ids_of_their_own(void **state)
{
	assert_invalid(SERVERS("{}"), "server_list[0].server_id: found nothing" AN_ID);
	assert_invalid(SERVERS(SERVER("", "")), "server_list[0].server_id: found \"\"" AN_ID);
	assert_addresses(SERVERS(SERVER(SIXTY_FOUR, DEVICE(0, ""))), "127.0.0.1:16666");
	assert_invalid(SERVERS(SERVER(SIXTY_FOUR "4", "")),
		       "server_list[0].server_id: found \"" SIXTY_FOUR "4\"" AN_ID);
	assert_edit_invalid(SAMPLE("servers"), "127.0.1.3", "north",
			    "server_list[1].server_id: found \"north\", expected one that differs "
			    "from that of server_list[0]");
	assert_invalid(
		NODES("", NODE("::1", "{'rank_id':0}") "," NODE("0::1", "")),
		"node_list[1].node_addr: found \"0::1\", expected one that differs from that "
		"of node_list[0]");
}

static void counts_must_match(void **state)
{
	assert_edit_invalid(
		SAMPLE("servers"), "count\": \"2\"", "count':3",
		"server_count: found 3, expected 2, the number of servers in server_list");
	assert_edit_invalid(SAMPLE("groups-lab"), "group_count", "other",
			    "group_count: found nothing, expected 1, the number of groups in "
			    "group_list");
	assert_edit_invalid(
		SAMPLE("groups-lab"), "device_num\": \"4\"", "device_num':2",
		"group_list[0].device_num: found 2, expected 4, the number of devices in "
		"the group");
	assert_edit_invalid(
		SAMPLE("groups-lab"), "server_num\": \"2\"", "server_num':4",
		"group_list[0].server_num: found 4, expected 2, the number of servers in "
		"the group");
	assert_edit_invalid(
		SAMPLE("groups-cloud"), "device_count\": \"4\"", "device_count':2",
		"group_list[0].device_count: found 2, expected 4, the number of devices "
		"in the group");
	assert_edit_invalid(SAMPLE("groups-cloud"), "instance_count\": \"2\"", "instance_count':4",
			    "group_list[0].instance_count: found 4, expected 2, the number of "
			    "instances in instance_list");
}

static void super_pods_name_known_servers(void **state)
{
	assert_edit_invalid(SAMPLE("super-pods"), "south", "west",
			    "super_pod_list[0].server_list[1].server_id: found \"south\", expected "
			    "the id of a server in the table's server_list");
	assert_edit_invalid(SAMPLE("super-pods"), "super_pod_id", "other",
			    "super_pod_list[0].super_pod_id: found nothing, expected text");
	assert_edit_invalid(SAMPLE("super-pods"), "super_device_id", "other",
			    FIRST_DEVICE ".super_device_id: found nothing, expected a whole number "
					 "from 0 to 4294967295");
}

static void a_node_list_has_its_own_rules(void **state)
{
	assert_edit_invalid(SAMPLE("nodes"), "sample-job", SIXTY_FOUR SIXTY_FOUR,
			    "collective_id: found \"" SIXTY_FOUR
			    "012345...\", expected text of at most 127 bytes");
	assert_edit_invalid(SAMPLE("nodes"), "tcp", "udp",
			    "mode: found \"udp\", expected \"tcp\" or \"rdma\"");
	assert_edit_invalid(SAMPLE("nodes"), "node_addr", "other",
			    "node_list[0].node_addr: found nothing, expected an IP address");
	assert_edit_invalid(
		SAMPLE("nodes"), "\"-1\"", "-2",
		"node_list[1].ranks[0].device_id: found -2, expected a whole number from "
		"-1 to 2147483647");
	assert_invalid(
		NODES(",'heterog_sub_version':'1.2'",
		      NODE("::1", "{'rank_id':0,'device_id':-1,'rank_ip':'','port':1,'sdid':0}")),
		"node_list[0].ranks[0].bind_device_id: found nothing, expected a value, as "
		"heterog_sub_version is 1.2");
}

static void a_group_list_has_its_own_rules(void **state)
{
	assert_edit_invalid(SAMPLE("groups-lab"), "\"device\"", "'host'",
			    "para_plane_nic_location: found \"host\", expected \"device\"");
	assert_edit_invalid(
		SAMPLE("groups-lab"), "devices\": [", "devices':[{'device_id':7},",
		FIRST_INSTANCE
		".devices: found a list, expected just one device for a rank_id, not 2");
	assert_edit_invalid(SAMPLE("groups-cloud"), "pod_name", "rank_id",
			    FIRST_INSTANCE ".pod_name: found nothing, expected text");
	assert_edit_invalid(SAMPLE("groups-cloud"), "\"10\"", "2",
			    FIRST_INSTANCE
			    ".devices[1].device_id: device 2 of server \"127.0.5.2\" "
			    "is also " FIRST_INSTANCE ".devices[0]");
}

static void loopback_is_no_default_for_two_servers(void **state)
{
	assert_edit_invalid(
		SAMPLE("servers"), "127.0.1.3", "south",
		"server_list[1].device[0].device_ip: rank 2 has no address; with more "
		"than one server, expected an IP address here or in its server's host_ip "
		"or server_id");
	assert_edit_invalid(SAMPLE("nodes"), "127.0.3.1", "",
			    "node_list[0].ranks[0].rank_ip: rank 0 has no address; with more than "
			    "one server, expected an IP address here or in its node_addr");
}

static void two_ranks_cannot_listen_in_one_place(void **state)
{
	assert_edit_invalid(SAMPLE("super-pods"), "127.0.2.11", "127.0.2.10",
			    "server_list[0].device[1].device_port: rank 1 would listen at "
			    "127.0.2.10:17000, as rank 0 (" FIRST_DEVICE
			    ") does; give each its own port");
	assert_edit_invalid(
		SAMPLE("nodes"), "17201", "16666",
		"node_list[1].ranks[1].port: rank 1 would listen at 127.0.3.2:16666, as "
		"rank 3 (node_list[1].ranks[0]) does by default; give each its own port");
}

static void default_ports_end_at_65535(void **state)
{
	char *ranks, *json;
	size_t length;
	FILE *out = open_memstream(&ranks, &length);

	for (int rank = 0; rank <= 65536 - 16666; rank++)
		fprintf(out, "%s{'rank_id':%d}", rank ? "," : "", rank);
	fclose(out);
	json = replace_first(NODES("", NODE("::1", "?")), "?", ranks);
	assert_invalid(json,
		       "node_list[0].ranks[48870]: rank 48870 has no port, and other ranks on "
		       "::1 have taken the default ones, 16666 to 65535");
	free(json);
	free(ranks);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bad_json_is_located),
		cmocka_unit_test(utf16_is_named),
		cmocka_unit_test(deep_nesting_is_refused),
		cmocka_unit_test(the_status_must_be_completed),
		cmocka_unit_test(other_forms_are_not_supported),
		cmocka_unit_test(lists_hold_objects),
		cmocka_unit_test(numbers_are_whole_and_in_range),
		cmocka_unit_test(hosts_are_numeric),
		cmocka_unit_test(missing_and_repeated_ranks_are_named),
		cmocka_unit_test(servers_have_ids_of_their_own),
		cmocka_unit_test(counts_must_match),
		cmocka_unit_test(super_pods_name_known_servers),
		cmocka_unit_test(a_node_list_has_its_own_rules),
		cmocka_unit_test(a_group_list_has_its_own_rules),
		cmocka_unit_test(loopback_is_no_default_for_two_servers),
		cmocka_unit_test(two_ranks_cannot_listen_in_one_place),
		cmocka_unit_test(default_ports_end_at_65535),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

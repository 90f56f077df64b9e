/* Tables that are right, and the calls that read and describe them. */
#include "test/unit/comm/rank_table_support.h"

#include <locale.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOME "127.0.0.1:16666"

static const struct sample {
	const char *path, *addresses;
} samples[] = {
	{ SAMPLE("servers"), "127.0.1.3:16666 127.0.1.2:16666 127.0.1.3:16667 127.0.1.1:16666" },
	{ SAMPLE("super-pods"),
	  "127.0.2.10:17000 127.0.2.11:17000 127.0.2.2:17100 127.0.2.2:17101" },
	{ SAMPLE("nodes"), "127.0.3.1:16666 127.0.3.2:17201 127.0.3.10:17200 127.0.3.2:16666" },
	{ SAMPLE("groups-lab"),
	  "127.0.4.10:16666 127.0.4.11:16666 127.0.4.12:16666 127.0.4.13:16666" },
	{ SAMPLE("groups-cloud"),
	  "127.0.5.110:16666 127.0.5.111:16666 127.0.5.22:16666 127.0.5.30:16666" },
};

static void each_form_loads_from_a_file(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		struct weft_rank_table *table;

		assert_int_equal(weft_rank_table_load(samples[i].path, &table), 0);
		assert_table(table, samples[i].addresses);
	}
}

static void a_byte_order_mark_and_crlf_change_nothing(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		char *plain = read_sample(samples[i].path), saved[2 * VALUE_BYTES] = "\xef\xbb\xbf";
		char *end = saved + strlen(saved);

		for (const char *c = plain; *c; c++) {
			if (*c == '\n')
				*end++ = '\r';
			*end++ = *c;
		}
		assert_addresses(saved, samples[i].addresses);
		free(plain);
	}
}

static void numbers_may_be_spelled_in_many_ways(void **state)
{
	static const char *const ports[] = { "80",     "80.0",	 "8e1",	  "'80'",
					     "' 80 '", "'0080'", "'+80'", "'80.0'" };
	static const char *const versions[] = { "1", "1.0", "1.00", "'1'", "' 1.0 '" };

	for (size_t i = 0; i < ARRAY_SIZE(ports); i++) {
		char *json = replace_first(ONE_DEVICE(",'host_port':?"), "?", ports[i]);

		assert_addresses(json, "127.0.0.1:80");
		free(json);
	}
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		char *json = replace_first(ONE_DEVICE(""), "'1.0'", versions[i]);

		assert_addresses(json, HOME);
		free(json);
	}
	assert_addresses(SERVERS("{'server_id':7,'device':[" DEVICE(0, "") "]}"), HOME);
}

static void a_decimal_comma_in_the_locale_changes_nothing(void **state)
{
	assert_non_null(setlocale(LC_ALL, "de_DE.ISO-8859-1"));
	assert_addresses("{'status':'completed','version':1.1,'collective_id':'','node_list':"
			 "[{'node_addr':'127.0.0.1','ranks':[{'rank_id':0.0}]}]}",
			 HOME);
	assert_string_equal(localeconv()->decimal_point, ",");
	assert_non_null(setlocale(LC_ALL, "C"));
}

static void a_host_comes_from_the_first_field_that_has_one(void **state)
{
#define HOSTS(device_ip, host_ip, id)                                    \
	SERVERS("{'server_id':'" id "','host_ip':" host_ip ",'device':[" \
		"{'rank_id':0,'device_id':0,'device_ip':" device_ip "}]}")
	assert_addresses(HOSTS("'127.1.1.1'", "'127.2.2.2'", "127.3.3.3"), "127.1.1.1:16666");
	assert_addresses(HOSTS("''", "'127.2.2.2'", "127.3.3.3"), "127.2.2.2:16666");
	assert_addresses(HOSTS("null", "'reserve'", "127.3.3.3"), "127.3.3.3:16666");
	assert_addresses(HOSTS("'0.0.0.0'", "' '", "localhost"), HOME);
	assert_addresses(HOSTS("' 127.1.1.2 , 127.1.1.1,'", "''", "a"), "127.1.1.2:16666");
	assert_addresses(NODES("", NODE("", "{'rank_id':0}")), HOME);
}

static void ipv6_hosts_get_brackets_and_one_spelling(void **state)
{
	assert_addresses(NODES("", NODE("0:0::1", "{'rank_id':0},{'rank_id':1,'rank_ip':'::1'},"
						  "{'rank_id':2,'rank_ip':'FD00::0A'},"
						  "{'rank_id':3,'rank_ip':'::ffff:127.0.0.1'}")),
			 "[::1]:16666 [::1]:16667 [fd00::a]:16666 " HOME);
}

static void a_port_goes_with_its_address_or_stands_in_for_the_other(void **state)
{
	assert_addresses(ONE_DEVICE(",'device_ip':'::1','device_port':1,'host_port':2"), "[::1]:1");
	assert_addresses(ONE_DEVICE(",'device_ip':'::1','device_port':'','host_port':2"),
			 "[::1]:2");
	assert_addresses(ONE_DEVICE(",'device_port':1,'host_port':65535"), "127.0.0.1:65535");
	assert_addresses(ONE_DEVICE(",'device_port':1"), "127.0.0.1:1");
}

static void default_ports_count_the_ranks_without_one_in_rank_order(void **state)
{
	assert_addresses(NODES("", NODE("127.0.0.1", "{'rank_id':3},{'rank_id':1,'port':80},"
						     "{'rank_id':2,'port':0},{'rank_id':0}")),
			 HOME " 127.0.0.1:80 127.0.0.1:16667 127.0.0.1:16668");
}

static void unknown_keys_may_hold_anything(void **state)
{
	assert_addresses(ONE_DEVICE(",'':null,'port':[{'rank_id':-1}],'note':'\\\\\\'[{'"), HOME);
	assert_addresses(NODES(",'master_ip':7,'server_list':0", NODE("::1", "{'rank_id':0}")),
			 "[::1]:16666");
}

static void groups_share_one_range_of_ranks(void **state)
{
#define GROUP(device)                                                             \
	"{'group_name':'','device_count':1,'instance_count':1,'instance_list':[{" \
	"'pod_name':'p','server_id':'a','devices':[{'device_id':" device "}]}]}"
	assert_addresses("{'status':'Completed','group_count':2,'group_list':[" GROUP(
				 "1,'device_ip':'::1'") "," GROUP("0") "]}",
			 HOME " [::1]:16666");
}

static void only_a_rank_on_the_host_needs_a_device_to_bind_to(void **state)
{
	assert_addresses(
		NODES(",'heterog_sub_version':1.2",
		      NODE("::1", "{'rank_id':0,'device_id':0,'rank_ip':'','port':1,'sdid':0},"
				  "{'rank_id':1,'device_id':-1,'rank_ip':'','port':2,'sdid':0,"
				  "'bind_device_id':0}")),
		"[::1]:1 [::1]:2");
}

static void the_calls_check_their_arguments(void **state)
{
	struct weft_rank_table_info info = WEFT_RANK_TABLE_INFO_INIT;
	char address[sizeof("127.0.3.1:16666")];
	struct weft_rank_table *table;

	assert_int_equal(weft_rank_table_parse(NULL, 0, &table), -EINVAL);
	assert_int_equal(weft_rank_table_parse("{}", 2, NULL), -EINVAL);
	assert_int_equal(weft_rank_table_load(NULL, &table), -EINVAL);
	assert_int_equal(weft_rank_table_load(SAMPLE("nodes"), NULL), -EINVAL);
	assert_int_equal(weft_rank_table_load(SAMPLE("nodes"), &table), 0);

	assert_int_equal(weft_rank_table_describe(table, NULL), -EINVAL);
	assert_int_equal(weft_rank_table_describe(table, &info), 0);
	assert_int_equal(info.ranks, 4);
	assert_string_equal(info.name, "sample-job");

	assert_int_equal(weft_rank_table_address(table, 0, address, sizeof(address)),
			 sizeof(address) - 1);
	assert_int_equal(weft_rank_table_address(table, 0, address, sizeof(address) - 1), -ERANGE);
	assert_int_equal(weft_rank_table_address(table, 0, NULL, sizeof(address)), -EINVAL);
	assert_int_equal(weft_rank_table_address(table, -1, address, sizeof(address)), -EINVAL);
	assert_int_equal(weft_rank_table_address(table, 4, address, sizeof(address)), -EINVAL);
	assert_int_equal(weft_rank_table_free(table), 0);
	assert_int_equal(weft_rank_table_free(table), -EBADF);
}

static void a_table_may_be_as_long_as_the_limit_and_no_longer(void **state)
{
	char *text = malloc(WEFT_RANK_TABLE_MAX + 1), *sample = read_sample(samples[0].path);
	struct weft_rank_table *table;

	assert_non_null(text);
	memset(text, ' ', WEFT_RANK_TABLE_MAX + 1);
	*stpcpy(text, sample) = ' ';
	write_bytes("long.json", text, WEFT_RANK_TABLE_MAX);
	assert_int_equal(weft_rank_table_load("long.json", &table), 0);
	assert_table(table, samples[0].addresses);

	assert_int_equal(weft_rank_table_parse(text, WEFT_RANK_TABLE_MAX + 1, &table), -EFBIG);
	assert_int_equal(truncate("long.json", 2 * (off_t)WEFT_RANK_TABLE_MAX), 0);
	assert_int_equal(weft_rank_table_load("long.json", &table), -EFBIG);
	assert_string_equal(weft_last_error(),
			    "long.json: larger than the 32 MiB that a rank table may be");
	free(sample);
	free(text);
}

static void a_pipe_is_read_and_other_odd_files_are_refused(void **state)
{
	char *sample = read_sample(samples[0].path), path[32];
	struct weft_rank_table *table;
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	assert_int_equal(write(ends[1], sample, strlen(sample)), strlen(sample));
	close(ends[1]);
	snprintf(path, sizeof(path), "/dev/fd/%d", ends[0]);
	assert_int_equal(weft_rank_table_load(path, &table), 0);
	assert_table(table, samples[0].addresses);
	close(ends[0]);
	free(sample);

	assert_int_equal(mkfifo("fifo", 0600), 0);
	assert_int_equal(weft_rank_table_load("fifo", &table), -EINVAL);
	assert_string_equal(weft_last_error(), "fifo: it is empty");
	assert_int_equal(weft_rank_table_load("/dev/zero", &table), -EFBIG);
	assert_int_equal(weft_rank_table_load(".", &table), -EISDIR);
	assert_int_equal(weft_rank_table_load("absent.json", &table), -ENOENT);
	assert_contains(weft_last_error(), "cannot read the rank table 'absent.json'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_form_loads_from_a_file),
		cmocka_unit_test(a_byte_order_mark_and_crlf_change_nothing),
		cmocka_unit_test(numbers_may_be_spelled_in_many_ways),
		cmocka_unit_test(a_decimal_comma_in_the_locale_changes_nothing),
		cmocka_unit_test(a_host_comes_from_the_first_field_that_has_one),
		cmocka_unit_test(ipv6_hosts_get_brackets_and_one_spelling),
		cmocka_unit_test(a_port_goes_with_its_address_or_stands_in_for_the_other),
		cmocka_unit_test(default_ports_count_the_ranks_without_one_in_rank_order),
		cmocka_unit_test(unknown_keys_may_hold_anything),
		cmocka_unit_test(groups_share_one_range_of_ranks),
		cmocka_unit_test(only_a_rank_on_the_host_needs_a_device_to_bind_to),
		cmocka_unit_test(the_calls_check_their_arguments),
		cmocka_unit_test(a_table_may_be_as_long_as_the_limit_and_no_longer),
		cmocka_unit_test(a_pipe_is_read_and_other_odd_files_are_refused),
	};

	return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}

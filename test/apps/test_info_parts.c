/* weft-info's advice, on hosts that the tests do not have, and the tools' escaping. */
#include "advice.h"
#include "report.h"
#include "text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define VERBS "'drivers': [{'name': 'verbs', 'usable': true}]"
#define DPDK_WITH(eal) \
	"'settings': {'dpdk.address': {'value': '10.0.0.1/24'}, 'dpdk.eal': {'value': '" eal "'}}"
#define NODES(second_is_allowed)                                                      \
	"'topology': {'nodes': [{'node': 0, 'cpus': '0-7', 'has_allowed_cpu': true}," \
	"{'node': 1, 'cpus': '8-15', 'has_allowed_cpu': " second_is_allowed "}]}"
#define PORT(node) "{'name': 'mlx5_" node ":1', 'active': true, 'numa_node': " node "}"
#define THREAD_ON_NODE_0 "'threads': [{'cpu': 7, 'numa_node': 0}]"

/* `members` has single quotes. `expected` is part of the only advice on the topic, or NULL. */
static void check_advice(const char *members, const char *topic, const char *expected)
{
	char text[1024];
	json_t *report, *advice, *entry;
	size_t i, count = 0;

	snprintf(text, sizeof(text), "{%s}", members);
	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	report = json_loads(text, 0, NULL);
	assert_non_null(report);
	advice = advise(report);
	json_array_foreach(advice, i, entry) {
		if (strcmp(text_of(entry, "topic"), topic) != 0)
			continue;
		if (!expected || !strstr(text_of(entry, "text"), expected))
			fail_msg("%s gave: %s", members, text_of(entry, "text"));
		count++;
	}
	assert_int_equal(count, expected != NULL);
	json_decref(advice);
	json_decref(report);
}

static void a_memlock_limit_matters_with_verbs(void **state)
{
	check_advice(VERBS ", 'host': {'memlock_bytes': 65536}", "memlock", "64 KiB");
	check_advice(VERBS ", 'host': {'memlock_bytes': null}", "memlock", NULL);
	check_advice("'host': {'memlock_bytes': 65536}", "memlock", NULL);
}

static void huge_pages_matter_to_a_dpdk_that_needs_them(void **state)
{
	check_advice(DPDK_WITH("none") ", 'host': {'huge_pages': [{'free': 0}]}", "hugepages",
		     "vm.nr_hugepages");
	check_advice(DPDK_WITH("none") ", 'host': {'huge_pages': [{'free': 0}, {'free': 1}]}",
		     "hugepages", NULL);
	check_advice(DPDK_WITH("--no-huge"), "hugepages", NULL);
	check_advice("'settings': {'dpdk.address': {'value': 'none'}}", "hugepages", NULL);
}

static void a_cpuset_far_from_every_nic_is_named(void **state)
{
	check_advice(NODES("false") ", 'ports': [" PORT("1") "], " THREAD_ON_NODE_0, "cpuset",
		     "some of 8-15");
	check_advice(NODES("false") ", 'interfaces': [" PORT("1") "]", "cpuset", "some of 8-15");
	check_advice(NODES("true") ", 'ports': [" PORT("1") "], " THREAD_ON_NODE_0, "cpuset",
		     "thread on CPU 7");
	check_advice(NODES("false") ", 'ports': [" PORT("1") ", " PORT("0") "], " THREAD_ON_NODE_0,
		     "cpuset", NULL);
	check_advice(NODES("false") ", 'ports': [" PORT("null") "], " THREAD_ON_NODE_0, "cpuset",
		     NULL);
}

static void a_port_that_is_down_is_named(void **state)
{
	check_advice("'ports': [" PORT("0") ", {'name': 'b:1', 'active': false}]", "port", "b:1");
}

static void only_printable_utf8_reaches_a_terminal(void **state)
{
	static const char *const pairs[][2] = {
		{ "a\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80~",
		  "a\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80~" },
		{ "\x1b[\t\x7f", "?[??" },
		{ "\xc2\x9b", "??" },
		{ "\xc0\xaf\xe0\x80\xaf", "?????" },
		{ "\xed\xa0\x80", "???" },
		{ "\xf4\x90\x80\x80", "????" },
		{ "\xf8\x90\x80\x80", "????" },
		{ "\xe2\x82", "??" },
	};

	for (size_t i = 0; i < sizeof(pairs) / sizeof(*pairs); i++) {
		char text[16];

		snprintf(text, sizeof(text), "%s", pairs[i][0]);
		assert_string_equal(text_make_safe(text), pairs[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_memlock_limit_matters_with_verbs),
		cmocka_unit_test(huge_pages_matter_to_a_dpdk_that_needs_them),
		cmocka_unit_test(a_cpuset_far_from_every_nic_is_named),
		cmocka_unit_test(a_port_that_is_down_is_named),
		cmocka_unit_test(only_printable_utf8_reaches_a_terminal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A log line or a failure's text is one line of UTF-8, whatever went into it. */
#include "engine/base/log.h"
#include "test/unit/base/support.h"

static void assert_shown(const char *given, const char *expected)
{
	failure_set("%s", given);
	assert_string_equal(failure_text(), expected);
	capture_log();
	log_write(LOG_ERROR, "<%s>", given);
	failure_set("<%s>", expected);
	assert_contains(captured_log(), failure_text());
}

static void text_in_any_script_is_kept(void **state)
{
	static const char *const texts[] = {
		" plain ~",	"caf\u00e9 \u7f51\u5361",
		"\u00a0\u07ff", "\u0800\ud7ff\ue000\uffff",
		"\U00010000",	"\U0010ffff",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_shown(texts[i], texts[i]);
}

static void controls_are_replaced(void **state)
{
	assert_shown("a\nb\033[2J\037\177", "a?b?[2J??");
	assert_shown("\xc2\x80-\xc2\x9f", "?\?-??");
}

static void what_is_not_utf8_is_replaced(void **state)
{
	assert_shown("caf\xe9 au lait", "caf? au lait");
	assert_shown("\x80\xbf\xff", "???");
	assert_shown("\xe7\xbd\u7f51", "??\u7f51");
	assert_shown("\xc1\xbf \xe0\x9f\xbf \xf0\x8f\xbf\xbf", "?? ??? ????"); /* overlong */
	assert_shown("\xed\xa0\x80 \xed\xbf\xbf", "??? ???");		       /* surrogates */
	assert_shown("\xf4\x90\x80\x80 \xf8\x90\x80\x80", "???? ????");	       /* past the last */
}

static void a_cut_leaves_no_part_of_a_character(void **state)
{
	static const char *const ends[] = { "x", "x?", "x??", "x???", "x\U0001f9f5" };

	for (int kept = 0; kept < (int)ARRAY_SIZE(ends); kept++) {
		const int padding = LOG_LINE_MAX - 2 - kept;

		failure_set("%.*s", 1 + kept, "x\U0001f9f5");
		assert_string_equal(failure_text(), ends[kept]);
		failure_set("%*s%s", padding, "", "x\U0001f9f5");
		assert_string_equal(failure_text() + padding, ends[kept]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_in_any_script_is_kept),
		cmocka_unit_test(controls_are_replaced),
		cmocka_unit_test(what_is_not_utf8_is_replaced),
		cmocka_unit_test(a_cut_leaves_no_part_of_a_character),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

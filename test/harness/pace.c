#include "test/harness/pace.h"

#include <stdlib.h>
#include <string.h>

enum {
	STRETCH = 4
};

static bool slow, trimming, long_form;
static uint64_t seed = 1;

bool pace_init(void)
{
	const char *pace = getenv("TEST_SLOW_MACHINE");
	const char *form = getenv("TEST_FORM"), *digits = getenv("TEST_SEED");

	if (digits && (!*digits || digits[strspn(digits, "0123456789")]))
		return false;
	if (digits)
		seed = strtoull(digits, NULL, 10);
	long_form = form && strcmp(form, "long") == 0;
	if (form && !long_form && strcmp(form, "quick") != 0)
		return false;
	if (!pace || !*pace)
		return true;
	slow = true;
	trimming = strcmp(pace, "trimmed") == 0;
	return trimming || strcmp(pace, "full") == 0;
}

int stretched(int interval)
{
	return slow ? STRETCH * interval : interval;
}

bool is_long_form(void)
{
	return long_form;
}

uint64_t form_seed(void)
{
	return seed;
}

bool is_trimmed(void)
{
	return trimming;
}

/* Counts, sizes, times and shares: a uint64_t between the key's `min` and `max`. */
#include "engine/base/clock.h"
#include "engine/base/config_keys.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* With the largest unit, this many digits of a fraction still fit 128 bits. */
#define FRACTION_SCALE_MAX UINT64_C(1000000000000000000)

/* Largest first. The first name is the one printed, and an empty one is never printed. */
struct unit {
	uint64_t factor;
	const char *names[6];
};

struct measure {
	const struct unit *units;
	uint64_t bare_factor; /* of a number with no unit; 0 if it needs one */
	const char *noun, *unit_advice;
};

struct decimal {
	uint64_t whole, fraction, scale;
};

static const struct unit no_units[] = { { 0 } };

static const struct unit size_units[] = {
	{ UINT64_C(1) << 30, { "G", "GB", "Gi", "GiB" } },
	{ UINT64_C(1) << 20, { "M", "MB", "Mi", "MiB" } },
	{ UINT64_C(1) << 10, { "K", "KB", "Ki", "KiB" } },
	{ 1, { "", "B", "byte", "bytes" } },
	{ 0 },
};

static const struct unit time_units[] = {
	{ 3600 * SECOND, { "h", "hr", "hrs", "hour", "hours" } },
	{ 60 * SECOND, { "", "m", "min", "mins", "minute", "minutes" } },
	{ SECOND, { "s", "sec", "secs", "second", "seconds" } },
	{ MILLISECOND, { "ms", "msec", "millisecond", "milliseconds" } },
	{ MICROSECOND, { "us", "usec", "microsecond", "microseconds" } },
	{ 1, { "ns", "nsec", "nanosecond", "nanoseconds" } },
	{ 0 },
};

static const struct unit share_units[] = {
	{ MILLION / 100, { "%", "percent" } },
	{ 1, { "ppm" } },
	{ 0 },
};

static const struct measure counts = { no_units, 1, "a whole number", "" };
static const struct measure counts_or_auto = { no_units, 1, "auto or a whole number", "" };
static const struct measure sizes = { size_units, 1, "a size", ", in bytes or with K, M or G" };
static const struct measure sizes_or_auto = { size_units, 1, "auto or a size",
					      ", in bytes or with K, M or G" };
static const struct measure exponents = { no_units, 1, "a whole number",
					  ", the power of 2 by which 4.096us is multiplied" };
static const struct measure timeouts = { time_units, SECOND, "a time", ", with ms, s, m or h" };
static const struct measure short_times = { time_units, 0, "a time", ", with ns, us, ms or s" };
static const struct measure shares = { share_units, 0, "a share", ", with % or ppm" };

static void print_measured(const struct measure *measure, uint64_t value, struct text_buffer *out)
{
	if (value == SETTING_AUTO) {
		text_add(out, "auto");
		return;
	}
	for (const struct unit *unit = measure->units; value && unit->factor; unit++) {
		if (*unit->names[0] && value % unit->factor == 0) {
			text_add(out, "%" PRIu64 "%s", value / unit->factor, unit->names[0]);
			return;
		}
	}
	text_add(out, "%" PRIu64, value);
}

static int refuse(const struct config_key *key, const struct measure *measure, const char *text,
		  const char *problem)
{
	char range[64];
	struct text_buffer out = { range, sizeof(range), 0 };

	print_measured(measure, key->min, &out);
	text_add(&out, " to ");
	print_measured(measure, key->max, &out);
	return fail(-EINVAL, "'%.80s' %s; use %s from %s%s", text, problem, measure->noun, range,
		    measure->unit_advice);
}

static bool take_decimal(const char **cursor, struct decimal *number)
{
	bool has_digits;

	*number = (struct decimal){ .scale = 1 };
	*cursor += **cursor == '+';
	has_digits = text_take_number(cursor, &number->whole);
	if (**cursor != '.')
		return has_digits;
	for (++*cursor; **cursor >= '0' && **cursor <= '9'; ++*cursor) {
		has_digits = true;
		if (number->scale < FRACTION_SCALE_MAX) {
			number->fraction = number->fraction * 10 + (uint64_t)(**cursor - '0');
			number->scale *= 10;
		}
	}
	return has_digits;
}

/* Returns 0 for a name that is not a unit. */
static uint64_t find_factor(const struct measure *measure, const char *name)
{
	if (!*name)
		return measure->bare_factor;
	for (const struct unit *unit = measure->units; unit->factor; unit++) {
		for (size_t i = 0; i < ARRAY_SIZE(unit->names) && unit->names[i]; i++) {
			if (text_same_word(name, unit->names[i]))
				return unit->factor;
		}
	}
	return 0;
}

static int parse_measured(const struct config_key *key, const struct measure *measure,
			  const char *text, uint64_t *field)
{
	const char *unit = text;
	struct decimal number;
	__uint128_t value;
	uint64_t factor;

	if (!take_decimal(&unit, &number))
		return refuse(key, measure, text, "is not valid");
	unit += strspn(unit, TEXT_SPACES);
	if (*unit == ',')
		return refuse(key, measure, text, "has a comma, which a number cannot have");
	factor = find_factor(measure, unit);
	if (!factor && *unit)
		return refuse(key, measure, text, "is not valid");
	if (!factor && (number.whole || number.fraction))
		return refuse(key, measure, text, "needs a unit");
	if (factor == 1 && number.fraction)
		return refuse(key, measure, text, "is not a whole number");

	value = (__uint128_t)number.whole * factor +
		(__uint128_t)number.fraction * factor / number.scale;
	if (value < key->min || value > key->max)
		return refuse(key, measure, text, "is out of range");
	*field = (uint64_t)value;
	return 0;
}

static int parse_count(const struct config_key *key, char *text, void *field)
{
	return parse_measured(key, &counts, text, field);
}

static int parse_count_or_auto(const struct config_key *key, char *text, void *field)
{
	return text_same_word(text, "auto") ? 0 : parse_measured(key, &counts_or_auto, text, field);
}

static int parse_size(const struct config_key *key, char *text, void *field)
{
	return parse_measured(key, &sizes, text, field);
}

static int parse_measured_or_auto(const struct config_key *key, const struct measure *measure,
				  const char *text, uint64_t *field)
{
	*field = SETTING_AUTO;
	return text_same_word(text, "auto") ? 0 : parse_measured(key, measure, text, field);
}

static int parse_index_or_auto(const struct config_key *key, char *text, void *field)
{
	return parse_measured_or_auto(key, &counts_or_auto, text, field);
}

static int parse_size_or_auto(const struct config_key *key, char *text, void *field)
{
	return parse_measured_or_auto(key, &sizes_or_auto, text, field);
}

static int parse_exponent(const struct config_key *key, char *text, void *field)
{
	return parse_measured(key, &exponents, text, field);
}

static int parse_timeout(const struct config_key *key, char *text, void *field)
{
	return parse_measured(key, &timeouts, text, field);
}

static int parse_short_time(const struct config_key *key, char *text, void *field)
{
	return parse_measured(key, &short_times, text, field);
}

static int parse_share(const struct config_key *key, char *text, void *field)
{
	return parse_measured(key, &shares, text, field);
}

static void print_count(const struct config_key *key, const void *field, struct text_buffer *out)
{
	print_measured(&counts, *(const uint64_t *)field, out);
}

static void print_count_or_auto(const struct config_key *key, const void *field,
				struct text_buffer *out)
{
	if (*(const uint64_t *)field == 0)
		text_add(out, "auto");
	else
		print_count(key, field, out);
}

static void print_size(const struct config_key *key, const void *field, struct text_buffer *out)
{
	print_measured(&sizes, *(const uint64_t *)field, out);
}

static void print_time(const struct config_key *key, const void *field, struct text_buffer *out)
{
	print_measured(&timeouts, *(const uint64_t *)field, out);
}

static void print_share(const struct config_key *key, const void *field, struct text_buffer *out)
{
	print_measured(&shares, *(const uint64_t *)field, out);
}

const struct config_type config_count = { parse_count, print_count, false };
const struct config_type config_count_or_auto = { parse_count_or_auto, print_count_or_auto, false };
const struct config_type config_size = { parse_size, print_size, false };
const struct config_type config_index_or_auto = { parse_index_or_auto, print_count, false };
const struct config_type config_size_or_auto = { parse_size_or_auto, print_size, false };
const struct config_type config_exponent = { parse_exponent, print_count, false };
const struct config_type config_timeout = { parse_timeout, print_time, false };
const struct config_type config_short_time = { parse_short_time, print_time, false };
const struct config_type config_share = { parse_share, print_share, false };

#include "parse.h"

#include "tool.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
	COMPARED_MAX = 64
};

/* Returns what follows the number, or NULL if there is none. */
static const char *read_number(const char *text, uint64_t *value)
{
	char *rest;

	if (!isdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*value = strtoull(text, &rest, 10);
	return errno ? NULL : rest;
}

bool parse_count(const char *text, uint64_t *count)
{
	const char *rest = read_number(text, count);

	return rest && !*rest;
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const char prefixes[] = "KMG";
	const char *unit = read_number(text, bytes);
	const char *prefix;
	unsigned int shift;

	if (!unit)
		return false;
	if (!*unit || strcasecmp(unit, "B") == 0)
		return true;
	prefix = strchr(prefixes, toupper((unsigned char)*unit++));
	if (!prefix || (*unit && strcasecmp(unit, "B") != 0 && strcasecmp(unit, "iB") != 0))
		return false;
	shift = 10 * (unsigned int)(prefix - prefixes + 1);
	return !__builtin_mul_overflow(*bytes, UINT64_C(1) << shift, bytes);
}

bool parse_seconds(const char *text, uint64_t *nanoseconds)
{
	const double most_seconds = 1e9;
	char *unit;
	double seconds = strtod(text, &unit);

	if (unit == text || unit != text + strspn(text, "0123456789."))
		return false;
	if ((*unit && strcmp(unit, "s") != 0) || seconds > most_seconds)
		return false;
	*nanoseconds = (uint64_t)(seconds * (double)SECOND);
	return true;
}

static unsigned int edit_distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, COMPARED_MAX), b_length = strnlen(b, COMPARED_MAX);
	uint64_t row[COMPARED_MAX + 1];

	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (size_t i = 0; i < a_length; i++) {
		uint64_t diagonal = row[0]++;

		for (size_t j = 0; j < b_length; j++) {
			uint64_t replaced = diagonal + (tolower((unsigned char)a[i]) != b[j]);

			diagonal = row[j + 1];
			row[j + 1] = smaller(replaced, smaller(row[j], row[j + 1]) + 1);
		}
	}
	return (unsigned int)row[b_length];
}

/* A fragment such as "--mode" is many edits away from the "--forward-mode" that it means. */
static bool is_fragment_of(const char *typed, const char *candidate)
{
	typed += strspn(typed, "-");
	return strlen(typed) >= 2 && strcasestr(candidate, typed);
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
	unsigned int distance = edit_distance(nearest->typed, candidate);

	if (!is_fragment_of(nearest->typed, candidate))
		distance += COMPARED_MAX;
	if (nearest->best && distance >= nearest->distance)
		return;
	nearest->best = candidate;
	nearest->distance = distance;
}

#include "engine/base/config_text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
	COMPARED_MAX = 48
};

static const struct lookalike {
	const char *typed, *meant;
} lookalikes[] = {
	{ "\u00a0", " " }, { "\u2007", " " }, { "\u2009", " " },  { "\u202f", " " },
	{ "\u3000", " " }, { "\u200b", "" },  { "\u2060", "" },	  { "\ufeff", "" },
	{ "\u2018", "'" }, { "\u2019", "'" }, { "\u201c", "\"" }, { "\u201d", "\"" },
	{ "\u2010", "-" }, { "\u2011", "-" }, { "\u2013", "-" },  { "\u2212", "-" },
	{ "\u00b5", "u" }, { "\u03bc", "u" },
};

void text_add(struct text_buffer *buffer, const char *format, ...)
{
	bool full = buffer->length >= buffer->size;
	va_list args;

	va_start(args, format);
	buffer->length += (size_t)vsnprintf(full ? NULL : buffer->bytes + buffer->length,
					    full ? 0 : buffer->size - buffer->length, format, args);
	va_end(args);
}

static const struct lookalike *find_lookalike(const char *text)
{
	if ((unsigned char)*text < 0x80)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(lookalikes); i++) {
		if (strncmp(text, lookalikes[i].typed, strlen(lookalikes[i].typed)) == 0)
			return &lookalikes[i];
	}
	return NULL;
}

void text_make_plain(char *text)
{
	char *out = text;

	while (*text) {
		const struct lookalike *found = find_lookalike(text);

		if (found) {
			out = mempcpy(out, found->meant, strlen(found->meant));
			text += strlen(found->typed);
		} else {
			*out++ = *text++;
		}
	}
	*out = '\0';
}

const char *text_find_unusual(const char *text)
{
	for (; *text; text++) {
		unsigned char byte = (unsigned char)*text;

		if (byte > '~' || (byte < ' ' && !strchr(TEXT_SPACES, byte)))
			return text;
	}
	return NULL;
}

char *text_trim(char *text)
{
	size_t length;

	text += strspn(text, TEXT_SPACES);
	length = strlen(text);
	while (length > 0 && strchr(TEXT_SPACES, text[length - 1]))
		length--;
	text[length] = '\0';
	return text;
}

char *text_unquote(char *text)
{
	char *closing;

	text = text_trim(text);
	if (*text != '"' && *text != '\'')
		return text;
	closing = strchr(text + 1, *text);
	if (!closing || closing[1])
		return text;
	*closing = '\0';
	return text_trim(text + 1);
}

bool text_has_only(const char *text, const char *characters)
{
	return text[strspn(text, characters)] == '\0';
}

static int fold(char c)
{
	if (c >= 'A' && c <= 'Z')
		return c - 'A' + 'a';
	return c == '-' ? '_' : c;
}

bool text_same_word(const char *a, const char *b)
{
	while (*a && fold(*a) == fold(*b)) {
		a++;
		b++;
	}
	return *a == *b;
}

bool text_take_number(const char **cursor, uint64_t *number)
{
	const char *digits = *cursor + strspn(*cursor, TEXT_SPACES);
	size_t count = strspn(digits, TEXT_DIGITS);

	*number = 0;
	for (size_t i = 0; i < count; i++) {
		if (__builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, digits[i] - '0', number))
			*number = UINT64_MAX;
	}
	*cursor = digits + count;
	return count > 0;
}

bool text_take_range(const char **cursor, uint64_t *first, uint64_t *last)
{
	const char *dash;

	if (!text_take_number(cursor, first))
		return false;
	*last = *first;
	dash = *cursor + strspn(*cursor, TEXT_SPACES);
	if (*dash != '-')
		return true;
	*cursor = dash + 1;
	return text_take_number(cursor, last);
}

/* Counts insertions, deletions, substitutions and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t edits[COMPARED_MAX + 1][COMPARED_MAX + 1] = { 0 };

	for (size_t i = 0; i <= a_length; i++)
		edits[i][0] = (uint8_t)i;
	for (size_t j = 0; j <= b_length; j++)
		edits[0][j] = (uint8_t)j;
	for (size_t i = 1; i <= a_length; i++) {
		for (size_t j = 1; j <= b_length; j++) {
			uint64_t best = edits[i - 1][j - 1] + (fold(a[i - 1]) != fold(b[j - 1]));

			best = min_u64(best, min_u64(edits[i - 1][j], edits[i][j - 1]) + 1);
			if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) &&
			    fold(a[i - 2]) == fold(b[j - 1]))
				best = min_u64(best, edits[i - 2][j - 2] + 1);
			edits[i][j] = (uint8_t)best;
		}
	}
	return edits[a_length][b_length];
}

void text_consider(struct text_guess *guess, const char *spelling, const char *answer)
{
	size_t typed = strnlen(guess->word, COMPARED_MAX), known = strnlen(spelling, COMPARED_MAX);
	size_t shorter = min_u64(typed, known), longer = max_u64(typed, known);
	size_t distance = edit_distance(guess->word, typed, spelling, known);
	bool is_typo = distance <= longer / 3;
	bool is_shortened = shorter >= 4 && distance == longer - shorter;

	if ((is_typo || is_shortened) && (!guess->best || distance < guess->distance)) {
		guess->best = answer;
		guess->distance = distance;
	}
}

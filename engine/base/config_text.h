/* Reads text as people type and paste it. Nothing here depends on the locale. */
#ifndef ENGINE_BASE_CONFIG_TEXT_H
#define ENGINE_BASE_CONFIG_TEXT_H

#include "engine/base/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TEXT_SPACES " \t\r\n\v\f"
#define TEXT_DIGITS "0123456789"
#define TEXT_ALPHANUMERIC TEXT_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* `length` counts everything that was added, so it is `size` or more once text has been lost. */
struct text_buffer {
	char *bytes;
	size_t size, length;
};

/* The best candidate so far for a misspelt word. Start with only `word` set. */
struct text_guess {
	const char *word;
	const char *best;
	size_t distance;
};

void text_add(struct text_buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Replaces typographic spaces, quotes and dashes with plain ones, and drops invisible marks. */
void text_make_plain(char *text);
/* Returns the first byte that is not printable ASCII or a space, or NULL. */
const char *text_find_unusual(const char *text);

/* Both edit `text` and return a pointer into it. */
char *text_trim(char *text);
char *text_unquote(char *text);

bool text_has_only(const char *text, const char *characters);
/* Ignores letter case, and takes '-' for '_'. */
bool text_same_word(const char *a, const char *b);

/* Moves `*cursor` past spaces and a decimal number. One that overflows reads as UINT64_MAX. */
bool text_take_number(const char **cursor, uint64_t *number);
/* The same for "4-7", or for "4" as both ends. */
bool text_take_range(const char **cursor, uint64_t *first, uint64_t *last);

/* Makes `answer` the best guess if `spelling` is like the word, and more so than earlier ones. */
void text_consider(struct text_guess *guess, const char *spelling, const char *answer);

#endif

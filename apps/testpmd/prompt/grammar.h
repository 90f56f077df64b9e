/* Turns lines into commands, and says what may follow the start of one. */
#ifndef TESTPMD_PROMPT_GRAMMAR_H
#define TESTPMD_PROMPT_GRAMMAR_H

#include "commands.h"

enum {
	LINE_BYTES_MAX = 1024,
	WORDS_MAX = 6, /* more than any command has; the rest are dropped */
	CHOICES_MAX = 16,
};

struct sentence {
	char text[LINE_BYTES_MAX + 1];
	const char *words[WORDS_MAX];
	size_t count;
	const struct command *command; /* NULL for an empty line */
};

struct choices {
	const char *words[CHOICES_MAX]; /* one in capitals stands for a value */
	size_t count;
};

/* Drops a comment, and whatever is past LINE_BYTES_MAX. */
void sentence_split(struct sentence *sentence, const char *line, size_t length);

/* Splits and checks a line. Returns false once it has said why, after `where`, which may be "". */
bool sentence_parse(struct sentence *sentence, const char *line, size_t length, const char *where);
bool sentence_run(const struct sentence *sentence, struct session *session);

/* What may follow its first `count` words. */
struct choices sentence_choices(const struct sentence *sentence, size_t count);

static inline bool is_placeholder(const char *word)
{
	return *word >= 'A' && *word <= 'Z';
}

#endif

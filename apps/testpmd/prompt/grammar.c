#include "grammar.h"

#include "forward.h"
#include "parse.h"

#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0"
#define BLANKS " \t\r\n"

void sentence_split(struct sentence *sentence, const char *line, size_t length)
{
	char *rest = NULL;

	*sentence = (struct sentence){ 0 };
	memcpy(sentence->text, line, smaller(length, LINE_BYTES_MAX));
	sentence->text[strcspn(sentence->text, "#")] = '\0';
	/* Commands that were copied from a web page have these. */
	for (char *space = sentence->text; (space = strstr(space, NO_BREAK_SPACE));)
		memset(space, ' ', strlen(NO_BREAK_SPACE));
	for (char *word = strtok_r(sentence->text, BLANKS, &rest);
	     word && sentence->count < WORDS_MAX; word = strtok_r(NULL, BLANKS, &rest))
		sentence->words[sentence->count++] = word;
}

static size_t words_in_common(const struct command *command, const struct sentence *sentence)
{
	size_t count = 0;

	while (count < sentence->count && command->words[count] &&
	       (is_placeholder(command->words[count]) ||
		strcmp(command->words[count], sentence->words[count]) == 0))
		count++;
	return count;
}

static void offer(struct choices *choices, const char *word)
{
	for (size_t i = 0; i < choices->count; i++) {
		if (strcmp(choices->words[i], word) == 0)
			return;
	}
	if (choices->count < CHOICES_MAX)
		choices->words[choices->count++] = word;
}

static void offer_values(struct choices *choices, const char *word)
{
	bool is_mode = strcmp(word, "MODE") == 0, is_memory = strcmp(word, "KIND") == 0;

	for (size_t mode = 0; is_mode && mode < MODE_COUNT; mode++)
		offer(choices, forward_modes[mode]->name);
	for (size_t memory = 0; is_memory && memory < MEMORY_COUNT; memory++)
		offer(choices, memory_names[memory]);
	if (!is_mode && !is_memory)
		offer(choices, word);
	if (strcmp(word, "PORT") == 0)
		offer(choices, "all");
}

struct choices sentence_choices(const struct sentence *sentence, size_t count)
{
	struct choices choices = { 0 };

	for (const struct command *command = commands; command->words[0]; command++) {
		if (words_in_common(command, sentence) >= count && command->words[count])
			offer_values(&choices, command->words[count]);
	}
	return choices;
}

static const char *join(const char *const *words, size_t count, const char *between,
			char text[ERROR_TEXT_MAX])
{
	text[0] = '\0';
	for (size_t i = 0; i < count; i++)
		snprintf(text + strlen(text), ERROR_TEXT_MAX - strlen(text), "%s%.64s",
			 i ? between : "", words[i]);
	return text;
}

/* The first `good` words begin some command. */
static void explain(const struct sentence *sentence, size_t good, const char *where)
{
	struct choices choices = sentence_choices(sentence, good);
	char start[ERROR_TEXT_MAX], rest[ERROR_TEXT_MAX];
	struct nearest nearest = { 0 };

	join(sentence->words, good, " ", start);
	if (good == sentence->count) {
		complain("%s'%s' needs one more word: %s", where, start,
			 join(choices.words, choices.count, ", ", rest));
		return;
	}
	nearest.typed = sentence->words[good];
	for (size_t i = 0; i < choices.count; i++)
		nearest_offer(&nearest, choices.words[i]);
	complain("%sunknown command '%s'; did you mean '%s%s%s'?", where,
		 join(sentence->words, good + 1, " ", rest), start, good && nearest.best ? " " : "",
		 nearest.best ? nearest.best : "");
}

static const char *last_word(const struct sentence *sentence)
{
	return sentence->words[sentence->count - 1];
}

bool sentence_parse(struct sentence *sentence, const char *line, size_t length, const char *where)
{
	char start[ERROR_TEXT_MAX], label[2 * ERROR_TEXT_MAX];
	size_t good = 0;

	if (length > LINE_BYTES_MAX) {
		complain("%sa line may have %d bytes at most", where, LINE_BYTES_MAX);
		return false;
	}
	if (memchr(line, '\0', length)) {
		complain("%sthis is not text in UTF-8; was it saved as UTF-16?", where);
		return false;
	}
	sentence_split(sentence, line, length);
	if (!sentence->count)
		return true;
	for (const struct command *command = commands; command->words[0]; command++) {
		size_t common = words_in_common(command, sentence);

		good = larger(good, common);
		if (common == sentence->count && !command->words[common])
			sentence->command = command;
	}
	if (!sentence->command) {
		explain(sentence, good, where);
		return false;
	}
	snprintf(label, sizeof(label), "%s%s", where,
		 join(sentence->words, sentence->count - 1, " ", start));
	return command_check(sentence->command, label, last_word(sentence));
}

bool sentence_run(const struct sentence *sentence, struct session *session)
{
	bool ok;

	session_attend(session);
	ok = !sentence->command || session->is_over ||
	     command_run(sentence->command, session, last_word(sentence));
	fflush(stdout);
	return ok;
}

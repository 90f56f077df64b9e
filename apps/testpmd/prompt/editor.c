#include "editor.h"

#include "grammar.h"

#include <ctype.h>
#include <histedit.h>
#include <signal.h>
#include <string.h>

enum {
	HISTORY_LINES = 1000
};

/* libedit's callbacks take no argument of ours, and a process has one terminal. */
static EditLine *editor;
static struct session *edited;
static volatile sig_atomic_t terminal_has_changed;

static void note_change(int number)
{
	terminal_has_changed = true;
}

static char *prompt(EditLine *line)
{
	static char text[] = "weft-testpmd> ";

	return text;
}

static void attend_around_prompt(struct session *session)
{
	bool has_news = session_has_news(session) || terminal_has_changed;

	/* After Ctrl-Z, the shell has left its own modes. */
	if (terminal_has_changed) {
		terminal_has_changed = false;
		el_set(editor, EL_PREP_TERM, 0);
		el_set(editor, EL_PREP_TERM, 1);
		el_resize(editor);
	}
	if (has_news)
		fputs(ERASE_LINE, stdout);
	session_attend(session);
	if (has_news)
		el_set(editor, EL_REFRESH);
}

/* libedit's own would block, while a run needs the main thread. Commands are ASCII. */
static int read_character(EditLine *line, wchar_t *character)
{
	char byte = 0;
	bool has_byte = session_read_byte(edited, attend_around_prompt, &byte);

	*character = (unsigned char)byte;
	return has_byte;
}

/* Returns those that fit the word at the cursor, of which `*typed` bytes are there. */
static struct choices choices_at_cursor(size_t *typed)
{
	const LineInfo *line = el_line(editor);
	size_t length = (size_t)(line->cursor - line->buffer);
	struct choices all, fitting = { 0 };
	struct sentence sentence;
	const char *start = "";

	sentence_split(&sentence, line->buffer, length);
	if (sentence.count && !isspace((unsigned char)line->cursor[-1]))
		start = sentence.words[--sentence.count];
	*typed = strlen(start);
	all = sentence_choices(&sentence, sentence.count);
	for (size_t i = 0; i < all.count; i++) {
		if (strncmp(all.words[i], start, *typed) == 0)
			fitting.words[fitting.count++] = all.words[i];
	}
	return fitting;
}

static unsigned char list_choices(EditLine *line, int key)
{
	size_t typed;
	struct choices choices = choices_at_cursor(&typed);

	putchar('\n');
	for (size_t i = 0; i < choices.count; i++)
		printf("  %s", choices.words[i]);
	puts(choices.count ? "" : "  (nothing)");
	return CC_REDISPLAY;
}

static unsigned char complete(EditLine *line, int key)
{
	size_t typed, shared;
	struct choices choices = choices_at_cursor(&typed);
	char more[LINE_BYTES_MAX];

	if (!choices.count)
		return CC_ERROR;
	shared = is_placeholder(choices.words[0]) ? 0 : strlen(choices.words[0]);
	for (size_t i = 1; i < choices.count; i++) {
		while (strncmp(choices.words[0], choices.words[i], shared) != 0)
			shared--;
	}
	if (shared < typed || !shared || (shared == typed && choices.count > 1))
		return list_choices(line, key);
	snprintf(more, sizeof(more), "%.*s%s", (int)(shared - typed), choices.words[0] + typed,
		 choices.count == 1 ? " " : "");
	return el_insertstr(line, more) == 0 ? CC_REFRESH : CC_ERROR;
}

static void set_up(History *past)
{
	HistEvent event;

	history(past, &event, H_SETSIZE, HISTORY_LINES);
	history(past, &event, H_SETUNIQUE, 1);
	el_set(editor, EL_HIST, history, past);
	el_set(editor, EL_EDITOR, "emacs");
	el_set(editor, EL_PROMPT, prompt);
	/* libedit's handlers depend on its own way of reading. */
	signal(SIGCONT, note_change);
	signal(SIGWINCH, note_change);
	el_set(editor, EL_GETCFN, read_character);
	/* The narrow call leaks its copies of the names. */
	el_wset(editor, EL_ADDFN, L"complete", L"Complete a word", complete);
	el_wset(editor, EL_ADDFN, L"choices", L"List what may follow", list_choices);
	el_set(editor, EL_BIND, "^I", "complete", NULL);
	el_set(editor, EL_BIND, "?", "choices", NULL);
	el_source(editor, NULL);
}

static void take_commands(struct session *session, History *past)
{
	struct sentence sentence;
	HistEvent event;

	while (!session->is_over) {
		int length;
		const char *line = el_gets(editor, &length);

		/* A line that an interrupt has cut short is not to be run. */
		if (!line || session->is_over) {
			putchar('\n');
			return;
		}
		if (line[strspn(line, " \n")])
			history(past, &event, H_ENTER, line);
		if (sentence_parse(&sentence, line, strlen(line), ""))
			sentence_run(&sentence, session);
	}
}

bool editor_run(struct session *session)
{
	History *past = history_init();

	edited = session;
	editor = past ? el_init("weft-testpmd", stdin, stdout, stderr) : NULL;
	if (editor) {
		set_up(past);
		take_commands(session, past);
		el_end(editor);
	}
	if (past)
		history_end(past);
	return editor;
}

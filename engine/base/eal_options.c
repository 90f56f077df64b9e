#include "engine/base/eal_options.h"

#include "engine/base/config_text.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum {
	NAME_BYTES = 48
};

enum form {
	BARE,
	VALUED,
	MAYBE_VALUED,
	PLACING, /* valued, and about EAL's own threads */
};

/* What a value may be, as an extended shell pattern, and in words. */
struct rule {
	const char *pattern, *advice;
};

struct known_option {
	const char *name;
	enum form form;
	struct rule rule;
};

/* clang-format off */
#define ANY { "?*", "a value" }
#define NUMBER "[1-9]?([0-9])?([0-9])?([0-9])?([0-9])?([0-9])?([0-9])"
#define COUNT { NUMBER, "a whole number from 1 up" }
#define MEGABYTES { NUMBER, "a whole number of megabytes, such as 256" }
#define PER_NODE { "@(0|" NUMBER ")*(,@(0|" NUMBER "))", "megabytes for each node, such as 1024,0" }
#define NAME { "+([!%])", "a name without %" }
#define HEX4 "[[:xdigit:]][[:xdigit:]][[:xdigit:]][[:xdigit:]]"
#define LEVELS "[1-8]|emerg?(ency)|alert|crit?(ical)|err?(or)|warn?(ing)|notice|info|debug"

static const struct known_option known[] = {
	{ "-a", VALUED, ANY },
	{ "-b", VALUED, ANY },
	{ "-c", PLACING, ANY },
	{ "-d", VALUED, ANY },
	{ "-l", PLACING, ANY },
	{ "-m", VALUED, MEGABYTES },
	{ "-n", VALUED, COUNT },
	{ "-r", VALUED, { "@([1-9]|1[0-6])", "a number from 1 to 16" } },
	{ "-s", PLACING, ANY },
	{ "-S", PLACING, ANY },
	{ "-v", BARE, { 0 } },
	{ "--base-virtaddr", VALUED,
	  { "?(0[xX])" HEX4 HEX4 "?(" HEX4 ")?([[:xdigit:]])?([[:xdigit:]])?([[:xdigit:]])",
	    "an address such as 0x200000000" } },
	{ "--create-uio-dev", BARE, { 0 } },
	{ "--file-prefix", VALUED, NAME },
	{ "--force-max-simd-bitwidth", VALUED, { "@(0|64|128|256|512)", "0, 64, 128, 256 or 512" } },
	{ "--huge-dir", VALUED, ANY },
	{ "--huge-unlink", MAYBE_VALUED, { "@(always|existing|never)", "always, existing or never" } },
	{ "--in-memory", BARE, { 0 } },
	{ "--iova-mode", VALUED, { "@(pa|va)", "pa or va" } },
	{ "--lcores", PLACING, ANY },
	{ "--legacy-mem", BARE, { 0 } },
	{ "--log-level", VALUED,
	  { "?(+([[:alnum:]._]):|+([[:alnum:]._])[*]:|[*]:|+([[:alnum:]._]),)@(" LEVELS ")",
	    "a level such as debug or pmd.net.*:info" } },
	{ "--main-lcore", PLACING, ANY },
	{ "--match-allocations", BARE, { 0 } },
	{ "--mbuf-pool-ops-name", VALUED, ANY },
	{ "--no-hpet", BARE, { 0 } },
	{ "--no-huge", BARE, { 0 } },
	{ "--no-pci", BARE, { 0 } },
	{ "--no-shconf", BARE, { 0 } },
	{ "--no-telemetry", BARE, { 0 } },
	{ "--proc-type", VALUED, { "primary", "primary, since weft sets its port up itself" } },
	{ "--single-file-segments", BARE, { 0 } },
	{ "--socket-limit", VALUED, PER_NODE },
	{ "--socket-mem", VALUED, PER_NODE },
	{ "--telemetry", BARE, { 0 } },
	{ "--vdev", VALUED, ANY },
	{ "--vfio-intr", VALUED, { "@(legacy|msi|msix)", "legacy, msi or msix" } },
	{ "--vfio-vf-token", VALUED,
	  { HEX4 HEX4 "-" HEX4 "-" HEX4 "-" HEX4 "-" HEX4 HEX4 HEX4, "a UUID" } },
};
/* clang-format on */

static const char *const synonyms[][2] = { { "--allow", "-a" }, { "--block", "-b" } };

static const char *const rivals[][2] = {
	{ "-a", "-b" },
	{ "-m", "--socket-mem" },
	{ "--no-huge", "--in-memory" },
	{ "--no-huge", "--socket-mem" },
	{ "--no-huge", "--huge-unlink" },
	{ "--no-huge", "--match-allocations" },
	{ "--legacy-mem", "--in-memory" },
	{ "--legacy-mem", "--match-allocations" },
	{ "--huge-unlink", "--in-memory" },
	{ "--huge-unlink", "--single-file-segments" },
};

/* Cuts the next word out of the text, as a shell would. Returns NULL at the end. */
static char *next_word(char **cursor, bool *is_closed)
{
	char *from = *cursor + strspn(*cursor, TEXT_SPACES), *word = from, *to = from;
	char quote = '\0';

	if (!*from)
		return NULL;
	for (; *from && (quote || !strchr(TEXT_SPACES, *from)); from++) {
		if (*from == quote)
			quote = '\0';
		else if (!quote && strchr("\"'", *from))
			quote = *from;
		else
			*to++ = *from;
	}
	*cursor = from + (*from != '\0');
	*to = '\0';
	*is_closed &= !quote;
	return word;
}

static const struct known_option *find(const char *name)
{
	struct text_guess guess = { .word = name };

	for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++) {
		if (strcmp(name, synonyms[i][0]) == 0)
			name = synonyms[i][1];
	}
	for (const struct known_option *option = known; option < known + ARRAY_SIZE(known);
	     option++) {
		if (strcmp(name, option->name) == 0)
			return option;
		if (option->name[1] == '-')
			text_consider(&guess, option->name, option->name);
	}
	if (guess.best)
		failure_set("'%s' is not an EAL option that weft knows; did you mean %s?", name,
			    guess.best);
	else
		failure_set("'%s' is not an EAL option that weft knows; see docs/dpdk.md", name);
	return NULL;
}

/* A value may be joined to its name: --vdev=net_tap0 or -m256. Returns it, or NULL. */
static const char *split(const char *word, char name[NAME_BYTES])
{
	bool is_short = word[0] == '-' && word[1] != '-' && word[1];
	size_t length = is_short ? 2 : strcspn(word, "=");

	snprintf(name, NAME_BYTES, "%.*s", (int)length, word);
	return word[length] ? word + length + !is_short : NULL;
}

static int take_option(struct eal_option *taken, const char *word, char **cursor, bool *is_closed)
{
	char name[NAME_BYTES];
	const char *value = split(word, name);
	const struct known_option *option = find(name);

	if (!option)
		return -EINVAL;
	if (option->form == BARE && value)
		return fail(-EINVAL, "%s takes no value, and '%.80s' gives it one", name, word);
	if (!value && option->form != BARE && option->form != MAYBE_VALUED) {
		value = next_word(cursor, is_closed);
		if (!value || *value == '-')
			return fail(-EINVAL, "%s needs %s", name, option->rule.advice);
	}
	if (value && fnmatch(option->rule.pattern, value, FNM_EXTMATCH) != 0)
		return fail(-EINVAL, "%s needs %s, not '%.80s'", name, option->rule.advice, value);
	*taken = (struct eal_option){ option->name, value, option->form == PLACING };
	return 0;
}

bool eal_options_have(const struct eal_options *options, const char *name)
{
	for (unsigned int i = 0; i < options->count; i++) {
		if (strcmp(options->list[i].name, name) == 0)
			return true;
	}
	return false;
}

int eal_options_parse(struct eal_options *options, const char *text)
{
	char *cursor = options->words;
	bool is_closed = true;

	options->count = 0;
	if (strlen(text) >= sizeof(options->words))
		return fail(-EINVAL, "the value is longer than %zu bytes",
			    sizeof(options->words) - 1);
	memcpy(options->words, text, strlen(text) + 1);
	for (const char *word; (word = next_word(&cursor, &is_closed));) {
		if (strcmp(word, "--") == 0)
			continue;
		if (options->count == EAL_OPTIONS_MAX)
			return fail(-EINVAL, "there are more than %d options", EAL_OPTIONS_MAX);
		if (take_option(&options->list[options->count++], word, &cursor, &is_closed) < 0)
			return -EINVAL;
	}
	if (!is_closed)
		return fail(-EINVAL, "a quote is not closed");
	for (size_t i = 0; i < ARRAY_SIZE(rivals); i++) {
		if (eal_options_have(options, rivals[i][0]) &&
		    eal_options_have(options, rivals[i][1]))
			return fail(-EINVAL, "EAL refuses %s together with %s; leave one out",
				    rivals[i][0], rivals[i][1]);
	}
	return 0;
}

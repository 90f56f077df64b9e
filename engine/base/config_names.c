/* Finds keys and sections by name, and says what an unknown name may have meant. */
#include "engine/base/config_keys.h"

#include <errno.h>
#include <string.h>

static const char *name_at(unsigned int index)
{
	return config_key_at(index)->name;
}

const struct config_key *config_key_find(const char *name)
{
	for (unsigned int i = 0; i < config_key_count(); i++) {
		if (text_same_word(name, name_at(i)))
			return config_key_at(i);
	}
	return NULL;
}

static const char *section_of(const char *name, char section[CONFIG_NAME_BYTES])
{
	size_t length = min_u64(strcspn(name, "."), CONFIG_NAME_BYTES - 1);

	memcpy(section, name, length);
	section[length] = '\0';
	return section;
}

static const char *without_section(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot ? dot + 1 : name;
}

static bool is_in_section(const struct config_key *key, const char *section)
{
	char own[CONFIG_NAME_BYTES];

	return text_same_word(section, section_of(key->name, own));
}

bool config_section_exists(const char *section)
{
	for (unsigned int i = 0; i < config_key_count(); i++) {
		if (is_in_section(config_key_at(i), section))
			return true;
	}
	return false;
}

static void list_sections(struct text_buffer *out)
{
	char section[CONFIG_NAME_BYTES] = "";

	text_add(out, "the sections are");
	for (unsigned int i = 0; i < config_key_count(); i++) {
		if (!is_in_section(config_key_at(i), section))
			text_add(out, "%s [%s]", i ? "," : "", section_of(name_at(i), section));
	}
}

static void list_keys(const char *section, struct text_buffer *out)
{
	const char *separator = "";

	text_add(out, "[%s] has", section);
	for (unsigned int i = 0; i < config_key_count(); i++) {
		if (is_in_section(config_key_at(i), section)) {
			text_add(out, "%s %s", separator, without_section(name_at(i)));
			separator = ",";
		}
	}
}

/* A like key in the same section wins. Failing that, the key may be in the wrong section. */
static const char *nearest_key(const char *name)
{
	struct text_guess guess = { .word = without_section(name) };
	char section[CONFIG_NAME_BYTES];

	section_of(name, section);
	for (unsigned int i = 0; i < config_key_count(); i++) {
		if (is_in_section(config_key_at(i), section))
			text_consider(&guess, without_section(name_at(i)), name_at(i));
	}
	if (guess.best)
		return guess.best;
	for (unsigned int i = 0; i < config_key_count(); i++) {
		text_consider(&guess, without_section(name_at(i)), name_at(i));
		if (!strchr(name, '.'))
			text_consider(&guess, name_at(i), name_at(i));
	}
	return guess.best;
}

int config_refuse_key(const char *name)
{
	char section[CONFIG_NAME_BYTES], advice[LOG_LINE_MAX];
	struct text_buffer out = { advice, sizeof(advice), 0 };
	const char *nearest = nearest_key(name);

	if (nearest)
		text_add(&out, "did you mean %s?", nearest);
	else if (config_section_exists(section_of(name, section)))
		list_keys(section, &out);
	else
		list_sections(&out);
	return fail(-ENOENT, "unknown key '%.80s'%s; %s", name,
		    strchr(name, '.') ? "" : ", which has no section", advice);
}

int config_refuse_section(const char *section)
{
	char known[CONFIG_NAME_BYTES], advice[LOG_LINE_MAX];
	struct text_buffer out = { advice, sizeof(advice), 0 };
	struct text_guess guess = { .word = section };

	for (unsigned int i = 0; i < config_key_count(); i++)
		text_consider(&guess, section_of(name_at(i), known), name_at(i));
	if (guess.best)
		text_add(&out, "did you mean [%s]?", section_of(guess.best, known));
	else
		list_sections(&out);
	return fail(-ENOENT, "unknown section [%.80s]; %s", section, advice);
}

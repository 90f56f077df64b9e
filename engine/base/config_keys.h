/* The table of config keys, and the types of their values. */
#ifndef ENGINE_BASE_CONFIG_KEYS_H
#define ENGINE_BASE_CONFIG_KEYS_H

#include "engine/base/config_text.h"
#include "engine/base/settings.h"

enum {
	CONFIG_NAME_BYTES = 128,
	CONFIG_VALUE_BYTES = 8192,
};

struct config_key;

struct config_type {
	/*
	 * `text` is trimmed, unquoted, not empty, and may be edited. `field` starts out zeroed.
	 * A failure says what is wrong and what is valid; the caller adds the key's name.
	 */
	int (*parse)(const struct config_key *key, char *text, void *field);
	void (*print)(const struct config_key *key, const void *field, struct text_buffer *out);
	bool is_list;
};

/* An array of these ends with a NULL text. Of words with one value, the first is the usual one. */
struct config_word {
	const char *text;
	unsigned int value;
};

struct config_key {
	const char *name;
	size_t offset, size; /* of the field in struct settings */
	const struct config_type *type;
	uint64_t min, max;
	const struct config_word *words;
	const char *default_value;
	const char *help;
};

extern const struct config_type config_count, config_count_or_auto, config_size, config_timeout,
	config_short_time, config_choice, config_switch, config_cpus, config_choice_list,
	config_interfaces, config_devices, config_subnets, config_ports, config_host,
	config_exponent, config_pkey, config_share, config_eal, config_device_name, config_ip,
	config_ip_in_subnet, config_path;
/* config_count_or_auto stores "auto" as 0. These two, like config_pkey, store SETTING_AUTO. */
extern const struct config_type config_index_or_auto, config_size_or_auto;

unsigned int config_key_count(void);
/* Both return NULL if there is no such key. */
const struct config_key *config_key_at(unsigned int index);
const struct config_key *config_key_find(const char *name);

static inline unsigned int config_key_index(const struct config_key *key)
{
	return (unsigned int)(key - config_key_at(0));
}

bool config_section_exists(const char *section);

/* Both explain the name with fail(), suggesting a valid one, and return -ENOENT. */
int config_refuse_key(const char *name);
int config_refuse_section(const char *section);

/* Changes nothing on failure. The failure text begins with the key's name. */
int config_key_assign(const struct config_key *key, struct settings *settings, const char *value);

/* Returns the one of the key's words that `text` spells, or NULL after explaining with fail(). */
const struct config_word *config_word_find(const struct config_key *key, const char *text);

#endif

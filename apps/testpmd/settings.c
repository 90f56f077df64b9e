#include "settings.h"

#include "tool.h"

#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	VALUE_TEXT_MAX = CPU_SETSIZE * sizeof("65535")
};

int settings_load(const struct options *options, struct weft_config **config)
{
	if (weft_config_load(options->config_path, WEFT_CONFIG_STRICT, config) < 0)
		return usage_error("%s", weft_last_error());
	if (options->cpus && weft_config_set(*config, "engine.cpus", options->cpus) < 0)
		complain("-l: %s", weft_last_error());
	else if (*options->eal && weft_config_set(*config, "dpdk.eal", options->eal) < 0)
		complain("EAL options: %s", weft_last_error());
	else
		return STATUS_OK;
	weft_config_free(*config);
	return STATUS_USAGE;
}

/* `text` comes from the library, so it is well-formed. Returns 0 for "auto" and "none". */
static size_t expand_cpus(char *text, unsigned long cpus[CPU_SETSIZE])
{
	size_t count = 0;

	while (isdigit((unsigned char)*text)) {
		unsigned long first = strtoul(text, &text, 10);
		unsigned long last = *text == '-' ? strtoul(text + 1, &text, 10) : first;

		for (unsigned long cpu = first; cpu <= last && count < CPU_SETSIZE; cpu++)
			cpus[count++] = cpu;
		text += *text == ',';
	}
	return count;
}

int settings_keep_half_of_cpus(struct weft_config *config, enum half half)
{
	unsigned long cpus[CPU_SETSIZE];
	char text[VALUE_TEXT_MAX];
	size_t count, first, end, used = 0;

	if (weft_config_get(config, "engine.cpus", text, sizeof(text)) < 0)
		return usage_error("%s", weft_last_error());
	count = expand_cpus(text, cpus);
	if (count < 2)
		return STATUS_OK;
	first = half == FIRST_HALF ? 0 : (count + 1) / 2;
	end = half == FIRST_HALF ? (count + 1) / 2 : count;
	for (size_t i = first; i < end; i++)
		used += snprintf(text + used, sizeof(text) - used, "%s%lu", used ? "," : "",
				 cpus[i]);
	if (weft_config_set(config, "engine.cpus", text) < 0)
		return usage_error("%s", weft_last_error());
	return STATUS_OK;
}

/* The values in the order of their keys, each with its terminator. */
char *settings_save(struct weft_config *config)
{
	struct weft_config_key key = WEFT_CONFIG_KEY_INIT;
	char value[VALUE_TEXT_MAX], *saved = NULL;
	size_t size;
	FILE *stream = open_memstream(&saved, &size);
	bool ok = true;

	if (!stream)
		return NULL;
	for (unsigned int index = 0; ok && weft_config_describe(index, &key) == 0; index++)
		ok = weft_config_get(config, key.name, value, sizeof(value)) >= 0 &&
		     fwrite(value, strlen(value) + 1, 1, stream) == 1;
	if (fclose(stream) == 0 && ok)
		return saved;
	free(saved);
	return NULL;
}

struct weft_config *settings_restore(const char *saved)
{
	struct weft_config_key key = WEFT_CONFIG_KEY_INIT;
	struct weft_config *config;

	if (weft_config_load(NULL, WEFT_CONFIG_ISOLATED, &config) < 0)
		return NULL;
	for (unsigned int index = 0; weft_config_describe(index, &key) == 0; index++) {
		if (weft_config_set(config, key.name, saved) < 0) {
			weft_config_free(config);
			return NULL;
		}
		saved += strlen(saved) + 1;
	}
	return config;
}

void settings_print_help(void)
{
	struct weft_config_key key = WEFT_CONFIG_KEY_INIT;

	puts("Set a key in the file given to --config, under its [section], or in the environment\n"
	     "as WEFT_<SECTION>_<KEY>. The values shown are the defaults.");
	for (unsigned int index = 0; weft_config_describe(index, &key) == 0; index++)
		printf("\n%s = %s\n    %s\n", key.name, key.default_value, key.help);
}

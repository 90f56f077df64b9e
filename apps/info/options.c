#include "options.h"

#include "parse.h"
#include "tool.h"

#include <stdio.h>
#include <string.h>

enum {
	FLAG_NAME_MAX = 64
};

void options_print_help(void)
{
	puts("Usage: weft-info [--config FILE] [--json] [--show-config]\n"
	     "Show what weft can use on this host, and what would slow or stop a job.\n\n"
	     "  --config FILE  read settings from this file too\n"
	     "  --json         print one JSON object\n"
	     "  --show-config  print only the effective settings\n"
	     "  --help         print this text\n"
	     "  --version      print weft's version\n\n"
	     "Run it as the job will run: same user, container, limits and CPUs.\n"
	     "Exit status: 0; 1 if no engine could start; 2 for bad usage or config.");
}

static int take_switch(struct options *options, const char *name, bool has_value)
{
	const struct {
		const char *name;
		bool *value;
	} switches[] = {
		{ "--json", &options->json },
		{ "--show-config", &options->show_config },
		{ "--help", &options->help },
		{ "--version", &options->version },
	};
	struct nearest nearest = { .typed = name };

	nearest_offer(&nearest, "--config");
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
		if (strcmp(name, switches[i].name) == 0) {
			*switches[i].value = true;
			return has_value ? usage_error("%s takes no value", name) : STATUS_OK;
		}
		nearest_offer(&nearest, switches[i].name);
	}
	return usage_error("unknown option '%s'; did you mean '%s'?", name, nearest.best);
}

int options_parse(char **words, struct options *options)
{
	int status = STATUS_OK;

	*options = (struct options){ 0 };
	while (*words && status == STATUS_OK) {
		const char *word = strcmp(*words, "-h") == 0 ? "--help" : *words;
		const char *equals = strchr(word, '=');
		char name[FLAG_NAME_MAX];

		words++;
		snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);
		if (strcmp(name, "--config") != 0) {
			status = take_switch(options, name, equals != NULL);
			continue;
		}
		if (equals)
			options->config_path = equals + 1;
		else
			options->config_path =
				*words && strncmp(*words, "--", 2) != 0 ? *words++ : "";
		if (!*options->config_path)
			status = usage_error("--config needs a value: --config FILE");
	}
	return status;
}

#include "engine/base/config.h"

#include "engine/base/config_keys.h"
#include "engine/base/config_layers.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define SYSTEM_FILE "/etc/weft/weft.conf"
#define USER_FILE ".config/weft/weft.conf"

/* Scripts and container manifests often export a variable with no value. */
static const char *variable_if_set(const char *name)
{
	const char *value = secure_getenv(name);

	return value && !text_has_only(value, TEXT_SPACES) ? value : NULL;
}

int config_apply_defaults(struct settings *settings)
{
	const struct config_key *key;
	int rc = 0;

	memset(settings, 0, sizeof(*settings));
	for (unsigned int i = 0; rc == 0 && (key = config_key_at(i)); i++)
		rc = config_key_assign(key, settings, key->default_value);
	return rc;
}

static int apply_file_if_present(struct settings *settings, const char *path,
				 const struct config_sources *sources)
{
	struct stat status;

	if (stat(path, &status) == 0)
		return config_apply_file(settings, path, sources);
	/* Not an error: a process that changed its user often keeps a $HOME that it cannot enter.
	 */
	if (errno != ENOENT && errno != ENOTDIR)
		log_write(LOG_WARN,
			  "cannot look for the config file %s: %s; carrying on without it", path,
			  error_name(errno));
	return 0;
}

static int apply_standard_files(struct settings *settings, const struct config_sources *sources)
{
	const char *home = variable_if_set("HOME");
	char path[PATH_MAX];
	int rc = apply_file_if_present(settings, SYSTEM_FILE, sources);

	if (rc < 0 || !home ||
	    snprintf(path, sizeof(path), "%s/" USER_FILE, home) >= (int)sizeof(path))
		return rc;
	return apply_file_if_present(settings, path, sources);
}

/* The standard files, then the named one. */
static int apply_files(struct settings *settings, const struct config_sources *sources)
{
	int rc = sources->isolated ? 0 : apply_standard_files(settings, sources);
	const char *path;

	if (rc < 0)
		return rc;
	if (sources->path)
		return config_apply_file(settings, sources->path, sources);

	path = sources->isolated ? NULL : variable_if_set("WEFT_CONFIG");
	rc = path ? config_apply_file(settings, path, sources) : 0;
	return rc < 0 ? fail(rc, "%s (WEFT_CONFIG names this file)", failure_text()) : 0;
}

static void name_variable(const struct config_key *key, char variable[CONFIG_NAME_BYTES])
{
	snprintf(variable, CONFIG_NAME_BYTES, "WEFT_%s", key->name);
	for (char *c = variable; *c; c++) {
		if (*c == '.')
			*c = '_';
		else if (*c >= 'a' && *c <= 'z')
			*c = (char)(*c - 'a' + 'A');
	}
}

int config_apply_environment(struct settings *settings, struct config_origin *origins)
{
	const struct config_key *key;

	for (unsigned int i = 0; (key = config_key_at(i)); i++) {
		char variable[CONFIG_NAME_BYTES];
		const char *value;

		name_variable(key, variable);
		value = variable_if_set(variable);
		if (value && config_key_assign(key, settings, value) < 0)
			return fail(-EINVAL, "%s: %s", variable, failure_text());
		if (value && origins)
			snprintf(origins[i].text, sizeof(origins[i].text), "$%s", variable);
	}
	return 0;
}

int config_load(struct settings *settings, const struct config_sources *sources)
{
	int rc = config_apply_defaults(settings);

	if (rc == 0)
		rc = apply_files(settings, sources);
	if (rc == 0 && !sources->isolated)
		rc = config_apply_environment(settings, sources->origins);
	return rc;
}

int config_set(struct settings *settings, const char *key, const char *value)
{
	const struct config_key *found = config_key_find(key);

	return found ? config_key_assign(found, settings, value) : config_refuse_key(key);
}

int config_get(const struct settings *settings, const char *key, char *value, size_t size)
{
	const struct config_key *found = config_key_find(key);
	struct text_buffer out = { .size = size };

	if (!found)
		return config_refuse_key(key);
	out.bytes = value;
	found->type->print(found, (const char *)settings + found->offset, &out);
	if (out.length >= size)
		return fail(-ERANGE, "the value of %s needs a buffer of %zu bytes, not %zu",
			    found->name, out.length + 1, size);
	return (int)out.length;
}

bool config_describe(unsigned int index, struct config_key_text *text)
{
	const struct config_key *key = config_key_at(index);

	if (key)
		*text = (struct config_key_text){ key->name, key->default_value, key->help };
	return key != NULL;
}

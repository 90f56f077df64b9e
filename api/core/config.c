#include "api/core/arguments.h"

#include "engine/base/config.h"
#include "engine/base/config_keys.h"

#include <stdlib.h>

int weft_config_load(const char *path, unsigned int flags, struct weft_config **config)
{
	struct config_sources sources = { path, flags & WEFT_CONFIG_STRICT,
					  flags & WEFT_CONFIG_ISOLATED };
	struct settings *settings;
	int rc;

	if (!config)
		return refuse_null("config");
	*config = NULL;
	if (flags & ~(unsigned int)(WEFT_CONFIG_STRICT | WEFT_CONFIG_ISOLATED))
		return fail(-EINVAL, "unknown config flags %#x", flags);
	settings = malloc(sizeof(*settings));
	rc = settings ? config_load(settings, &sources) : 0;
	if (rc == 0 && settings)
		*config = to_opaque(handle_create(HANDLE_CONFIG, settings, NULL, free));
	if (*config)
		return 0;
	free(settings);
	return rc < 0 ? rc : fail(-ENOMEM, "no memory for a config");
}

int weft_config_set(struct weft_config *config, const char *key, const char *value)
{
	struct settings *settings = handle_get(to_handle(config), HANDLE_CONFIG);
	int rc;

	if (!settings)
		return handle_refuse(HANDLE_CONFIG);
	rc = key && value ? config_set(settings, key, value) : refuse_null(key ? "value" : "key");
	handle_put(to_handle(config));
	return rc;
}

int weft_config_get(struct weft_config *config, const char *key, char *value, size_t size)
{
	struct settings *settings = handle_get(to_handle(config), HANDLE_CONFIG);
	int rc;

	if (!settings)
		return handle_refuse(HANDLE_CONFIG);
	rc = key && value ? config_get(settings, key, value, size)
			  : refuse_null(key ? "value" : "key");
	handle_put(to_handle(config));
	return rc;
}

static int read_time(const struct settings *settings, const char *name, uint64_t *nanoseconds)
{
	const struct config_key *key = config_key_find(name);

	if (!key)
		return config_refuse_key(name);
	if (key->type != &config_timeout && key->type != &config_short_time)
		return fail(-EINVAL, "%s is not a time", key->name);
	memcpy(nanoseconds, (const char *)settings + key->offset, sizeof(*nanoseconds));
	return 0;
}

int weft_config_get_time(struct weft_config *config, const char *key, uint64_t *nanoseconds)
{
	struct settings *settings = handle_get(to_handle(config), HANDLE_CONFIG);
	int rc;

	if (!settings)
		return handle_refuse(HANDLE_CONFIG);
	rc = key && nanoseconds ? read_time(settings, key, nanoseconds)
				: refuse_null(key ? "nanoseconds" : "key");
	handle_put(to_handle(config));
	return rc;
}

int weft_config_free(struct weft_config *config)
{
	if (!handle_revoke(to_handle(config), HANDLE_CONFIG))
		return handle_refuse(HANDLE_CONFIG);
	handle_put(to_handle(config));
	return 0;
}

int weft_config_describe(unsigned int index, struct weft_config_key *key)
{
	struct config_key_text text;

	if (!config_describe(index, &text))
		return fail(-ENOENT, "there is no key number %u", index);
	return info_write(key,
			  &(struct weft_config_key){ 0, text.name, text.default_value, text.help },
			  sizeof(*key));
}

#include "api/core/config.h"

#include "api/core/arguments.h"
#include "engine/base/config_keys.h"

#include <stdio.h>
#include <stdlib.h>

_Static_assert(WEFT_ORIGIN_MAX == CONFIG_ORIGIN_BYTES, "room for an origin");

int weft_config_load(const char *path, unsigned int flags, struct weft_config **config)
{
	struct config_sources sources = { .path = path,
					  .strict = flags & WEFT_CONFIG_STRICT,
					  .isolated = flags & WEFT_CONFIG_ISOLATED };
	struct config *loaded;
	int rc;

	if (!config)
		return refuse_null("config");
	*config = NULL;
	if (flags & ~(unsigned int)(WEFT_CONFIG_STRICT | WEFT_CONFIG_ISOLATED))
		return fail(-EINVAL, "unknown config flags %#x", flags);
	loaded = calloc(1, sizeof(*loaded) + config_key_count() * sizeof(*loaded->origins));
	if (!loaded)
		return fail(-ENOMEM, "no memory for a config");
	sources.origins = loaded->origins;
	rc = config_load(&loaded->settings, &sources);
	if (rc == 0)
		*config = to_opaque(handle_create(HANDLE_CONFIG, loaded, NULL, free));
	if (*config)
		return 0;
	free(loaded);
	return rc < 0 ? rc : fail(-ENOMEM, "no memory for a config");
}

int weft_config_set(struct weft_config *config, const char *key, const char *value)
{
	struct config *found = handle_get(to_handle(config), HANDLE_CONFIG);
	int rc;

	if (!found)
		return handle_refuse(HANDLE_CONFIG);
	rc = key && value ? config_set(&found->settings, key, value)
			  : refuse_null(key ? "value" : "key");
	if (rc == 0)
		found->origins[config_key_index(config_key_find(key))] =
			(struct config_origin){ "program" };
	handle_put(to_handle(config));
	return rc;
}

int weft_config_get(struct weft_config *config, const char *key, char *value, size_t size)
{
	struct config *found = handle_get(to_handle(config), HANDLE_CONFIG);
	int rc;

	if (!found)
		return handle_refuse(HANDLE_CONFIG);
	rc = key && value ? config_get(&found->settings, key, value, size)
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
	struct config *found = handle_get(to_handle(config), HANDLE_CONFIG);
	int rc;

	if (!found)
		return handle_refuse(HANDLE_CONFIG);
	rc = key && nanoseconds ? read_time(&found->settings, key, nanoseconds)
				: refuse_null(key ? "nanoseconds" : "key");
	handle_put(to_handle(config));
	return rc;
}

static int read_origin(const struct config *config, const char *name, char *origin, size_t size)
{
	const struct config_key *key = config_key_find(name);
	const char *text;
	int length;

	if (!key)
		return config_refuse_key(name);
	text = config->origins[config_key_index(key)].text;
	length = snprintf(origin, size, "%s", *text ? text : "default");
	if ((size_t)length >= size)
		return fail(-ERANGE, "the origin of %s needs a buffer of %d bytes, not %zu",
			    key->name, length + 1, size);
	return length;
}

int weft_config_get_origin(struct weft_config *config, const char *key, char *origin, size_t size)
{
	struct config *found = handle_get(to_handle(config), HANDLE_CONFIG);
	int rc;

	if (!found)
		return handle_refuse(HANDLE_CONFIG);
	rc = key && origin ? read_origin(found, key, origin, size)
			   : refuse_null(key ? "origin" : "key");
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

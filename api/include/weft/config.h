/**
 * Settings. A key is written "section.key", as in "engine.poll"; docs/configuration.md lists them.
 * A program that is content with the operator's files and environment needs none of this.
 *
 * One thread at a time may use a config.
 */
#ifndef WEFT_CONFIG_H
#define WEFT_CONFIG_H

#include <weft/types.h>

#ifdef __cplusplus
extern "C" {
#endif

enum weft_config_flags {
	/** An unknown key in a file is an error, where it is otherwise a logged warning. */
	WEFT_CONFIG_STRICT = 1 << 0,
	/** Start from the built-in defaults and `path` alone: no other file, no environment. */
	WEFT_CONFIG_ISOLATED = 1 << 1,
};

/**
 * Read the settings. Later sources win, key by key: /etc/weft/weft.conf,
 * ~/.config/weft/weft.conf, `path` (or $WEFT_CONFIG when it is NULL), WEFT_<SECTION>_<KEY>.
 *
 * @retval -EINVAL A bad value or line; weft_last_error() names the file, line and key.
 * @retval -ENOENT The named file does not exist. Other errors from reading it pass through.
 */
WEFT_API int weft_config_load(const char *path, unsigned int flags, struct weft_config **config);

/**
 * Override one key. On failure the config is unchanged.
 *
 * @retval -ENOENT No such key.
 * @retval -EINVAL A bad value.
 */
WEFT_API int weft_config_set(struct weft_config *config, const char *key, const char *value);

/**
 * Write a key's effective value as text that weft_config_set() accepts.
 *
 * @return The text's length, -ENOENT for no such key, or -ERANGE if it does not fit.
 */
WEFT_API int weft_config_get(struct weft_config *config, const char *key, char *value, size_t size);

/** Read a key that holds a time. Returns -ENOENT for no such key, and -EINVAL for another kind. */
WEFT_API int weft_config_get_time(struct weft_config *config, const char *key,
				  uint64_t *nanoseconds);

/** Room for any origin, with its terminator. */
#define WEFT_ORIGIN_MAX 320

/**
 * Write where a key's value came from: "default", "FILE:LINE", "$VARIABLE", or "program" after
 * weft_config_set(). A very long path loses its start.
 *
 * @return The text's length, -ENOENT for no such key, or -ERANGE if it does not fit.
 */
WEFT_API int weft_config_get_origin(struct weft_config *config, const char *key, char *origin,
				    size_t size);

/** Free a config. Engines opened from it keep their own copy. */
WEFT_API int weft_config_free(struct weft_config *config);

/** One key. The strings are static. */
struct weft_config_key {
	size_t size;
	const char *name; /**< "section.key" */
	const char *default_value;
	const char *help;
};
#define WEFT_CONFIG_KEY_INIT WEFT_OPTIONS_INIT(weft_config_key)

/** Describe the key at `index`, counting from 0. Returns -ENOENT past the last one. */
WEFT_API int weft_config_describe(unsigned int index, struct weft_config_key *key);

#ifdef __cplusplus
}
#endif

#endif

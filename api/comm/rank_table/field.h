/*
 * Values of a JSON document that know their path, so that an error can name them. A number may be
 * bare or quoted, spaces around a value mean nothing, and null is the same as absent.
 */
#ifndef API_COMM_RANK_TABLE_FIELD_H
#define API_COMM_RANK_TABLE_FIELD_H

#include "engine/base/compiler.h"
#include "engine/base/net.h"

#include <jansson.h>

enum {
	FIELD_PATH_BYTES = 96
};

struct table_field {
	json_t *value;			  /* NULL if absent */
	const struct table_field *parent; /* NULL at the top */
	const char *key;		  /* NULL in a list */
	size_t index;
};

typedef int (*field_reader)(const struct table_field *object, void *arg);

struct table_field field_member(const struct table_field *object, const char *key);
bool field_exists(const struct table_field *object, const char *key);
/* It exists, and is not an empty string. */
bool field_is_filled(const struct table_field *object, const char *key);
/* It is that string, in any letter case. */
bool field_is_word(const struct table_field *object, const char *key, const char *word);

/* Writes it as "server_list[1].device[0]", and returns `path`. */
const char *field_path(const struct table_field *field, char path[FIELD_PATH_BYTES]);
/* Explains what a member holds, and what was `expected` there. Returns -EINVAL. */
int field_refuse(const struct table_field *object, const char *key, const char *expected, ...)
	PRINTF_LIKE(3, 4);

/* Calls `read` for each object of a list that has at least one. Returns how many it has. */
int field_each(const struct table_field *object, const char *key, field_reader read, void *arg);

/* A string, which may be empty, or the digits of a bare number. */
int field_copy_text(const struct table_field *object, const char *key, char *text, size_t size);
/* For text that must be there and is of no use to us. */
int field_require_text(const struct table_field *object, const char *key);

/* With a NULL `number`, these only check. The second leaves it alone if the field is not filled. */
int field_number(const struct table_field *object, const char *key, int64_t least, int64_t most,
		 int64_t *number);
int field_optional_number(const struct table_field *object, const char *key, int64_t least,
			  int64_t most, int64_t *number);
/* Checks that it says `count`, which is how many `things` there are. */
int field_count(const struct table_field *object, const char *key, size_t count,
		const char *things);

/*
 * The first of one or more IP addresses with commas between them. `*host` is left alone if the
 * field is absent or holds a placeholder.
 */
int field_optional_host(const struct table_field *object, const char *key, union net_address *host);
/* Leaves `*host` alone, and returns false, unless `text` is a numeric host or a wildcard. */
bool field_parse_host(const char *text, union net_address *host);

#endif

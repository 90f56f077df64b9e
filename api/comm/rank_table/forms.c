#include "api/comm/rank_table/forms.h"

#include "engine/base/config_text.h"
#include "engine/base/log.h"

#include <errno.h>
#include <weft/comm.h>

enum {
	VERSION_BYTES = 16
};

enum form {
	FORM_GROUPS,
	FORM_SERVERS,
	FORM_NODES,
	FORM_SUPER_PODS,
};

int form_rank_id(const struct table_field *object, struct roster_entry *entry)
{
	return field_number(object, "rank_id", 0, WEFT_RANKS_MAX - 1, &entry->rank);
}

int form_server_id(const struct table_field *object, char id[SERVER_ID_BYTES])
{
	if (field_copy_text(object, "server_id", id, SERVER_ID_BYTES) == 0 && *id)
		return 0;
	return field_refuse(object, "server_id", "a name or an IP address of 1 to %d bytes",
			    SERVER_ID_BYTES - 1);
}

int form_remember(json_t *seen, const char *name, const struct table_field *object)
{
	if (json_object_set_new(seen, name, json_integer((json_int_t)object->index)) < 0)
		return fail(-ENOMEM, "no memory for the names of its servers");
	return 0;
}

int form_remember_once(json_t *seen, const char *name, const struct table_field *object,
		       const char *key)
{
	const json_t *earlier = json_object_get(seen, name);

	if (!earlier)
		return form_remember(seen, name, object);
	return field_refuse(object, key,
			    "one that differs from that of %s[%" JSON_INTEGER_FORMAT "]",
			    object->parent->key, json_integer_value(earlier));
}

static int refuse_form(const char *key)
{
	return fail(-EOPNOTSUPP,
		    "%s: weft does not read this form; it reads server_list, node_list and "
		    "group_list",
		    key);
}

static int choose_unversioned_form(const struct table_field *top)
{
	if (field_exists(top, "group_list"))
		return FORM_GROUPS;
	if (field_exists(top, "server_list"))
		return field_refuse(top, "version", "1.0 or 1.2 in a table with a server_list");
	if (field_exists(top, "node_list"))
		return field_refuse(top, "version", "1.1 in a table with a node_list");
	return field_exists(top, "rank_list") ? refuse_form("rank_list") : FORM_GROUPS;
}

static int choose_form(const struct table_field *top)
{
	char version[VERSION_BYTES];

	if (!field_is_filled(top, "version"))
		return choose_unversioned_form(top);
	/* A bare 1.0 reads as "1". */
	if (field_is_word(top, "version", "1.0") || field_is_word(top, "version", "1"))
		return FORM_SERVERS;
	if (field_is_word(top, "version", "1.1"))
		return FORM_NODES;
	if (field_is_word(top, "version", "1.2"))
		return field_exists(top, "prefill_device_list") ? refuse_form("prefill_device_list")
								: FORM_SUPER_PODS;
	if (field_copy_text(top, "version", version, sizeof(version)) == 0 &&
	    text_has_only(version, TEXT_DIGITS "."))
		return fail(-EOPNOTSUPP, "version: weft reads 1.0, 1.1 and 1.2, not %s", version);
	return field_refuse(top, "version", "1.0, 1.1 or 1.2");
}

int form_read(json_t *document, struct roster *roster)
{
	const struct table_field top = { .value = document };
	int form;

	if (!json_is_object(document))
		return fail(-EINVAL, "found %s, expected a JSON object",
			    json_is_array(document) ? "a list" : "a single value");
	if (field_is_word(&top, "status", "initializing"))
		return fail(-EAGAIN, "status: it is still \"initializing\"; try again later");
	form = choose_form(&top);
	if (form < 0)
		return form;
	if (!field_is_word(&top, "status", "completed"))
		return field_refuse(&top, "status", "\"completed\" or \"initializing\"");
	if (form == FORM_GROUPS)
		return form_read_groups(&top, roster);
	if (form == FORM_NODES)
		return form_read_nodes(&top, roster);
	return form_read_servers(&top, form == FORM_SUPER_PODS, roster);
}

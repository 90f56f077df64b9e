/* The forms of a rank table. Each reader adds at least one entry to the roster, or fails. */
#ifndef API_COMM_RANK_TABLE_FORMS_H
#define API_COMM_RANK_TABLE_FORMS_H

#include "api/comm/rank_table/roster.h"

/* Checks the status, and calls the reader that the version selects. */
int form_read(json_t *document, struct roster *roster);

int form_read_servers(const struct table_field *top, bool has_super_pods, struct roster *roster);
int form_read_nodes(const struct table_field *top, struct roster *roster);
int form_read_groups(const struct table_field *top, struct roster *roster);

/* What the readers share. */
int form_rank_id(const struct table_field *object, struct roster_entry *entry);
int form_server_id(const struct table_field *object, char id[SERVER_ID_BYTES]);

/* `seen` is a JSON object, used as a hash table. The second refuses a name that it has already. */
int form_remember(json_t *seen, const char *name, const struct table_field *object);
int form_remember_once(json_t *seen, const char *name, const struct table_field *object,
		       const char *key);

#endif

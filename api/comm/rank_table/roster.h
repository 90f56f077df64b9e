/* What a table says about its ranks, whatever its form, and the addresses that follow from it. */
#ifndef API_COMM_RANK_TABLE_ROSTER_H
#define API_COMM_RANK_TABLE_ROSTER_H

#include "api/comm/rank_table/field.h"

enum {
	ROSTER_NAME_BYTES = 128,
	SERVER_ID_BYTES = 65,
};

struct roster_entry {
	char path[FIELD_PATH_BYTES]; /* of the object that describes it */
	int64_t rank;
	union net_address address; /* family 0 if the table gives no host */
	int64_t port;		   /* 0 if it gives none */
	const char *port_key;

	/* Only where the table has no rank_id. */
	char server[SERVER_ID_BYTES];
	int64_t device;
};

struct roster {
	char name[ROSTER_NAME_BYTES];
	struct roster_entry *entries;
	size_t count, capacity;
	bool has_one_server, says_tcp;

	/* For the error about a rank without a host: its own field, and those of its server. */
	const char *host_key, *server_host_keys;
};

/* Copies `entry`, and fills in its path. */
int roster_add(struct roster *roster, const struct table_field *object,
	       const struct roster_entry *entry);

/* Numbers the entries by the text of their server's id, and then by device. */
int roster_number_by_device(struct roster *roster);

/* Checks the ranks, and gives each entry's `address` a host and a port. Reorders the entries. */
int roster_settle(struct roster *roster);

#endif

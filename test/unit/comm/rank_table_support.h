/* Shared by the tests of rank tables. In their JSON, ' stands for ". */
#ifndef TEST_UNIT_COMM_RANK_TABLE_SUPPORT_H
#define TEST_UNIT_COMM_RANK_TABLE_SUPPORT_H

#include "test/unit/base/support.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

#define SAMPLE(name) SOURCE_ROOT "/test/tables/" name ".json"

#define SERVERS(list) "{'status':'completed','version':'1.0','server_list':[" list "]}"
#define SERVER(id, devices) "{'server_id':'" id "','device':[" devices "]}"
#define DEVICE(rank, more) "{'rank_id':" #rank ",'device_id':0" more "}"
#define ONE_DEVICE(more) SERVERS(SERVER("a", DEVICE(0, more)))

#define NODES(more, list)                                                                        \
	"{'status':'completed','version':'1.1','collective_id':'job'" more ",'node_list':[" list \
	"]}"
#define NODE(host, ranks) "{'node_addr':'" host "','ranks':[" ranks "]}"

int parse_quoted(const char *json, struct weft_rank_table **table);

/* `expected` has every rank's address, with spaces between them. The first frees the table. */
void assert_table(struct weft_rank_table *table, const char *expected);
void assert_addresses(const char *json, const char *expected);

/* `message` is all that follows "rank table: ". */
void assert_refused(const char *json, int error, const char *message);

/* The caller frees both. The second has `old`, which must occur, replaced once. */
char *read_sample(const char *path);
char *replace_first(const char *text, const char *old, const char *new);

#endif

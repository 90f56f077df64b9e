/* Turns a table's bytes into JSON. */
#ifndef API_COMM_RANK_TABLE_DOCUMENT_H
#define API_COMM_RANK_TABLE_DOCUMENT_H

#include <jansson.h>

/* The caller releases `*document` with json_decref(). */
int document_parse(const char *text, size_t length, json_t **document);

#endif

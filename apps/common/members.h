/* Reads the members of JSON objects. One that is missing or null gives "", -1 or false. */
#ifndef COMMON_MEMBERS_H
#define COMMON_MEMBERS_H

#include <jansson.h>
#include <stdbool.h>

const char *text_of(const json_t *object, const char *name);
json_int_t number_of(const json_t *object, const char *name);
bool flag_of(const json_t *object, const char *name);

#endif

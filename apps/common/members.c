#include "members.h"

const char *text_of(const json_t *object, const char *name)
{
	const char *text = json_string_value(json_object_get(object, name));

	return text ? text : "";
}

json_int_t number_of(const json_t *object, const char *name)
{
	const json_t *number = json_object_get(object, name);

	return json_is_integer(number) ? json_integer_value(number) : -1;
}

bool flag_of(const json_t *object, const char *name)
{
	const json_t *flag = json_object_get(object, name);

	return json_is_true(flag);
}

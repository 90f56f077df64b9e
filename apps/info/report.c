#include "report.h"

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

const char *setting_of(const json_t *report, const char *key)
{
	return text_of(json_object_get(json_object_get(report, "settings"), key), "value");
}

json_t *number_or_null(json_int_t number)
{
	return number < 0 ? json_null() : json_integer(number);
}

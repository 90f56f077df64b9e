/* A setting that chooses drivers, interfaces or devices. */
#ifndef ENGINE_BASE_NAME_LIST_H
#define ENGINE_BASE_NAME_LIST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	NAME_LIST_MAX = 32,
	LIST_NAME_MAX = 64,
};

/* Empty for plain "auto". An entry that starts with '!' leaves out what the rest of it matches. */
struct name_list {
	uint32_t count;
	char names[NAME_LIST_MAX][LIST_NAME_MAX];
};

/* Returns what the entry leaves out, or NULL if it is no exclusion. */
static inline const char *name_list_exclusion(const struct name_list *list, uint32_t index)
{
	return list->names[index][0] == '!' ? &list->names[index][1] : NULL;
}

/* Whether an exclusion `fits` the thing. */
static inline bool name_list_excludes(const struct name_list *list, const void *thing,
				      bool (*fits)(const void *thing, const char *entry))
{
	for (uint32_t i = 0; i < list->count; i++) {
		const char *entry = name_list_exclusion(list, i);

		if (entry && fits(thing, entry))
			return true;
	}
	return false;
}

/* Whether it asks for nothing by name. It may still leave something out. */
static inline bool name_list_is_auto(const struct name_list *list)
{
	for (uint32_t i = 0; i < list->count; i++) {
		if (!name_list_exclusion(list, i))
			return false;
	}
	return true;
}

#endif

#include "api/nccl/filter.h"

#include <stdio.h>
#include <string.h>

#define SEPARATORS ", \t\r\n"
/* People repeat the marks before each entry, and mean by them what the first ones say. */
#define GAP SEPARATORS "^="

bool filter_translate(const char *filter, bool has_ports, char *list, size_t size)
{
	bool excludes = *filter == '^', is_exact = filter[excludes] == '=';
	const char *entry = filter + excludes + is_exact;
	size_t used = 0;

	*list = '\0';
	for (entry += strspn(entry, GAP); *entry && used < size; entry += strspn(entry, GAP)) {
		int name = (int)strcspn(entry, ":" SEPARATORS);
		/* A rail and a plane may follow the port, which may then be empty. */
		int port = has_ports && entry[name] == ':'
				   ? (int)strcspn(entry + name + 1, ":" SEPARATORS)
				   : 0;

		used += (size_t)snprintf(list + used, size - used, "%s%s%.*s%s%.*s",
					 used ? "," : "", excludes ? "!" : "", name, entry,
					 is_exact ? "" : "*", port ? port + 1 : 0, entry + name);
		entry += strcspn(entry, SEPARATORS);
	}
	return used < size;
}

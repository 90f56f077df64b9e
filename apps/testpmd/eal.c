#include "eal.h"

#include "tool.h"

#include <stdio.h>
#include <string.h>

static const char options[] =
	" -a -b -d -m -n -r -v --allow --base-virtaddr --block --create-uio-dev --file-prefix"
	" --force-max-simd-bitwidth --huge-dir --huge-unlink --in-memory --iova-mode --legacy-mem"
	" --log-level --match-allocations --mbuf-pool-ops-name --no-hpet --no-huge --no-pci"
	" --no-shconf --no-telemetry --proc-type --single-file-segments --socket-limit --socket-mem"
	" --telemetry --vdev --vfio-intr --vfio-vf-token ";
static const char placing_options[] = " -c -s -S --lcores --main-lcore ";

/* A value may follow a long name after "=", and a short one directly if it starts with a digit. */
static bool is_listed(const char *list, const char *word)
{
	bool has_number = word[0] == '-' && word[1] && strspn(word + 2, "0123456789") > 0;
	char name[64];

	snprintf(name, sizeof(name), " %.*s ", has_number ? 2 : (int)strcspn(word, "="), word);
	return word[0] == '-' && strstr(list, name);
}

bool eal_is_option(const char *word)
{
	return is_listed(options, word);
}

bool eal_places_threads(const char *word)
{
	return is_listed(placing_options, word);
}

static bool append(char text[EAL_TEXT_MAX], const char *word)
{
	const char *quote = strchr(word, '\'') ? "\"" : strpbrk(word, " \t\"") ? "'" : "";
	size_t used = strlen(text), room = EAL_TEXT_MAX - used;

	if ((size_t)snprintf(text + used, room, " %s%s%s", quote, word, quote) < room)
		return true;
	complain("the EAL options are longer than %d bytes", EAL_TEXT_MAX - 1);
	return false;
}

bool eal_take_option(char text[EAL_TEXT_MAX], char ***words)
{
	if (!append(text, *(*words)++))
		return false;
	return !**words || ***words == '-' || append(text, *(*words)++);
}

#include "eal.h"

#include "flags.h"
#include "tool.h"

#include <stdio.h>
#include <string.h>

/* The names in engine/base/eal_options.c, which no public call gives. A test compares the two. */
static const char options[] =
	" -a -b -d -m -n -r -v --allow --base-virtaddr --block --create-uio-dev --file-prefix"
	" --force-max-simd-bitwidth --huge-dir --huge-unlink --in-memory --iova-mode --legacy-mem"
	" --log-level --match-allocations --mbuf-pool-ops-name --no-hpet --no-huge --no-pci"
	" --no-shconf --no-telemetry --proc-type --single-file-segments --socket-limit --socket-mem"
	" --telemetry --vdev --vfio-intr --vfio-vf-token ";
static const char placing_options[] = " -c -s -S --lcores --main-lcore ";

static bool is_listed(const char *list, const char *word)
{
	char name[64];

	snprintf(name, sizeof(name), " %.*s ", flags_name_length(word), word);
	return word[0] == '-' && strstr(list, name);
}

bool eal_is_option(const char *word)
{
	return is_listed(options, word) || is_listed(placing_options, word);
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
	if (is_listed(placing_options, **words)) {
		complain("%.*s: name the progress threads' CPUs with -l",
			 flags_name_length(**words), **words);
		return false;
	}
	if (!append(text, *(*words)++))
		return false;
	return !**words || ***words == '-' || append(text, *(*words)++);
}

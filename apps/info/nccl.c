/* Whether NCCL, in this environment, would find weft's plugin. */
#include "parts.h"

#include "text.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PLUGIN "libnccl-net-weft.so"

/* Where the loader took a library from that this program has loaded. */
static const char *path_of_loaded(const char *name)
{
	void *library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
	struct link_map *map;

	return library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

/*
 * dlopen() here would search this program's own run path, which NCCL does not share. So the loader
 * is asked, as ldd asks it, what it would preload into the C library. That runs no code of either.
 */
static _Noreturn void trace_loading(const char *name, int output)
{
	const char *libc = path_of_loaded(LIBC_SO);

	if (dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0 &&
	    setenv("LD_TRACE_LOADED_OBJECTS", "1", 1) == 0 && setenv("LD_PRELOAD", name, 1) == 0)
		execl(libc, libc, NULL);
	_exit(1);
}

/* Its lines are "\tNAME => PATH (0x...)" and "\tNAME => not found". */
static bool read_trace(FILE *trace, const char *name, char path[PATH_MAX])
{
	size_t length = strlen(name), size = 0;
	bool is_found = false, is_whole = true;
	char *line = NULL;

	while (getline(&line, &size, trace) > 0) {
		char *address = strrchr(line, '(');

		is_whole &= !strstr(line, " => not found");
		if (!address || strncmp(line + 1, name, length) != 0 ||
		    strncmp(line + 1 + length, " => ", strlen(" => ")) != 0)
			continue;
		address[-1] = '\0';
		snprintf(path, PATH_MAX, "%s", line + 1 + length + strlen(" => "));
		is_found = true;
	}
	free(line);
	return is_found && is_whole;
}

/* Whether the loader finds the library, and all that it needs. */
static bool find_library(const char *name, char path[PATH_MAX])
{
	bool is_found = false;
	int ends[2];
	pid_t child;
	FILE *trace;

	if (strchr(name, '/'))
		return realpath(name, path) != NULL;
	if (pipe(ends) < 0)
		return false;
	child = fork();
	if (child == 0)
		trace_loading(name, ends[1]);
	close(ends[1]);
	trace = fdopen(ends[0], "r");
	if (trace) {
		is_found = read_trace(trace, name, path);
		fclose(trace);
	} else {
		close(ends[0]);
	}
	if (child > 0)
		waitpid(child, NULL, 0);
	return is_found;
}

static bool leads_to_weft(const char *name)
{
	char path[PATH_MAX], real[PATH_MAX];

	return find_library(name, path) && realpath(path, real) &&
	       strcmp(strrchr(real, '/') + 1, PLUGIN) == 0;
}

/* NCCL takes a library's name, or what follows "libnccl-net-" in one; newer releases take a list.
 */
static bool is_selected(const char *choice)
{
	char list[PATH_MAX], name[PATH_MAX], *rest = list;
	const char *entry;

	if (!choice || !*choice)
		return leads_to_weft("libnccl-net.so");
	snprintf(list, sizeof(list), "%s", choice);
	while ((entry = strsep(&rest, ","))) {
		snprintf(name, sizeof(name), "libnccl-net-%s.so", entry);
		if (leads_to_weft(entry) || leads_to_weft(name))
			return true;
	}
	return false;
}

static json_t *installed_folder(void)
{
	char path[PATH_MAX];

	if (!realpath(path_of_loaded("libweft.so.0"), path))
		return json_null();
	*strrchr(path, '/') = '\0';
	return text_to_json(path);
}

static json_t *variable(const char *name)
{
	const char *value = getenv(name);

	return value ? text_to_json(value) : json_null();
}

void nccl_describe(json_t *report)
{
	char path[PATH_MAX];

	json_object_set_new(report, "nccl",
			    json_pack("{so sb so so so}", "plugin",
				      find_library(PLUGIN, path) ? text_to_json(path) : json_null(),
				      "selected", is_selected(getenv("NCCL_NET_PLUGIN")),
				      "library_folder", installed_folder(), "NCCL_NET_PLUGIN",
				      variable("NCCL_NET_PLUGIN"), "NCCL_NET",
				      variable("NCCL_NET")));
}

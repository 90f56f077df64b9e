#include "reader.h"

#include "members.h"
#include "text.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
	PATIENCE_SECONDS = 5,
	REPLY_BYTES_MAX = 256 << 10,
};

const char *reader_folder(void)
{
	static char path[PATH_MAX];
	const char *top = getenv("RUNTIME_DIRECTORY");

	if (!top || !*top)
		top = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR");
	snprintf(path, sizeof(path), "%s/dpdk", top && *top ? top : "/tmp");
	return path;
}

/* Appends the paths of the entries that start with `prefix`, in order. */
static void list_folder(json_t *paths, const char *folder, const char *prefix)
{
	struct dirent **entries = NULL;
	int count = scandir(folder, &entries, NULL, versionsort);

	for (int i = 0; i < count; i++) {
		if (strncmp(entries[i]->d_name, prefix, strlen(prefix)) == 0)
			json_array_append_new(paths,
					      json_sprintf("%s/%s", folder, entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
}

json_t *reader_find(long pid)
{
	json_t *folders = json_array(), *sockets = json_array(), *folder;
	size_t i;

	if (pid)
		json_array_append_new(folders, json_sprintf("%s/weft-%ld", reader_folder(), pid));
	else
		list_folder(folders, reader_folder(), "weft-");
	json_array_foreach(folders, i, folder)
		list_folder(sockets, json_string_value(folder), "dpdk_telemetry.v2");
	json_decref(folders);
	return sockets;
}

static json_t *receive(int fd)
{
	static char bytes[REPLY_BYTES_MAX];
	ssize_t length;
	json_t *reply;

	/* With a timeout, being stopped and continued interrupts it. */
	do
		length = recv(fd, bytes, sizeof(bytes), 0);
	while (length < 0 && errno == EINTR);
	reply = length > 0 ? json_loadb(bytes, (size_t)length, 0, NULL) : NULL;
	if (!reply && length >= 0)
		errno = length ? EPROTO : ECONNRESET;
	return reply;
}

/* Adds all pages' items as `name`, and the rest of the last page as it is. */
static bool read_list(int fd, const char *command, json_t *figures, const char *name)
{
	json_t *items = json_array();
	json_int_t next = 0;

	json_object_set_new(figures, name, items);
	while (next >= 0) {
		json_int_t first = next;
		json_t *reply, *page;
		char request[64];

		snprintf(request, sizeof(request), first ? "%s,%lld" : "%s", command, first);
		reply = send(fd, request, strlen(request), MSG_NOSIGNAL) > 0 ? receive(fd) : NULL;
		if (!reply)
			return false;
		page = json_object_get(reply, command);
		json_array_extend(items, json_object_get(page, "items"));
		next = number_of(page, "next") > first ? number_of(page, "next") : -1;
		json_object_del(page, "items");
		json_object_del(page, "next");
		json_object_update(figures, page);
		json_decref(reply);
	}
	return true;
}

static int call(const char *path)
{
	const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), error;

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (fd < 0 || (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0 &&
		       setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) == 0 &&
		       connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0))
		return fd;
	error = errno;
	close(fd);
	errno = error;
	return -1;
}

json_t *reader_read(const char *path)
{
	int fd = call(path), error;
	json_t *figures;
	bool is_whole;

	if (fd < 0)
		return NULL;
	figures = receive(fd);
	json_object_set_new(figures, "socket", text_to_json(path));
	json_object_del(figures, "max_output_len");
	is_whole = json_is_object(figures) && read_list(fd, "/weft/threads", figures, "threads") &&
		   read_list(fd, "/weft/ports", figures, "ports") &&
		   read_list(fd, "/weft/connections", figures, "connections") &&
		   read_list(fd, "/weft/pending", figures, "oldest");
	error = errno;
	close(fd);
	if (!is_whole)
		json_decref(figures);
	errno = error;
	return is_whole ? figures : NULL;
}

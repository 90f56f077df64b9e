#include "engine/telemetry/socket.h"

#include "engine/base/fd.h"
#include "engine/base/log.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_PREFIX "weft-"
#define COMMON_FOLDER "/tmp"
#define SOCKET_NAME "dpdk_telemetry.v2"

enum {
	/* Containers that share the folder may all have a process 1. */
	INSTANCES_MAX = 64,
	BACKLOG = 8,
	/* A process that ends may remove an empty folder just as we have found it. */
	TRIES_MAX = 4,
};

/* EAL's rule. */
static const char *runtime_folder(void)
{
	const char *folder = secure_getenv("RUNTIME_DIRECTORY");

	if (folder && *folder)
		return folder;
	folder = getuid() == 0 ? "/var/run" : secure_getenv("XDG_RUNTIME_DIR");
	return folder && *folder ? folder : COMMON_FOLDER;
}

/* Under /tmp, another user may have made it first, to put a socket of their own in our place. */
static int make_folder(const char *path)
{
	struct stat status;

	if ((mkdir(path, S_IRWXU) < 0 && errno != EEXIST) || lstat(path, &status) < 0)
		return fail_errno("making %s", path);
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
	    (status.st_mode & (S_IWGRP | S_IWOTH)))
		return fail(-EPERM, "%s is not a folder that only this user can change", path);
	return 0;
}

static bool name_socket(struct sockaddr_un *address, const char *top, long pid, int instance)
{
	char suffix[sizeof(":-2147483648")] = "";

	if (instance)
		snprintf(suffix, sizeof(suffix), ":%d", instance);
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return (size_t)snprintf(address->sun_path, sizeof(address->sun_path),
				"%s/" FOLDER_PREFIX "%ld/" SOCKET_NAME "%s", top, pid,
				suffix) < sizeof(address->sun_path);
}

static struct sockaddr_un folder_of(const struct sockaddr_un *address)
{
	struct sockaddr_un folder = *address;

	*strrchr(folder.sun_path, '/') = '\0';
	return folder;
}

void telemetry_socket_remove(const struct sockaddr_un *address)
{
	struct sockaddr_un folder = folder_of(address);

	unlink(address->sun_path);
	rmdir(folder.sun_path);
	/* While it stands, it keeps out other users' weft and DPDK. */
	folder = folder_of(&folder);
	if (strcmp(folder.sun_path, COMMON_FOLDER "/dpdk") == 0)
		rmdir(folder.sun_path);
}

/* One in use refuses the wrong type instead, even before it listens, and hears nothing. */
static bool is_abandoned(const struct sockaddr_un *address)
{
	int fd = fd_socket(AF_UNIX, SOCK_DGRAM);
	bool is_refused = fd >= 0 &&
			  connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 &&
			  errno == ECONNREFUSED;

	fd_close(&fd);
	return is_refused;
}

static void sweep_process(const char *top, long pid)
{
	struct sockaddr_un address;

	for (int instance = 0; instance < INSTANCES_MAX; instance++) {
		if (name_socket(&address, top, pid, instance) &&
		    access(address.sun_path, F_OK) == 0 && is_abandoned(&address))
			telemetry_socket_remove(&address);
	}
}

/* Removes what killed processes have left. */
static void sweep(const char *top)
{
	DIR *folder = opendir(top);
	const struct dirent *entry;

	while (folder && (entry = readdir(folder))) {
		long pid = strncmp(entry->d_name, FOLDER_PREFIX, strlen(FOLDER_PREFIX)) == 0
				   ? strtol(entry->d_name + strlen(FOLDER_PREFIX), NULL, 10)
				   : 0;

		if (pid > 0 && pid <= INT_MAX && kill((pid_t)pid, 0) < 0 && errno == ESRCH)
			sweep_process(top, pid);
	}
	if (folder)
		closedir(folder);
}

static int bind_instance(int fd, const struct sockaddr_un *address)
{
	struct sockaddr_un folder = folder_of(address);
	int rc = make_folder(folder.sun_path);

	if (rc < 0)
		return rc;
	if (is_abandoned(address))
		unlink(address->sun_path);
	/* The socket's own mode becomes the file's. */
	if (fchmod(fd, S_IRUSR | S_IWUSR) == 0 &&
	    bind(fd, (const struct sockaddr *)address, sizeof(*address)) == 0)
		return 0;
	rc = fail_errno("binding %s", address->sun_path);
	rmdir(folder.sun_path);
	return rc;
}

static int bind_and_listen(int fd, const char *top, struct sockaddr_un *address)
{
	int rc = make_folder(top);

	if (rc < 0)
		return rc;
	sweep(top);
	rc = -EADDRINUSE;
	for (int instance = 0; rc == -EADDRINUSE && instance < INSTANCES_MAX; instance++)
		rc = name_socket(address, top, getpid(), instance)
			     ? bind_instance(fd, address)
			     : fail(-ENAMETOOLONG, "%s is too long a path for a socket", top);
	if (rc == 0 && listen(fd, BACKLOG) < 0) {
		rc = fail_errno("listening on %s", address->sun_path);
		telemetry_socket_remove(address);
	}
	return rc;
}

int telemetry_socket_open(struct sockaddr_un *address)
{
	char top[PATH_MAX];
	int fd, rc;

	snprintf(top, sizeof(top), "%s/dpdk", runtime_folder());
	/* The process may change its directory before it removes the socket. */
	if (*top != '/')
		return fail(-EINVAL, "%s is not an absolute path", top);
	fd = fd_socket(AF_UNIX, SOCK_SEQPACKET);
	if (fd < 0)
		return fail_errno("opening a socket");
	rc = -ENOENT;
	for (int tries = 0; rc == -ENOENT && tries < TRIES_MAX; tries++)
		rc = bind_and_listen(fd, top, address);
	if (rc < 0)
		fd_close(&fd);
	return rc < 0 ? rc : fd;
}

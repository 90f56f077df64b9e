#include "engine/base/sysfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

PRINTF_LIKE(3, 0)
static bool read_line(char *text, size_t size, const char *format, va_list args)
{
	char path[PATH_MAX];
	ssize_t length;
	int fd;

	vsnprintf(path, sizeof(path), format, args);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	length = read(fd, text, size - 1);
	close(fd);
	text[length > 0 ? length : 0] = '\0';
	text[strcspn(text, "\n")] = '\0';
	return *text;
}

bool sysfs_read(char *text, size_t size, const char *format, ...)
{
	va_list args;
	bool found;

	va_start(args, format);
	found = read_line(text, size, format, args);
	va_end(args);
	return found;
}

int sysfs_read_number(const char *format, ...)
{
	char text[16], *end = NULL;
	va_list args;
	long number;

	va_start(args, format);
	number = read_line(text, sizeof(text), format, args) ? strtol(text, &end, 10) : -1;
	va_end(args);
	return number >= 0 && number <= INT_MAX && !*end ? (int)number : -1;
}

bool sysfs_has_entry(const char *directory)
{
	DIR *listing = opendir(directory);
	const struct dirent *entry = NULL;

	while (listing && (entry = readdir(listing)) && *entry->d_name == '.')
		;
	if (listing)
		closedir(listing);
	return entry != NULL;
}

/* The domain has more than four digits behind a Volume Management Device. */
static bool is_pci_address(const char *name)
{
	static const char digits[] = "0123456789abcdef";
	size_t domain = strspn(name, digits);

	return domain >= 4 &&
	       fnmatch(":[[:xdigit:]][[:xdigit:]]:[01][[:xdigit:]].[0-7]", name + domain, 0) == 0;
}

bool sysfs_pci_path(char found[PCI_PATH_MAX], const char *format, ...)
{
	char path[PATH_MAX], resolved[PATH_MAX], *slash;
	va_list args;

	*found = '\0';
	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	if (!realpath(path, resolved))
		return false;
	while ((slash = strrchr(resolved, '/')) && !is_pci_address(slash + 1))
		*slash = '\0';
	if (slash && strlen(resolved) < PCI_PATH_MAX)
		memcpy(found, resolved, strlen(resolved) + 1);
	return *found;
}

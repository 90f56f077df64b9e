/* The kernel's one-line files. A path is given as to printf(). */
#ifndef ENGINE_BASE_SYSFS_H
#define ENGINE_BASE_SYSFS_H

#include "engine/base/compiler.h"

#include <stdbool.h>
#include <stddef.h>

enum {
	PCI_PATH_MAX = 256
};

/* Reads it without its newline. Returns false if it is missing or empty. */
bool sysfs_read(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
/* Returns -1 unless it holds a number from 0 up. */
int sysfs_read_number(const char *format, ...) PRINTF_LIKE(1, 2);
bool sysfs_has_entry(const char *directory);
/*
 * Resolves the path, and cuts it after its last PCI address. Returns false, with `found` empty, if
 * it has none or that is too long.
 */
bool sysfs_pci_path(char found[PCI_PATH_MAX], const char *format, ...) PRINTF_LIKE(2, 3);

#endif

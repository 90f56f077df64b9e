/* What lies behind one of the kernel's interfaces. */
#ifndef ENGINE_BASE_NET_HARDWARE_H
#define ENGINE_BASE_NET_HARDWARE_H

#include "engine/base/sysfs.h"

#include <stdint.h>

struct net_hardware {
	uint64_t guid;		      /* never 0 */
	uint32_t megabits_per_second; /* 0: unknown */
	int numa_node;		      /* -1: unknown */
	char pci_path[PCI_PATH_MAX];  /* or empty */
};

/* Describes an interface of the caller's network namespace, whichever one sysfs shows. */
int net_hardware_describe(const char *name, struct net_hardware *hardware);

/* Finds the PCI device of the interface that sysfs has by this name, or of the first below it. */
bool net_hardware_pci_path(const char *name, char path[PCI_PATH_MAX]);

/* The hardware address is a MAC, IPoIB's 20 bytes, or of no use. */
uint64_t net_hardware_guid(const uint8_t *address, size_t length, unsigned int index);

#endif

/* IP addresses, and this host's interfaces. */
#ifndef ENGINE_BASE_NET_H
#define ENGINE_BASE_NET_H

#include "engine/base/settings.h"

#include <net/if.h>
#include <netinet/in.h>
#include <stddef.h>
#include <sys/socket.h>

enum {
	NET_TEXT_MAX = 80,
	NET_ADDRESSES_MAX = 16
};

union net_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct net_interface {
	char name[IF_NAMESIZE]; /* eth0, also for an address of the alias eth0:1 */
	union net_address address;
	unsigned int prefix_bits;
	int numa_node;	     /* -1: unknown */
	bool is_last_resort; /* other hosts are unlikely to reach it, and it was not asked for */
};

socklen_t net_length(const union net_address *address);
uint16_t net_port(const union net_address *address);
void net_set_port(union net_address *address, uint16_t port);
bool net_is_loopback(const union net_address *address);
bool net_is_wildcard(const union net_address *address);
/* Compares the hosts, not the ports. */
bool net_same_host(const union net_address *a, const union net_address *b);
bool net_in_subnet(const union net_address *address, const union net_address *subnet,
		   unsigned int prefix_bits);
unsigned int net_mask_bits(const union net_address *mask);
/* `subnet` is as "10.0.0.0/8", or one address. Nothing fits other text. */
bool net_fits_subnet(const union net_address *address, const char *subnet);

/* False for NULL too. */
bool net_is_ip(const struct sockaddr *address);
/* Both turn an IPv4-mapped address into plain IPv4. `storage` is from accept() or getsockname(). */
void net_copy(union net_address *address, const void *socket_address, int family);
void net_from_socket(union net_address *address, const struct sockaddr_storage *storage);

/* Write "10.0.0.1" or "fd00::1", and "10.0.0.1:80" or "[fd00::1]:80". Both return `text`. */
const char *net_format_host(const union net_address *address, char text[NET_TEXT_MAX]);
const char *net_format(const union net_address *address, char text[NET_TEXT_MAX]);
/* The same for an IPv4 address in host order. */
const char *net_format_ip(uint32_t ip, char text[NET_TEXT_MAX]);

/* Parses a bare numeric host, with an optional IPv6 "%scope". Never blocks. The port is 0. */
bool net_parse_host(const char *host, union net_address *address);

/* Resolves a name or numeric host, and may block. Returns how many were stored, or -ENXIO. */
int net_resolve(const char *host, union net_address addresses[NET_ADDRESSES_MAX]);

/*
 * Lists the addresses of the interfaces that are up and fit `filter` (names or subnets), in its
 * order, IPv4 first, leaving out IPv6 link-local ones. A filter that only excludes, or is
 * empty, means all but loopback, with container and VM bridges last, or else loopback.
 * Returns how many were stored, or -EADDRNOTAVAIL, naming the interfaces that exist.
 */
int net_interfaces(const struct name_list *filter, struct net_interface found[NET_ADDRESSES_MAX]);
/* The length of the subnet of one of this host's addresses, or 0. */
unsigned int net_prefix_bits(const union net_address *address);
/* An interface's NUMA node, or -1. */
int net_numa_node(const char *name);

#endif

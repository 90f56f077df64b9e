#include "engine/base/net.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_v6(const union net_address *address)
{
	return address->any.sa_family == AF_INET6;
}

static const uint8_t *host_bytes(const union net_address *address)
{
	return is_v6(address) ? address->v6.sin6_addr.s6_addr
			      : (const uint8_t *)&address->v4.sin_addr;
}

static unsigned int host_bits(const union net_address *address)
{
	return is_v6(address) ? 128 : 32;
}

socklen_t net_length(const union net_address *address)
{
	return is_v6(address) ? sizeof(address->v6) : sizeof(address->v4);
}

uint16_t net_port(const union net_address *address)
{
	return ntohs(is_v6(address) ? address->v6.sin6_port : address->v4.sin_port);
}

void net_set_port(union net_address *address, uint16_t port)
{
	if (is_v6(address))
		address->v6.sin6_port = htons(port);
	else
		address->v4.sin_port = htons(port);
}

bool net_is_loopback(const union net_address *address)
{
	return is_v6(address) ? IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)
			      : host_bytes(address)[0] == IN_LOOPBACKNET;
}

bool net_is_wildcard(const union net_address *address)
{
	return is_v6(address) ? IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr)
			      : address->v4.sin_addr.s_addr == htonl(INADDR_ANY);
}

bool net_same_host(const union net_address *a, const union net_address *b)
{
	if (!net_in_subnet(a, b, host_bits(a)))
		return false;
	/* An address from another host has no scope. */
	return !is_v6(a) || !a->v6.sin6_scope_id || !b->v6.sin6_scope_id ||
	       a->v6.sin6_scope_id == b->v6.sin6_scope_id;
}

bool net_in_subnet(const union net_address *address, const union net_address *subnet,
		   unsigned int prefix_bits)
{
	const uint8_t *a = host_bytes(address), *b = host_bytes(subnet);
	unsigned int bytes = prefix_bits / 8, bits = prefix_bits % 8;

	if (address->any.sa_family != subnet->any.sa_family || prefix_bits > host_bits(address))
		return false;
	return memcmp(a, b, bytes) == 0 && (bits == 0 || (a[bytes] ^ b[bytes]) >> (8 - bits) == 0);
}

unsigned int net_mask_bits(const union net_address *mask)
{
	unsigned int bits = 0;

	for (unsigned int i = 0; i < host_bits(mask) / 8; i++)
		bits += (unsigned int)__builtin_popcount(host_bytes(mask)[i]);
	return bits;
}

bool net_is_ip(const struct sockaddr *address)
{
	return address && (address->sa_family == AF_INET || address->sa_family == AF_INET6);
}

static void unmap_v4(union net_address *address)
{
	struct sockaddr_in plain = { .sin_family = AF_INET, .sin_port = address->v6.sin6_port };

	if (!is_v6(address) || !IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr))
		return;
	memcpy(&plain.sin_addr, &address->v6.sin6_addr.s6_addr[12], sizeof(plain.sin_addr));
	memset(address, 0, sizeof(*address));
	address->v4 = plain;
}

void net_copy(union net_address *address, const void *socket_address, int family)
{
	memset(address, 0, sizeof(*address));
	memcpy(address, socket_address,
	       family == AF_INET6 ? sizeof(address->v6) : sizeof(address->v4));
	unmap_v4(address);
}

void net_from_socket(union net_address *address, const struct sockaddr_storage *storage)
{
	net_copy(address, storage, storage->ss_family);
}

const char *net_format_host(const union net_address *address, char text[NET_TEXT_MAX])
{
	char host[INET6_ADDRSTRLEN], scope[IF_NAMESIZE];

	if (!inet_ntop(address->any.sa_family, host_bytes(address), host, sizeof(host)))
		snprintf(text, NET_TEXT_MAX, "(no address)");
	else if (!is_v6(address) || !address->v6.sin6_scope_id)
		snprintf(text, NET_TEXT_MAX, "%s", host);
	else if (if_indextoname(address->v6.sin6_scope_id, scope))
		snprintf(text, NET_TEXT_MAX, "%s%%%s", host, scope);
	else
		snprintf(text, NET_TEXT_MAX, "%s%%%u", host, address->v6.sin6_scope_id);
	return text;
}

const char *net_format_ip(uint32_t ip, char text[NET_TEXT_MAX])
{
	return inet_ntop(AF_INET, &(struct in_addr){ htonl(ip) }, text, NET_TEXT_MAX);
}

const char *net_format(const union net_address *address, char text[NET_TEXT_MAX])
{
	char host[NET_TEXT_MAX];

	snprintf(text, NET_TEXT_MAX, is_v6(address) ? "[%.64s]:%u" : "%.64s:%u",
		 net_format_host(address, host), net_port(address));
	return text;
}

static bool parse_decimal(const char *text, uint32_t *number)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	*number = (uint32_t)value;
	return *text >= '0' && *text <= '9' && !*end && value <= UINT32_MAX;
}

/* Copies `text` up to `separator`. Returns where it stopped, or NULL if that is too long. */
static const char *copy_until(const char *text, char separator, char copy[NET_TEXT_MAX])
{
	size_t length = (size_t)(strchrnul(text, separator) - text);

	if (length >= NET_TEXT_MAX)
		return NULL;
	memcpy(copy, text, length);
	copy[length] = '\0';
	return text + length;
}

bool net_parse_host(const char *host, union net_address *address)
{
	char bare[NET_TEXT_MAX];
	const char *scope = copy_until(host, '%', bare);

	memset(address, 0, sizeof(*address));
	if (inet_pton(AF_INET, host, &address->v4.sin_addr) == 1) {
		address->v4.sin_family = AF_INET;
		return true;
	}
	if (!scope || inet_pton(AF_INET6, bare, &address->v6.sin6_addr) != 1)
		return false;
	address->v6.sin6_family = AF_INET6;
	if (*scope && !parse_decimal(scope + 1, &address->v6.sin6_scope_id)) {
		address->v6.sin6_scope_id = if_nametoindex(scope + 1);
		if (!address->v6.sin6_scope_id)
			return false;
	}
	unmap_v4(address);
	return true;
}

static bool repeats_earlier(const union net_address *addresses, int index)
{
	for (int i = 0; i < index; i++) {
		if (net_same_host(&addresses[i], &addresses[index]))
			return true;
	}
	return false;
}

int net_resolve(const char *host, union net_address addresses[NET_ADDRESSES_MAX])
{
	/* AI_ADDRCONFIG would hide localhost on a host that has only loopback. */
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *results;
	int rc, count = 0;

	if (net_parse_host(host, &addresses[0]))
		return 1;
	if (!*host)
		return fail(-ENXIO, "the host name is empty");
	rc = getaddrinfo(host, NULL, &hints, &results);
	if (rc != 0)
		return fail(-ENXIO, "cannot resolve the host name '%.255s': %s", host,
			    rc == EAI_SYSTEM ? error_name(errno) : gai_strerror(rc));
	for (struct addrinfo *at = results; at && count < NET_ADDRESSES_MAX; at = at->ai_next) {
		if (net_is_ip(at->ai_addr)) {
			net_copy(&addresses[count], at->ai_addr, at->ai_addr->sa_family);
			count += !repeats_earlier(addresses, count);
		}
	}
	freeaddrinfo(results);
	return count ? count : fail(-ENXIO, "the host name '%.255s' has no IP address", host);
}

bool net_fits_subnet(const union net_address *address, const char *subnet)
{
	char host[NET_TEXT_MAX];
	const char *prefix = copy_until(subnet, '/', host);
	union net_address base;
	uint32_t bits;

	if (!prefix || !net_parse_host(host, &base))
		return false;
	if (!*prefix)
		return net_same_host(address, &base);
	return parse_decimal(prefix + 1, &bits) && net_in_subnet(address, &base, bits);
}

#include "engine/setup/packed_address.h"

#include "engine/base/config_text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

enum {
	FORMAT = 0xa1,

	AT_FORMAT = 0,
	AT_PORT = 1,
	AT_TOKEN = 3,
	AT_INCARNATION = AT_TOKEN + TOKEN_BYTES,
	AT_HOST_COUNT = AT_INCARNATION + TOKEN_BYTES,
	AT_HOSTS,

	/* Any other first byte of a host is the length of its name. */
	KIND_IPV4 = 0,
	KIND_IPV6 = 255,
	NAME_LENGTH_MAX = KIND_IPV6 - 1,
};

static size_t length_of(uint8_t kind)
{
	if (kind == KIND_IPV4)
		return sizeof(struct in_addr);
	return kind == KIND_IPV6 ? sizeof(struct in6_addr) : kind;
}

/* Whether it would be read back from an address's text as this one host, and nothing more. */
static bool is_name(const char *host)
{
	return text_has_only(host, strchr(host, ':') ? TEXT_ALPHANUMERIC ".-_:%"
						     : TEXT_ALPHANUMERIC ".-_*");
}

/* Returns how many bytes it used. An IPv6 address with a scope goes as a name, to keep that. */
static int pack_host(const char *host, uint8_t *packed, size_t room)
{
	uint8_t numeric[sizeof(struct in6_addr)], kind = (uint8_t)strlen(host);
	const void *bytes = numeric;

	if (inet_pton(AF_INET, host, numeric) == 1)
		kind = KIND_IPV4;
	else if (inet_pton(AF_INET6, host, numeric) == 1)
		kind = KIND_IPV6;
	else if (!is_name(host))
		return -EINVAL;
	else if (strlen(host) > NAME_LENGTH_MAX)
		return -ERANGE;
	else
		bytes = host;
	if (1 + length_of(kind) > room)
		return -ERANGE;
	packed[0] = kind;
	memcpy(packed + 1, bytes, length_of(kind));
	return 1 + (int)length_of(kind);
}

static int refuse_host(const char *host, size_t size, int error)
{
	union net_address numeric;

	if (error == -EINVAL)
		return fail(error, "bad address: the host '%s' is malformed", host);
	if (size <= AT_HOSTS + 1 || (net_parse_host(host, &numeric) && !strchr(host, '%')))
		return fail(error, "%zu bytes are too few for a packed address", size);
	return fail(error,
		    "the host name '%s' has %zu bytes, and this packed address has room for %zu; "
		    "set tcp.advertise to a shorter name or an IP address",
		    host, strlen(host), (size_t)min_u64(size - AT_HOSTS - 1, NAME_LENGTH_MAX));
}

int address_pack(const struct address *address, uint8_t *packed, size_t size)
{
	unsigned int count = 0;
	size_t used = AT_HOSTS;
	int rc = -ERANGE;

	while (count < address->host_count && used < size) {
		rc = pack_host(address->hosts[count], packed + used, size - used);
		if (rc < 0)
			break;
		used += (size_t)rc;
		count++;
	}
	if (!count)
		return refuse_host(address->hosts[0], size, rc);
	packed[AT_FORMAT] = FORMAT;
	packed[AT_PORT] = (uint8_t)address->port;
	packed[AT_PORT + 1] = (uint8_t)(address->port >> 8);
	memcpy(packed + AT_TOKEN, address->token.bytes, TOKEN_BYTES);
	memcpy(packed + AT_INCARNATION, address->incarnation.bytes, TOKEN_BYTES);
	packed[AT_HOST_COUNT] = (uint8_t)count;
	return (int)used;
}

/* `host` starts out zeroed. */
static bool unpack_host(char host[HOST_NAME_BYTES], uint8_t kind, const uint8_t *bytes)
{
	struct in6_addr aligned;

	if (kind != KIND_IPV4 && kind != KIND_IPV6) {
		memcpy(host, bytes, kind);
		return strlen(host) == kind && is_name(host);
	}
	memcpy(&aligned, bytes, length_of(kind));
	return inet_ntop(kind == KIND_IPV4 ? AF_INET : AF_INET6, &aligned, host, HOST_NAME_BYTES);
}

static const char *find_problem(struct address *address, const uint8_t *packed, size_t size)
{
	size_t used = AT_HOSTS;

	if (size < AT_HOSTS)
		return "it was cut short";
	if (packed[AT_FORMAT] != FORMAT)
		return "weft did not write it, or a later release did";
	address->host_count = packed[AT_HOST_COUNT];
	if (!address->host_count || address->host_count > NET_ADDRESSES_MAX)
		return "it has no host, or too many";
	for (unsigned int i = 0; i < address->host_count; i++) {
		if (used == size || length_of(packed[used]) >= size - used)
			return "it was cut short";
		if (!unpack_host(address->hosts[i], packed[used], packed + used + 1))
			return "a host is malformed";
		used += 1 + length_of(packed[used]);
	}
	address->port = (uint16_t)(packed[AT_PORT] | packed[AT_PORT + 1] << 8);
	memcpy(address->token.bytes, packed + AT_TOKEN, TOKEN_BYTES);
	memcpy(address->incarnation.bytes, packed + AT_INCARNATION, TOKEN_BYTES);
	return NULL;
}

int address_unpack(struct address *address, const uint8_t *packed, size_t size)
{
	const char *problem;

	memset(address, 0, sizeof(*address));
	problem = find_problem(address, packed, size);
	return problem ? fail(-EINVAL, "bad packed address: %s", problem) : 0;
}

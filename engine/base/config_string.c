/* Values that are one piece of text: EAL's arguments, a port's name, a path, an IPv4 address. */
#include "engine/base/config_keys.h"
#include "engine/base/eal_options.h"
#include "engine/base/net.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

/* Its default is a word, and is stored as nothing. */
static int store_text(const struct config_key *key, const char *text, void *field)
{
	if (strlen(text) >= key->size)
		return fail(-EINVAL, "the value is longer than %zu bytes", key->size - 1);
	if (!text_same_word(text, key->default_value))
		memcpy(field, text, strlen(text) + 1);
	return 0;
}

static void print_text(const struct config_key *key, const void *field, struct text_buffer *out)
{
	const char *text = field;

	text_add(out, "%s", *text ? text : key->default_value);
}

static int parse_eal(const struct config_key *key, char *text, void *field)
{
	struct eal_options options;
	int rc = store_text(key, text, field);

	return rc < 0 ? rc : eal_options_parse(&options, field);
}

/* A relative one would mean another file in each folder that a program starts in. */
static int parse_path(const struct config_key *key, char *text, void *field)
{
	if (*text != '/' && !text_same_word(text, key->default_value))
		return fail(-EINVAL, "'%.80s' is not valid; use none, or a path that starts with /",
			    text);
	return store_text(key, text, field);
}

static int parse_device_name(const struct config_key *key, char *text, void *field)
{
	if (!text_has_only(text, TEXT_ALPHANUMERIC ":._-"))
		return fail(-EINVAL,
			    "'%.80s' is not valid; use auto, or one port's number or name, such as "
			    "0, 0000:41:00.0 or net_memif0",
			    text);
	return store_text(key, text, field);
}

/* Returns 0 for anything that cannot be one host's. */
static uint32_t read_ip(const char *text)
{
	struct in_addr address;
	uint32_t ip = inet_pton(AF_INET, text, &address) == 1 ? ntohl(address.s_addr) : 0;
	uint32_t net = ip >> IN_CLASSA_NSHIFT;

	return net && net != IN_LOOPBACKNET && !IN_MULTICAST(ip) && ip != INADDR_BROADCAST ? ip : 0;
}

static int parse_ip(const struct config_key *key, char *text, void *field)
{
	uint32_t *ip = field;

	*ip = read_ip(text);
	if (*ip || text_same_word(text, "none"))
		return 0;
	return fail(-EINVAL, "'%.80s' is not valid; use none, or a host's IPv4 address", text);
}

static void print_ip(const struct config_key *key, const void *field, struct text_buffer *out)
{
	uint32_t ip = *(const uint32_t *)field;
	char text[NET_TEXT_MAX];

	text_add(out, "%s", ip ? net_format_ip(ip, text) : "none");
}

static int parse_ip_in_subnet(const struct config_key *key, char *text, void *field)
{
	struct ip_in_subnet *address = field;
	char *slash = strchrnul(text, '/');
	const char *cursor = slash + (*slash != '\0');
	uint64_t bits = 0, hosts;
	bool has_bits = text_take_number(&cursor, &bits) && !*cursor && bits >= 1 && bits <= 32;

	if (text_same_word(text, "none"))
		return 0;
	if (has_bits) {
		*slash = '\0';
		*address = (struct ip_in_subnet){ read_ip(text_trim(text)), (uint32_t)bits };
	}
	if (!address->ip)
		return fail(-EINVAL,
			    "'%.80s' is not valid; use none, or a host's IPv4 address and its "
			    "subnet's length, such as 10.0.0.1/24",
			    text);
	hosts = UINT64_C(0xffffffff) >> bits;
	if (bits < 31 && (!(address->ip & hosts) || (address->ip & hosts) == hosts))
		return fail(-EINVAL,
			    "%.80s/%u stands for a whole subnet; give this host's address in it",
			    text, address->prefix_bits);
	return 0;
}

static void print_ip_in_subnet(const struct config_key *key, const void *field,
			       struct text_buffer *out)
{
	const struct ip_in_subnet *address = field;

	print_ip(key, &address->ip, out);
	if (address->ip)
		text_add(out, "/%u", address->prefix_bits);
}

/* A list, in that a ';' inside a word starts no comment: some devices' arguments have one. */
const struct config_type config_eal = { parse_eal, print_text, true };
const struct config_type config_device_name = { parse_device_name, print_text, false };
const struct config_type config_path = { parse_path, print_text, false };
const struct config_type config_ip = { parse_ip, print_ip, false };
const struct config_type config_ip_in_subnet = { parse_ip_in_subnet, print_ip_in_subnet, false };

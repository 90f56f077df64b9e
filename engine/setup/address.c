#include "engine/setup/address.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const char scheme[] = "weft1://";

enum {
	PORT_DIGITS_MAX = 5,
	SUFFIX_MAX = 96
};

static bool is_host_character(char c, bool bracketed)
{
	return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
	       (c && strchr(bracketed ? ".-_:%" : ".-_*", c));
}

/* Each of these returns what follows its part, or NULL with the mistake in `*problem`. */

static const char *parse_host(struct address *address, const char *text, const char **problem)
{
	bool bracketed = *text == '[';
	const char *host = text + bracketed;
	size_t length = 0;

	while (is_host_character(host[length], bracketed))
		length++;
	/* A host without a colon is written back without brackets, so it can have no scope. */
	if (!length || length >= HOST_NAME_BYTES || (bracketed && host[length] != ']') ||
	    (memchr(host, '%', length) && !memchr(host, ':', length)))
		*problem = "the host is missing or malformed";
	else if (address->host_count == NET_ADDRESSES_MAX)
		*problem = "it has too many hosts";
	else
		memcpy(address->hosts[address->host_count++], host, length);
	return *problem ? NULL : host + length + bracketed;
}

static const char *parse_port(struct address *address, const char *text, const char **problem)
{
	size_t digits = *text == ':' ? strspn(text + 1, "0123456789") : 0;
	unsigned int port = 0;

	for (size_t i = 1; i <= min_u64(digits, PORT_DIGITS_MAX); i++)
		port = port * 10 + (unsigned int)(text[i] - '0');
	if (!digits || digits > PORT_DIGITS_MAX || port > UINT16_MAX) {
		*problem = "the port is missing, or not a number from 0 to 65535";
		return NULL;
	}
	address->port = (uint16_t)port;
	return text + 1 + digits;
}

static const char *parse_extra(struct address *address, const char *text, const char **problem)
{
	size_t length = strcspn(text, "/");
	struct token *token = !strncmp(text, "t=", 2)	? &address->token
			      : !strncmp(text, "i=", 2) ? &address->incarnation
							: NULL;

	if (token && !token_parse(token, text + 2, length - 2))
		*problem = "it was cut short or altered";
	return *problem ? NULL : text + length;
}

static const char *find_problem(struct address *address, const char *text)
{
	bool opaque = !strncmp(text, scheme, strlen(scheme));
	const char *problem = NULL;

	if (strnlen(text, ADDRESS_TEXT_MAX) == ADDRESS_TEXT_MAX)
		return "it is too long";
	if (!opaque && strstr(text, "://"))
		return strncmp(text, "weft", 4) ? "it has a scheme"
						: "a later release of weft wrote it";
	text = parse_host(address, text + (opaque ? strlen(scheme) : 0), &problem);
	while (text && opaque && *text == ',')
		text = parse_host(address, text + 1, &problem);
	if (text)
		text = parse_port(address, text, &problem);
	while (text && opaque && *text == '/')
		text = parse_extra(address, text + 1, &problem);
	return text && *text ? "something follows the port" : problem;
}

int address_parse(struct address *address, const char *text)
{
	const char *problem, *secret = strstr(text, "/t=");

	memset(address, 0, sizeof(*address));
	problem = find_problem(address, text);
	if (!problem)
		return 0;
	return fail(-EINVAL,
		    "bad address \"%.*s\": %s; write host:port, with an IPv6 host in brackets",
		    (int)min_u64(secret ? (size_t)(secret - text) : SIZE_MAX, 200), text, problem);
}

static int format_host(char *text, size_t size, const char *before, const char *host)
{
	bool bracketed = strchr(host, ':');

	return snprintf(text, size, "%s%s%s%s", before, bracketed ? "[" : "", host,
			bracketed ? "]" : "");
}

void address_format(const struct address *address, char text[ADDRESS_TEXT_MAX])
{
	char hex[TOKEN_TEXT_BYTES];
	size_t used = 0;

	for (unsigned int i = 0; i < address->host_count; i++) {
		size_t length = (size_t)format_host(text + used, ADDRESS_TEXT_MAX - used,
						    i ? "," : scheme, address->hosts[i]);

		if (used + length < ADDRESS_TEXT_MAX - SUFFIX_MAX)
			used += length;
	}
	used += (size_t)snprintf(text + used, ADDRESS_TEXT_MAX - used, ":%u/i=%s", address->port,
				 token_format(&address->incarnation, hex));
	if (token_is_set(&address->token))
		snprintf(text + used, ADDRESS_TEXT_MAX - used, "/t=%s",
			 token_format(&address->token, hex));
}

const char *address_name(const struct address *address, char name[ADDRESS_NAME_MAX])
{
	size_t used = (size_t)format_host(name, ADDRESS_NAME_MAX, "", address->hosts[0]);

	snprintf(name + used, ADDRESS_NAME_MAX - used, ":%u", address->port);
	return name;
}

#include "api/core/arguments.h"

#include "engine/setup/packed_address.h"

int weft_address_pack(const char *address, void *packed, size_t size)
{
	struct address parsed;
	int rc;

	if (!address || !packed)
		return refuse_null(address ? "packed" : "address");
	rc = address_parse(&parsed, address);
	return rc < 0 ? rc : address_pack(&parsed, packed, size);
}

static bool is_plain(const struct address *address)
{
	return address->host_count == 1 && !token_is_set(&address->token) &&
	       !token_is_set(&address->incarnation);
}

int weft_address_unpack(const void *packed, size_t packed_size, char *address, size_t size)
{
	char text[ADDRESS_TEXT_MAX];
	struct address unpacked;
	size_t length;
	int rc;

	if (!packed || !address)
		return refuse_null(packed ? "address" : "packed");
	rc = address_unpack(&unpacked, packed, packed_size);
	if (rc < 0)
		return rc;
	if (is_plain(&unpacked))
		address_name(&unpacked, text);
	else
		address_format(&unpacked, text);
	length = strlen(text);
	if (length >= size)
		return fail(-ERANGE, "the address needs %zu bytes", length + 1);
	memcpy(address, text, length + 1);
	return (int)length;
}

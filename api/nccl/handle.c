#include "api/nccl/handle.h"

#include "api/nccl/log.h"

#include <string.h>

static const char magic[] = { 'w', 'e', 'f', 't' };

enum {
	VERSION = 1,

	VERSION_AT = sizeof(magic),
	SIZE_AT,
	CHECKSUM_AT,
	ADDRESS_AT = CHECKSUM_AT + 2,
	ATTEMPT_AT = NCCL_HANDLE_BYTES - sizeof(struct weft_conn *),

	/* A prime above the most that one byte can add, so that any one changed byte shows. */
	CHECKSUM_MODULUS = 65521,
};

_Static_assert(ADDRESS_AT + WEFT_PACKED_ADDRESS_MIN <= NCCL_SHORT_HANDLE_BYTES, "an address fits");

static size_t address_room(size_t size)
{
	return (size == NCCL_HANDLE_BYTES ? ATTEMPT_AT : size) - ADDRESS_AT;
}

static unsigned int checksum(const uint8_t *bytes, size_t size)
{
	unsigned int sum = 0;

	for (unsigned int i = 0; i < address_room(size); i++)
		sum += (i + 1) * bytes[ADDRESS_AT + i];
	return sum % CHECKSUM_MODULUS;
}

enum nccl_result handle_write(void *handle, size_t size, struct weft_listener *listener)
{
	char address[WEFT_ADDRESS_MAX];
	uint8_t *bytes = memset(handle, 0, size);
	int rc = weft_listener_address(listener, address, sizeof(address));
	unsigned int sum;

	if (rc >= 0)
		rc = weft_address_pack(address, bytes + ADDRESS_AT, address_room(size));
	if (rc < 0)
		return log_failure(rc, "making a handle");
	sum = checksum(bytes, size);
	memcpy(bytes, magic, sizeof(magic));
	bytes[VERSION_AT] = VERSION;
	bytes[SIZE_AT] = (uint8_t)size;
	bytes[CHECKSUM_AT] = (uint8_t)sum;
	bytes[CHECKSUM_AT + 1] = (uint8_t)(sum >> 8);
	return NCCL_SUCCESS;
}

enum nccl_result handle_check(const void *handle, size_t size)
{
	const uint8_t *bytes = handle;

	if (memcmp(bytes, magic, sizeof(magic)) != 0)
		return refuse(NCCL_INVALID_ARGUMENT,
			      "the peer's handle is not weft's: install the plugin on every host, "
			      "and set NCCL_NET=weft so that a host without it fails");
	if (bytes[VERSION_AT] != VERSION)
		return refuse(NCCL_INVALID_ARGUMENT,
			      "the peer's handle is of version %u, and weft %s reads %d: upgrade "
			      "weft on the older side",
			      bytes[VERSION_AT], weft_version(), VERSION);
	if (bytes[SIZE_AT] != size)
		return refuse(NCCL_INVALID_ARGUMENT,
			      "the peer's handle has %u bytes, and this NCCL's have %zu: use the "
			      "same version of NCCL on every host",
			      bytes[SIZE_AT], size);
	if (bytes[CHECKSUM_AT] + 256U * bytes[CHECKSUM_AT + 1] != checksum(bytes, size))
		return refuse(NCCL_INVALID_ARGUMENT, "the peer's handle was damaged on its way");
	return NCCL_SUCCESS;
}

enum nccl_result handle_read(const void *handle, size_t size, char address[WEFT_ADDRESS_MAX])
{
	int rc = weft_address_unpack((const uint8_t *)handle + ADDRESS_AT, address_room(size),
				     address, WEFT_ADDRESS_MAX);

	return rc < 0 ? log_failure(rc, "reading the peer's handle") : NCCL_SUCCESS;
}

struct weft_conn *handle_attempt(const void *handle)
{
	struct weft_conn *conn;

	memcpy(&conn, (const uint8_t *)handle + ATTEMPT_AT, NCCL_HANDLE_BYTES - ATTEMPT_AT);
	return conn;
}

void handle_set_attempt(void *handle, struct weft_conn *conn)
{
	memcpy((uint8_t *)handle + ATTEMPT_AT, &conn, NCCL_HANDLE_BYTES - ATTEMPT_AT);
}

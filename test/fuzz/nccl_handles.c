/* What programs carry from one process to another. The first byte says which of these follows. */
#include "api/nccl/handle.h"
#include "api/nccl/log.h"
#include "engine/memory/key.h"
#include "engine/setup/packed_address.h"
#include "test/fuzz/target.h"

#include <errno.h>
#include <stdlib.h>

enum form {
	FORM_SHORT_HANDLE,
	FORM_HANDLE,
	FORM_PACKED,
	FORM_TEXT,
	FORM_KEY,
	FORMS,
	/* Without this bit, the checksum is made right. */
	KEEP_CHECKSUM = 0x80,
};

enum {
	HANDLE_CHECKSUM_AT = 6,
	HANDLE_ADDRESS_AT = 8,
	HANDLE_ADDRESS_END = 120,
	WORD = 8,
	UNTOUCHED = 0x5a,
};

static unsigned int warnings;

static void count_warning(int level, unsigned long flags, const char *file, int line,
			  const char *format, ...)
{
	warnings++;
}

/* Formatting and packing may leave out hosts, but nothing else. */
static void require_same_listener(const struct address *copy, const struct address *original)
{
	REQUIRE(copy->host_count && copy->host_count <= original->host_count);
	REQUIRE(copy->port == original->port && token_equal(&copy->token, &original->token) &&
		token_equal(&copy->incarnation, &original->incarnation));
}

static void check_formatting(const struct address *address)
{
	char text[ADDRESS_TEXT_MAX];
	struct address again;

	address_format(address, text);
	REQUIRE(address_parse(&again, text) == 0);
	require_same_listener(&again, address);
	REQUIRE(!strcmp(again.hosts[0], address->hosts[0]));
}

/* An IP address has many spellings, so it is the packed bytes that must come back the same. */
static void check_packing(const struct address *address, size_t size)
{
	uint8_t packed[WEFT_ADDRESS_MAX], repacked[WEFT_ADDRESS_MAX];
	int length = address_pack(address, memset(packed, UNTOUCHED, sizeof(packed)), size);
	struct address again;

	REQUIRE(length <= (int)size && packed[length < 0 ? 0 : length] == UNTOUCHED);
	if (length < 0) {
		require_explanation();
		return;
	}
	REQUIRE(address_unpack(&again, packed, (size_t)length) == 0);
	require_same_listener(&again, address);
	REQUIRE(address_pack(&again, repacked, size) == length);
	REQUIRE(!memcmp(packed, repacked, (size_t)length));
	REQUIRE(address_unpack(&again, packed, (size_t)length - 1) == -EINVAL);
}

static bool run_text(struct input input)
{
	size_t room = take_16(&input) % WEFT_ADDRESS_MAX;
	char *text = exact_text(input);
	struct address address;
	int rc = address_parse(&address, text);

	free(text);
	if (rc < 0) {
		REQUIRE(rc == -EINVAL);
		require_explanation();
		return false;
	}
	check_formatting(&address);
	check_packing(&address, room);
	return true;
}

static bool run_packed(struct input input)
{
	char text[WEFT_ADDRESS_MAX];
	struct address address, again;

	if (weft_address_unpack(input.bytes, input.length, text, sizeof(text)) < 0) {
		require_explanation();
		return false;
	}
	REQUIRE(address_unpack(&address, input.bytes, input.length) == 0);
	REQUIRE(address_parse(&again, text) == 0);
	require_same_listener(&again, &address);
	check_formatting(&address);
	return true;
}

static void seal_handle(uint8_t *handle, size_t size)
{
	unsigned int sum = 0;

	for (size_t at = HANDLE_ADDRESS_AT; at < min_u64(size, HANDLE_ADDRESS_END); at++)
		sum += (unsigned int)(at - HANDLE_ADDRESS_AT + 1) * handle[at];
	store16(handle + HANDLE_CHECKSUM_AT, (uint16_t)(sum % 65521));
}

static bool run_handle(struct input input, size_t size, bool seal)
{
	uint8_t *handle = malloc(size), damage = take_byte(&input);
	char text[WEFT_ADDRESS_MAX];
	struct address address;
	bool is_good;

	REQUIRE(handle != NULL);
	take_into(&input, handle, size);
	if (seal)
		seal_handle(handle, size);
	warnings = 0;
	log_set_logger(count_warning);
	is_good = handle_check(handle, size) == NCCL_SUCCESS &&
		  handle_read(handle, size, text) == NCCL_SUCCESS;
	REQUIRE(warnings == !is_good);
	if (is_good) {
		REQUIRE(address_parse(&address, text) == 0);
		handle[damage % min_u64(size, HANDLE_ADDRESS_END)] ^= damage | 1;
		REQUIRE(handle_check(handle, size) == NCCL_INVALID_ARGUMENT);
	}
	free(handle);
	return is_good;
}

static void seal_key(uint8_t bytes[KEY_BYTES_MAX])
{
	size_t length = (size_t)bytes[1] * WORD;
	uint64_t sum = 0;

	if (!length || length > KEY_BYTES_MAX)
		return;
	for (size_t at = 0; at < length - WORD; at += WORD) {
		sum = (sum ^ load64(bytes + at)) * UINT64_C(0x9e3779b97f4a7c15);
		sum ^= sum >> 32;
	}
	store64(bytes + length - WORD, sum | UINT64_C(1) << 63);
}

static void require_same_key(const struct key *a, const struct key *b)
{
	REQUIRE(token_equal(&a->incarnation, &b->incarnation) && a->id == b->id &&
		a->seal == b->seal && a->is_paced == b->is_paced);
	REQUIRE(a->length == b->length && a->rights == b->rights &&
		a->devices.address == b->devices.address);
	REQUIRE(a->devices.devices == b->devices.devices &&
		a->devices.atomic_devices == b->devices.atomic_devices &&
		!memcmp(a->devices.keys, b->devices.keys, sizeof(a->devices.keys)));
}

static bool run_key(struct input input, bool seal)
{
	struct key key = { 0 }, again = { 0 };
	uint8_t bytes[KEY_BYTES_MAX];
	int length;

	take_into(&input, bytes, sizeof(bytes));
	if (seal)
		seal_key(bytes);
	if (!key_decode(&key, bytes))
		return false;
	length = key_encode(&key, bytes);
	REQUIRE(key_decode(&again, bytes));
	require_same_key(&key, &again);
	bytes[length - 1] = 0;
	REQUIRE(!key_decode(&again, bytes));
	return true;
}

static bool run(struct input input)
{
	uint8_t form = take_byte(&input);
	bool seal = !(form & KEEP_CHECKSUM);

	switch ((form & ~KEEP_CHECKSUM) % FORMS) {
	case FORM_SHORT_HANDLE:
		return run_handle(input, NCCL_SHORT_HANDLE_BYTES, seal);
	case FORM_HANDLE:
		return run_handle(input, NCCL_HANDLE_BYTES, seal);
	case FORM_PACKED:
		return run_packed(input);
	case FORM_TEXT:
		return run_text(input);
	default:
		return run_key(input, seal);
	}
}

/* Packs it into at most `room` bytes after what the draft has. */
static void sow_packed(struct nursery *nursery, struct draft *draft, const char *text, size_t room)
{
	int length = weft_address_pack(text, draft->bytes + draft->length, room);

	REQUIRE(length > 0);
	draft->length += (size_t)length;
	sow_draft(nursery, draft);
}

static void sow_address(struct nursery *nursery, const char *text)
{
	struct draft draft = { 0 };

	draft_byte(&draft, FORM_TEXT);
	draft_16(&draft, 100);
	draft_text(&draft, text);
	sow_draft(nursery, &draft);

	draft_byte(&draft, FORM_PACKED);
	sow_packed(nursery, &draft, text, WEFT_ADDRESS_MAX);

	for (enum form form = FORM_SHORT_HANDLE; form <= FORM_HANDLE; form++) {
		draft_16(&draft, form);
		draft_text(&draft, "weft\1");
		draft_byte(&draft, NCCL_SHORT_HANDLE_BYTES << form);
		draft_16(&draft, 0);
		sow_packed(nursery, &draft, text, WEFT_PACKED_ADDRESS_MIN << form);
	}
}

static void sow(struct nursery *nursery)
{
	struct key key = { .id = 1, .seal = 2, .length = 4096, .rights = RIGHT_READ };
	struct draft draft = { 0 };

	sow_address(nursery, "node-1.example:7000");
	sow_address(nursery, "[fe80::1%lo]:1");
	sow_address(nursery, "weft1://127.0.0.1,[::1],host:65535/i=0123456789abcdef0123456789abcdef"
			     "/t=fedcba9876543210FEDCBA9876543210/later=1");
	for (key.devices.devices = 0; key.devices.devices < 6; key.devices.devices += 5) {
		draft_byte(&draft, FORM_KEY);
		draft.length += (size_t)key_encode(&key, draft.bytes + draft.length);
		sow_draft(nursery, &draft);
	}
	sow_words(nursery, "weft1://|weft2://|/t=|/i=|,a,b,c,d|[::ffff:1.2.3.4]|%eth0|:65536|*");
}

const struct target nccl_handles_target = { "nccl_handles", sow, run, 20000, false };

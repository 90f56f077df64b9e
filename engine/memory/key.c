#include "engine/memory/key.h"

#include "engine/base/bytes.h"

enum {
	/* A later release adds fields at the end, and changes this only if they cannot be skipped.
	 */
	FORMAT = 1,
	WORD = 8,

	FORMAT_AT = 0,
	WORDS_AT = 1,
	DEVICES_AT = 2, /* 16 bits each: those with keys, and those that do atomics */
	RIGHTS_AT = 6,
	FLAGS_AT = 7,
	FLAG_PACED = 1,
	INCARNATION_AT = WORD,
	ID_AT = INCARNATION_AT + TOKEN_BYTES,
	SEAL_AT = ID_AT + WORD,
	PLAIN_BYTES = SEAL_AT + WORD + WORD, /* the last word is the checksum */
	/* Only if it has devices. */
	LENGTH_AT = SEAL_AT + WORD,
	ADDRESS_AT = LENGTH_AT + WORD,
	DEVICE_KEYS_AT = ADDRESS_AT + WORD, /* 32 bits for each that it has */
};

/*
 * Tells damage in transit from a stale key; it is the seal that stops forgery. The top bit is
 * set, so that a key which is cut short and padded with zeroes never passes.
 */
static uint64_t checksum(const unsigned char *bytes, size_t length)
{
	uint64_t sum = 0;

	for (size_t at = 0; at < length; at += WORD) {
		sum = (sum ^ load64(bytes + at)) * UINT64_C(0x9e3779b97f4a7c15);
		sum ^= sum >> 32;
	}
	return sum | UINT64_C(1) << 63;
}

static size_t length_with(unsigned int devices)
{
	if (!devices)
		return PLAIN_BYTES;
	return round_up(DEVICE_KEYS_AT + sizeof(uint32_t) * __builtin_popcount(devices), WORD) +
	       WORD;
}

static void encode_devices(const struct key *key, unsigned char *bytes)
{
	unsigned char *at = bytes + DEVICE_KEYS_AT;

	store32(bytes + DEVICES_AT,
		key->devices.devices | (uint32_t)key->devices.atomic_devices << PORTS_MAX);
	bytes[RIGHTS_AT] = key->rights;
	store64(bytes + LENGTH_AT, key->length);
	store64(bytes + ADDRESS_AT, key->devices.address);
	for (unsigned int left = key->devices.devices; left;
	     left &= left - 1, at += sizeof(uint32_t))
		store32(at, key->devices.keys[__builtin_ctz(left)]);
}

static void decode_devices(struct key *key, const unsigned char *bytes)
{
	const unsigned char *at = bytes + DEVICE_KEYS_AT;

	key->devices.atomic_devices = load32(bytes + DEVICES_AT) >> PORTS_MAX;
	key->rights = bytes[RIGHTS_AT];
	key->length = load64(bytes + LENGTH_AT);
	key->devices.address = load64(bytes + ADDRESS_AT);
	for (unsigned int left = key->devices.devices; left;
	     left &= left - 1, at += sizeof(uint32_t))
		key->devices.keys[__builtin_ctz(left)] = load32(at);
}

int key_encode(const struct key *key, unsigned char bytes[KEY_BYTES_MAX])
{
	size_t length = length_with(key->devices.devices);

	memset(bytes, 0, KEY_BYTES_MAX);
	bytes[FORMAT_AT] = FORMAT;
	bytes[WORDS_AT] = (unsigned char)(length / WORD);
	bytes[FLAGS_AT] = key->is_paced ? FLAG_PACED : 0;
	memcpy(bytes + INCARNATION_AT, &key->incarnation, TOKEN_BYTES);
	store64(bytes + ID_AT, key->id);
	store64(bytes + SEAL_AT, key->seal);
	if (key->devices.devices)
		encode_devices(key, bytes);
	store64(bytes + length - WORD, checksum(bytes, length - WORD));
	return (int)length;
}

bool key_decode(struct key *key, const unsigned char bytes[KEY_BYTES_MAX])
{
	size_t length = (size_t)bytes[WORDS_AT] * WORD;
	uint16_t devices = (uint16_t)load32(bytes + DEVICES_AT);

	if (bytes[FORMAT_AT] != FORMAT || length < length_with(devices) || length > KEY_BYTES_MAX ||
	    load64(bytes + length - WORD) != checksum(bytes, length - WORD))
		return false;
	memcpy(&key->incarnation, bytes + INCARNATION_AT, TOKEN_BYTES);
	key->id = load64(bytes + ID_AT);
	key->seal = load64(bytes + SEAL_AT);
	key->is_paced = bytes[FLAGS_AT] & FLAG_PACED;
	key->rights = 0;
	key->devices.devices = devices;
	if (devices)
		decode_devices(key, bytes);
	return true;
}

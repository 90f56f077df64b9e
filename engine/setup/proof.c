#include "engine/setup/proof.h"

#include "engine/base/fd.h"
#include "engine/base/log.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define REMEDY "make one with: (umask 077; head -c 32 /dev/urandom | base64 > FILE)"

enum {
	KEY_BYTES_MIN = 16,
	KEY_FILE_BYTES_MAX = 4096,
};

/* Keyed BLAKE2b. The label keeps each use apart from the others. `key` is optional. */
static struct secret derive(const struct secret *key, const char *label, const void *bytes,
			    size_t length)
{
	crypto_generichash_state state;
	struct secret result;

	crypto_generichash_init(&state, key ? key->bytes : NULL, key ? SECRET_BYTES : 0,
				SECRET_BYTES);
	crypto_generichash_update(&state, (const uint8_t *)label, strlen(label) + 1);
	crypto_generichash_update(&state, bytes, length);
	crypto_generichash_final(&state, result.bytes, SECRET_BYTES);
	return result;
}

static struct token shorten(struct secret secret)
{
	struct token token;

	memcpy(token.bytes, secret.bytes, TOKEN_BYTES);
	return token;
}

bool secret_is_set(const struct secret *secret)
{
	return !sodium_is_zero(secret->bytes, SECRET_BYTES);
}

/* The group may read it: Kubernetes mounts secrets so for a pod that does not run as root. */
static int check_file(int fd, const char *path)
{
	struct stat info;

	if (fstat(fd, &info) < 0)
		return fail_errno("reading security.key_file (%s)", path);
	if (!S_ISREG(info.st_mode))
		return fail(-EINVAL, "security.key_file (%s) is not a regular file", path);
	if (info.st_mode & (S_IROTH | S_IWOTH))
		return fail(-EACCES,
			    "security.key_file (%s) has mode %03o, so any user can %s it; chmod "
			    "o-rw it, or in Kubernetes give the secret defaultMode: 0440",
			    path, info.st_mode & ACCESSPERMS,
			    info.st_mode & S_IROTH ? "read" : "change");
	return 0;
}

/* Editors and shells differ in what they put around a line, and all copies must give one key. */
static int take_key(struct secret *secret, const char *path, const char *bytes, size_t length)
{
	const size_t mark = strlen(BYTE_ORDER_MARK);
	size_t start = length >= mark && !memcmp(bytes, BYTE_ORDER_MARK, mark) ? mark : 0;

	if (length > KEY_FILE_BYTES_MAX)
		return fail(-EINVAL, "security.key_file (%s) is longer than %d bytes; " REMEDY,
			    path, KEY_FILE_BYTES_MAX);
	while (length > start && isascii(bytes[length - 1]) && isspace(bytes[length - 1]))
		length--;
	while (start < length && isascii(bytes[start]) && isspace(bytes[start]))
		start++;
	if (length - start < KEY_BYTES_MIN)
		return fail(-EINVAL,
			    "security.key_file (%s) holds %zu bytes, and needs %d; " REMEDY, path,
			    length - start, KEY_BYTES_MIN);
	*secret = derive(NULL, "weft key file", bytes + start, length - start);
	return 0;
}

int secret_read_file(struct secret *secret, const char *path)
{
	char bytes[KEY_FILE_BYTES_MAX + 1];
	ssize_t length;
	int fd, rc;

	*secret = (struct secret){ 0 };
	if (!*path)
		return 0;
	/* Opening a pipe would wait for its writer. */
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return fail_errno("opening security.key_file (%s)", path);
	rc = check_file(fd, path);
	length = rc == 0 ? fd_read_up_to(fd, bytes, sizeof(bytes)) : 0;
	if (rc == 0)
		rc = length < 0 ? fail_errno("reading security.key_file (%s)", path)
				: take_key(secret, path, bytes, (size_t)length);
	close(fd);
	sodium_memzero(bytes, sizeof(bytes));
	return rc;
}

struct secret secret_with_token(const struct secret *key, const struct token *token)
{
	if (!secret_is_set(key) && !token_is_set(token))
		return *key;
	return derive(key, "weft listener", token->bytes, TOKEN_BYTES);
}

struct token token_name(const struct token *token)
{
	return token_is_set(token)
		       ? shorten(derive(NULL, "weft token name", token->bytes, TOKEN_BYTES))
		       : *token;
}

struct secret proof_bind(const struct secret *secret, const struct letter *opening,
			 const struct token *challenge)
{
	struct secret half = derive(secret, "weft opening", opening->bytes, opening->length);

	return derive(&half, "weft challenge", challenge->bytes, TOKEN_BYTES);
}

static struct token proof_of(const struct secret *bound, enum prover prover)
{
	const uint8_t side = (uint8_t)prover;

	return shorten(derive(bound, "weft proof", &side, sizeof(side)));
}

void proof_add(struct letter *letter, const struct secret *bound, enum prover prover)
{
	struct token proof = proof_of(bound, prover);

	letter_add(letter, FIELD_PROOF, &proof, TOKEN_BYTES);
}

bool proof_holds(const struct letter *letter, const struct secret *bound, enum prover prover)
{
	struct token given = letter_token(letter, FIELD_PROOF), right = proof_of(bound, prover);

	return token_equal(&given, &right);
}

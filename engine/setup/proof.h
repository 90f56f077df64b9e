/*
 * How the two ends of a socket show each other that they know a secret, without sending it. Each
 * adds a fresh nonce, so no proof serves twice. The caller proves first, so a stranger who calls
 * learns nothing that it could test guesses against.
 */
#ifndef ENGINE_SETUP_PROOF_H
#define ENGINE_SETUP_PROOF_H

#include "engine/setup/letter.h"

enum {
	SECRET_BYTES = 32
};

/* All zeroes is none. */
struct secret {
	uint8_t bytes[SECRET_BYTES];
};

enum prover {
	PROVER_CALLER,
	PROVER_LISTENER,
};

bool secret_is_set(const struct secret *secret);
/* An empty path gives none. */
int secret_read_file(struct secret *secret, const char *path);
/* The secret of a listener: it takes both to know it. */
struct secret secret_with_token(const struct secret *key, const struct token *token);
/* What a hello calls a token by. No token has no name. */
struct token token_name(const struct token *token);

/* Ties a secret to one handshake: to its hello or join as it was sent, and to the challenge. */
struct secret proof_bind(const struct secret *secret, const struct letter *opening,
			 const struct token *challenge);
/* These take what that returned. It is also the secret of the connection's further links. */
void proof_add(struct letter *letter, const struct secret *bound, enum prover prover);
bool proof_holds(const struct letter *letter, const struct secret *bound, enum prover prover);

#endif

/*
 * The listening side offers a Unix socket with a random abstract name, and a secret. If the other
 * side can reach it, the two share a kernel: it sends the memory there, with the secret as proof
 * that it is the same peer. Nothing has a name in the file system, so nothing outlives the
 * processes.
 */
#include "drivers/shm/link.h"

#include "engine/base/bytes.h"
#include "engine/base/fd.h"
#include "engine/base/token.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

enum {
	NAME_AT = 4,
	SECRET_AT = NAME_AT + TOKEN_BYTES,
	OFFER_BYTES = SECRET_AT + TOKEN_BYTES
};

/* Abstract names are public, so others may have queued ahead of the peer. */
enum {
	BACKLOG = 8
};

struct offer {
	int listener;
	struct token secret;
};

static socklen_t socket_address(const struct token *name, struct sockaddr_un *address)
{
	char text[TOKEN_TEXT_BYTES];
	int length;

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	length = snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "weft-shm-%s",
			  token_format(name, text));
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* The pid is 0 for a peer in a PID namespace that ours cannot see into. */
static int check_peer(const struct settings *settings, int socket, pid_t *pid)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return fail_errno("identifying the peer");
	if (peer.uid != geteuid() && !settings->shm.other_users)
		return fail(-EACCES, "the peer runs as another user (%u); see shm.other_users",
			    peer.uid);
	*pid = peer.pid;
	return 0;
}

void shm_discard(void *state)
{
	struct offer *offer = state;

	fd_close(&offer->listener);
	free(offer);
}

static int listen_as(struct offer *offer, const struct token *name)
{
	struct sockaddr_un address;
	socklen_t length = socket_address(name, &address);

	offer->listener = fd_socket(AF_UNIX, SOCK_STREAM);
	if (offer->listener < 0 || bind(offer->listener, (struct sockaddr *)&address, length) < 0 ||
	    listen(offer->listener, BACKLOG) < 0)
		return fail_errno("opening a Unix socket");
	return 0;
}

int shm_offer(const struct settings *settings, void **state, struct driver_blob *blob)
{
	struct offer *offer = malloc(sizeof(*offer));
	struct token name;
	int rc;

	if (!offer)
		return fail(-ENOMEM, "no memory for an offer");
	offer->listener = -1;
	rc = token_random(&name);
	if (rc == 0)
		rc = token_random(&offer->secret);
	if (rc == 0)
		rc = listen_as(offer, &name);
	if (rc < 0) {
		shm_discard(offer);
		return rc;
	}
	store32(blob->bytes, SHM_LAYOUT_VERSION);
	memcpy(blob->bytes + NAME_AT, &name, TOKEN_BYTES);
	memcpy(blob->bytes + SECRET_AT, &offer->secret, TOKEN_BYTES);
	blob->length = OFFER_BYTES;
	*state = offer;
	return 0;
}

static int reach(const struct settings *settings, int socket, const struct driver_blob *offer,
		 pid_t *pid)
{
	struct sockaddr_un address;
	struct token name;
	socklen_t length;

	if (offer->length < OFFER_BYTES || load32(offer->bytes) != SHM_LAYOUT_VERSION)
		return fail(-EPROTONOSUPPORT, "the peer lays out shared memory differently");
	memcpy(&name, offer->bytes + NAME_AT, TOKEN_BYTES);
	length = socket_address(&name, &address);
	if (connect(socket, (struct sockaddr *)&address, length) == 0)
		return check_peer(settings, socket, pid);
	if (errno == ECONNREFUSED)
		return fail(
			-EHOSTUNREACH,
			"the peer is on another host or in another network namespace, or has gone");
	return fail_errno("connecting to the peer's Unix socket");
}

int shm_answer(const struct settings *settings, const struct driver_blob *offer,
	       struct driver_blob *answer, struct link **link)
{
	int socket = fd_socket(AF_UNIX, SOCK_STREAM), memory = -1;
	pid_t pid = 0;
	int rc = socket < 0 ? fail_errno("opening a Unix socket")
			    : reach(settings, socket, offer, &pid);

	if (rc == 0) {
		memory = shm_segment_create();
		rc = memory < 0 ? memory : 0;
	}
	if (rc == 0 && fd_pass(socket, memory, offer->bytes + SECRET_AT, TOKEN_BYTES) < 0)
		rc = fail_errno("passing shared memory to the peer");
	if (rc == 0)
		rc = shm_link_open(settings, socket, memory, 0, pid, link);
	fd_close(&memory);
	if (rc < 0)
		fd_close(&socket);
	answer->length = 0;
	return rc;
}

static int accept_from(const struct settings *settings, const struct offer *offer, int socket,
		       struct link **link)
{
	struct token secret;
	pid_t pid = 0;
	int memory, rc = check_peer(settings, socket, &pid);

	if (rc < 0)
		return rc;
	memory = fd_take(socket, &secret, sizeof(secret));
	if (memory < 0)
		return fail_errno("taking shared memory from the peer");
	if (token_equal(&secret, &offer->secret))
		rc = shm_link_open(settings, socket, memory, 1, pid, link);
	else
		rc = fail(-EACCES, "a stranger answered the offer of shared memory");
	fd_close(&memory);
	return rc;
}

/* The peer connected and sent before it answered, so none of this has to wait. */
int shm_accept(const struct settings *settings, void *state, const struct driver_blob *answer,
	       struct link **link)
{
	struct offer *offer = state;
	int rc = 0;

	for (int tries = 0; tries <= BACKLOG; tries++) {
		struct sockaddr_storage unused;
		int socket = fd_accept(offer->listener, &unused);

		if (socket < 0)
			return rc < 0 ? rc : fail_errno("accepting the peer's Unix socket");
		rc = accept_from(settings, offer, socket, link);
		if (rc == 0)
			break;
		fd_close(&socket);
	}
	return rc;
}

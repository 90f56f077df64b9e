/* Reading a message straight from the peer's memory. Only reading: nobody writes another's. */
#include "drivers/shm/link.h"

#include "engine/base/fence.h"

#include <errno.h>
#include <string.h>

bool shm_ticket(struct link *link, uint64_t *ticket)
{
	struct shm_link *shm = shm_link(link);

	*ticket = atomic_load(&shm->tx.shared->ticket);
	return shm->offers_memory;
}

void shm_void_tickets(struct link *link)
{
	atomic_fetch_add(&shm_link(link)->tx.shared->ticket, 1);
	fence_full(); /* before any store to the buffer; pairs with the one in shm_pull() */
}

static struct iovec remote_span(uint64_t address, size_t length)
{
	return (struct iovec){ (void *)(uintptr_t)address, length };
}

static COLD int stop_pulling(struct shm_link *shm, int error)
{
	log_write(LOG_INFO,
		  "cannot read process %d's memory (%s); large messages go through shared memory",
		  shm->peer_pid, error_name(error));
	shm->peer_pid = 0;
	return error;
}

int shm_pull(struct link *link, uint64_t ticket, uint64_t address, const struct iovec *spans,
	     int count, size_t length)
{
	struct shm_link *shm = shm_link(link);
	struct shm_direction *peer = shm->rx.shared;
	uint64_t identity = 0;
	/* The same call reads a mark of the peer's, in case its pid now names another program. */
	struct iovec remote[] = { remote_span(atomic_load(&peer->identity_address),
					      sizeof(identity)),
				  remote_span(address, length) };
	struct iovec local[1 + LINK_SPANS_MAX];
	ssize_t got;

	if (!shm->peer_pid)
		return -EPERM;
	if (atomic_load(&peer->ticket) != ticket)
		return -ESTALE;
	local[0] = (struct iovec){ &identity, sizeof(identity) };
	memcpy(local + 1, spans, (size_t)count * sizeof(*spans));
	got = process_vm_readv(shm->peer_pid, local, 1 + (unsigned long)count, remote,
			       ARRAY_SIZE(remote), 0);
	fence_full();
	if (atomic_load(&peer->ticket) != ticket)
		return -ESTALE;
	if (got < 0)
		return stop_pulling(shm, -errno);
	if ((size_t)got != sizeof(identity) + length || identity != atomic_load(&peer->identity))
		return stop_pulling(shm, -EFAULT);
	return 0;
}

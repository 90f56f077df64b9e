/* One end of a shared-memory link. Its Unix socket is the doorbell, and tells of the peer's death.
 */
#ifndef DRIVERS_SHM_LINK_H
#define DRIVERS_SHM_LINK_H

#include "drivers/shm/filler.h"
#include "drivers/shm/shm.h"
#include "drivers/shm/views.h"

#include <sys/types.h>

struct shm_link {
	struct link link;

	struct {
		char *ring;
		struct shm_direction *shared;
		uint64_t position;
		uint64_t limit; /* of `position`, when the reader was last heard from */
		char (*slots)[SHM_SLOT_BYTES];
		uint64_t slots_written, slots_limit, slots_at_trim;
		uint32_t reader_ns;
		uint64_t flushed; /* `position` at the last flush */
		bool refused;	  /* the engine is waiting for room */
		bool slots_resident;
	} tx;

	struct {
		const char *ring;
		struct shm_direction *shared;
		uint64_t position, published;
		char (*slots)[SHM_SLOT_BYTES];
		uint64_t slots_read;
		bool hung_up;
	} rx;

	struct filler filler;
	struct shm_segment *segment;
	pid_t peer_pid; /* 0 if the peer's memory is not to be read */
	uint64_t identity;
	struct views views;

	/* The units of our ring whose first word is payload, and so could pass for a record's. */
	bool holds_payload[SHM_RING_BYTES / SHM_UNIT];
};

static inline struct shm_link *shm_link(struct link *link)
{
	return container_of(link, struct shm_link, link);
}

/* Takes the socket if it succeeds, and leaves `memory_fd` open. `side` is 0 when connecting. */
int shm_link_open(const struct settings *settings, int socket, int memory_fd, int side,
		  pid_t peer_pid, struct link **link);

int shm_offer(const struct settings *settings, void **state, struct driver_blob *blob);
int shm_answer(const struct settings *settings, const struct driver_blob *offer,
	       struct driver_blob *answer, struct link **link);
int shm_accept(const struct settings *settings, void *state, const struct driver_blob *answer,
	       struct link **link);
void shm_discard(void *state);

/* Wakes the peer, unless somebody else has just cleared `flag`. */
void shm_ring_doorbell(struct shm_link *shm, atomic_uint *flag);
/* Makes one system call. Returns whether it read anything. */
bool shm_read_socket(struct shm_link *shm);
bool shm_share(struct link *link, uint64_t name, int fd);
int shm_view(struct link *link, const struct shared_span *shared, int count, struct iovec *spans);

uint64_t shm_ticket(struct link *link);
void shm_void_tickets(struct link *link);
bool shm_ticket_holds(struct link *link, uint64_t ticket);
int shm_pull(struct link *link, uint64_t address, const struct iovec *spans, int count,
	     size_t length);

#endif

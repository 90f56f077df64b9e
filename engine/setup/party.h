/* Set-up's side of an endpoint: whom it may dial, and how far each peer's handshake has come. */
#ifndef ENGINE_SETUP_PARTY_H
#define ENGINE_SETUP_PARTY_H

#include "engine/protocol/endpoint.h"
#include "engine/setup/steering.h"

/*
 * Two ranks may dial each other at once. A rank that is accepting one handshake sends no hello of
 * its own; and of two hellos that cross, the lower rank's goes ahead.
 */
struct contact {
	char *address;
	struct token token;	  /* if set, in place of the address's */
	bool greeting;		  /* our hello is out */
	bool accepting;		  /* theirs has been welcomed */
	bool settled;		  /* the lane has had its report, good or bad */
	struct token incarnation; /* once connected */
	struct session *session;  /* while a connection with several links lives */
};

struct party {
	struct keeper keeper;
	struct list node;
	struct setup *setup;
	struct endpoint *endpoint;
	struct listener *listener; /* a communicator's */
	struct token token;	   /* for plain addresses */
	uint64_t retry_until;	   /* until then, a peer that is not there may yet start */
	struct steering steering;
	bool is_patient, stopped;
	struct contact contacts[];
};

struct party_options {
	int lane; /* or ANY_LANE */
	uint64_t queue;
	void *user_data;
	const char *secret;
	struct steering steering;
	bool is_patient; /* each peer gets `start_timeout` from when it is first needed */
};

/* These take the lock themselves, and give the new endpoint's handle. */

int party_connect(struct setup *setup, const char *address, const struct party_options *options,
		  uint64_t retry_time, void *handle_out);

/*
 * Opens a communicator that listens at `address`, or on the shared port if that is NULL. One that
 * `hands_out` its address, as written to `own_address`, has a random token.
 */
struct rank_spec {
	int rank, size;
	const char *address;
	bool hands_out;
	char *own_address;
};

int party_open_ranks(struct setup *setup, const struct rank_spec *spec,
		     const struct party_options *options, uint64_t *handle);
/* Says where the ranks listen, before the communicator's first use. The texts are copied. */
int party_locate_ranks(struct setup *setup, uint64_t handle, const char *const *addresses,
		       uint64_t retry_time);

/* A rank of a communicator that is made from another. */
struct member {
	int parent_rank;
	struct token token;
};

/*
 * Opens a communicator of some of `parent`'s ranks. It has connections of its own, and listens on
 * its parent's port. No member may use it until all have opened it.
 */
int party_open_subset(struct setup *setup, uint64_t parent, const struct member *members, int rank,
		      int size, const struct party_options *options, uint64_t *handle);

/* These need the lock. */

int party_check_options(struct setup *setup, const struct party_options *options);
unsigned int party_choose_lane(const struct setup *setup, const struct party_options *options);
int party_create(struct setup *setup, int rank, int size, const struct party_options *options,
		 bool reports_connect, struct party **created);
void party_abandon_all(struct setup *setup);

/* Without the lock, after a grace period. */
void party_dispose_all(struct list *retired);

#endif

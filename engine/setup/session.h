/*
 * A session: what each side remembers of a connection with several links, so that links can join it
 * later, and again after they have failed. Only the caller's side dials. It needs set-up's lock.
 */
#ifndef ENGINE_SETUP_SESSION_H
#define ENGINE_SETUP_SESSION_H

#include "engine/setup/party.h"
#include "engine/setup/port.h"

/* One link's place. */
struct slot {
	unsigned int driver; /* among set-up's */
	uint16_t ports;	     /* a link comes back on the one that it had */
	uint64_t epoch;	     /* of the last try that was made, or let in */

	/* The caller's. */
	struct joiner *joiner;
	unsigned int rail;  /* the next to try */
	unsigned int flaps; /* failures that each came soon after a join */
	uint64_t joined_at; /* 0 if it has never been up */
};

struct session {
	struct list node;
	struct party *party;
	int peer;
	struct token id;
	struct secret secret;
	unsigned int links;
	struct slot slots[PATHS_MAX];

	struct port *port; /* the listener's, which it keeps open; or NULL */
	uint16_t port_number;
	bool is_urgent; /* the connection may have no link */
	/* The caller's: addresses of the listener, each on another interface. */
	unsigned int rail_count;
	union net_address rails[NET_ADDRESSES_MAX];
};

/*
 * For a report with its first links and its terms. `port` is NULL on the caller's side. Returns
 * NULL if the connection needs none, or after a warning.
 */
struct session *session_open(struct party *party, int peer, const struct report *report,
			     const struct token *id, const struct secret *secret,
			     struct port *port);
/* Ends its joins too. Its port stays until port_close_unused(). NULL is ignored. */
void session_close(struct session *session);

/* Of those that this side has accepted. */
struct session *session_find(struct setup *setup, const struct token *id);
void sessions_forget_port(struct port *port);
/* A new port takes on those of the one that it has replaced. */
void sessions_adopt(struct port *port);

/* Where a link is to be made for a slot. */
struct site session_site(const struct session *session, unsigned int index);
/* Hands the lane a link that has joined. If it returns false, the link is still the caller's. */
bool session_report(struct session *session, unsigned int index, uint64_t epoch, struct link *link);

#endif

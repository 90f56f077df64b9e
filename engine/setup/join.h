/*
 * A connection's further links. They join after the first is up, by naming its session, so that a
 * rail that is down delays nothing. All of this needs set-up's lock.
 */
#ifndef ENGINE_SETUP_JOIN_H
#define ENGINE_SETUP_JOIN_H

#include "engine/setup/letter.h"
#include "engine/setup/party.h"
#include "engine/setup/port.h"

/* The listening side. */

void join_expect(struct party *party, int peer, struct port *port, const struct token *id,
		 unsigned int links);
/* Returns the report for a link that is expected, once; else NULL. */
struct report *join_admit(struct setup *setup, const struct token *id, uint64_t index, int fd);
void join_forget_port(struct port *port);

/* The connecting side. `first` is where link 0 went. */
void join_dial_all(struct party *party, int peer, const union net_address *first,
		   const struct letter *welcome, unsigned int links);

/* Both sides. Makes a link of the socket and sends the report; takes both, as far as it succeeds.
 */
void join_finish(struct setup *setup, struct report *report, unsigned int index, int *fd);

#endif

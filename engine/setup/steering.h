/* What a program has asked of one connection's path. All zeroes leaves it to the settings. */
#ifndef ENGINE_SETUP_STEERING_H
#define ENGINE_SETUP_STEERING_H

#include "engine/base/net.h"
#include "engine/setup/setup.h"

struct steering {
	bool names_ports;
	uint16_t ports[DRIVERS_MAX]; /* for each fabric, a bit for each port that is named */
	unsigned int interface_count;
	char interfaces[LINKS_MAX][IF_NAMESIZE];
	union net_address source; /* of the first socket, if it has a family */
	bool has_traffic_class;
	uint8_t traffic_class;
	bool is_ordered; /* this side's receives are watched while they fill */
};

/* Any thread; may block. `names` is a list with commas, or NULL. */
int steering_set_names(struct steering *steering, const struct setup *setup, const char *names);

bool steering_names_interface(const struct steering *steering, const char *name);
/* The ports of `fabric`, which may be NULL, that may be used. */
uint16_t steering_ports(const struct steering *steering, const struct setup *setup,
			const struct fabric *fabric);
struct site steering_site(const struct steering *steering, const struct setup *setup,
			  const struct fabric *fabric, struct lane *lane);
/* Gives a socket's packets the traffic class. */
void steering_mark_socket(const struct steering *steering, int fd);

/* NULL if the program chose none. */
static inline const union net_address *steering_source(const struct steering *steering)
{
	return steering->source.any.sa_family ? &steering->source : NULL;
}

#endif

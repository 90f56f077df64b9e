/* An engine's drivers, and the ports of those that have any. */
#ifndef ENGINE_SETUP_FABRICS_H
#define ENGINE_SETUP_FABRICS_H

#include "engine/setup/setup.h"

/* Fills `setup->drivers` with those of the settings that work on this host. */
int fabrics_open(struct setup *setup);
/* Ends the jobs that watch for their events. It needs the lock. */
void fabrics_stop(struct setup *setup);
/* The lanes have finished. */
void fabrics_close(struct setup *setup);

/* Any thread. */

/* NULL if no driver has RDMA. */
struct fabric *fabrics_find_rdma(const struct setup *setup);

/* The usable drivers, with no obstacle, and then the others. Returns the name, or NULL past them.
 */
const char *fabrics_driver_at(const struct setup *setup, unsigned int index, const char **obstacle);

unsigned int fabrics_port_count(const struct setup *setup);
/* Ports are numbered through all the fabrics. Returns the driver, or NULL for no such port. */
const struct driver *fabrics_describe(const struct setup *setup, unsigned int port,
				      struct port_facts *facts);
/* Each connection sees it at its next tick. Returns false for no such port. */
bool fabrics_set_stopped(const struct setup *setup, unsigned int port, bool is_stopped);

#endif

/* The shared-memory driver, for two processes of one user on one host. */
#ifndef DRIVERS_SHM_SHM_H
#define DRIVERS_SHM_SHM_H

#include "engine/driver.h"

extern const struct driver shm_driver;

#endif

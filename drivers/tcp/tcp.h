/* The TCP driver: each link is one socket. */
#ifndef DRIVERS_TCP_TCP_H
#define DRIVERS_TCP_TCP_H

#include "engine/driver.h"

extern const struct driver tcp_driver;

#endif

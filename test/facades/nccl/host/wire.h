/* What leaves this rank's interfaces, in a private network or the guest. */
#ifndef TEST_FACADES_NCCL_HOST_WIRE_H
#define TEST_FACADES_NCCL_HOST_WIRE_H

#include "test/facades/nccl/host/posting.h"

/* A private network, in which neither the runner's nor the test's settings hide NCCL's. */
void enter_unpinned_network(void);

/* The same for two ranks, which `cables` join. The subnets are 192.0.2 and 198.51.100. */
extern const char *const cables[2];
void enter_cabled_networks(void);

/* One end of a veth pair, whose other end has no address. `address` has a prefix length. */
void add_interface(const char *name, const char *address);

/* Every veth has the same speed, so this covers the interface's in this rank's own /sys. */
void claim_speed(const char *interface, int megabits);

/* Called by RECEIVER and SENDER. Moves data, and checks which of two interfaces carry it. */
void check_paths(void *comm, const char *const interfaces[2], bool uses_first, bool uses_second);

/* Called by both too. Moves data, and checks the IPv4 traffic class of what each sends. */
void check_marks(void *comm, const char *interface, int traffic_class);

#endif

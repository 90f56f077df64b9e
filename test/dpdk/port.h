/* A rank's one DPDK port. */
#ifndef TEST_DPDK_PORT_H
#define TEST_DPDK_PORT_H

#include "test/harness/harness.h"

#define VIRTUAL_EAL "--no-huge -m 128 --no-pci "

void set_eal(const char *options);
/* In place of memif: the harness's veth pair, between two new networks. Both ranks call it. */
void use_af_packet(const char *device_arguments);

struct weft_port_info port_info(struct weft_engine *engine);

/* Holds if the engine does not open, and the failure says both things. */
bool is_refused_with(const char *settings, const char *cause, const char *remedy);

/* Called by ranks 0 and 1. Holds if they cannot connect, and rank 1 is told that. */
bool cannot_connect(struct weft_engine *engine, const char *cause);

/* Called by ranks 0 and 1. */
struct weft_conn *connect_lanes(struct weft_engine *engine, int lane);

#endif

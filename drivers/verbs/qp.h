/* Reliable connected queue pairs, from creation to ready-to-send. */
#ifndef DRIVERS_VERBS_QP_H
#define DRIVERS_VERBS_QP_H

#include "drivers/verbs/fabric.h"

/* Between one port here and one of a peer's. */
struct verbs_route {
	const struct verbs_port *port;
	struct verbs_origin origin;
	struct verbs_address peer;
	bool has_traffic_class; /* the connection's own, in place of the settings' */
	uint8_t traffic_class;
};

struct verbs_qp_spec {
	struct ibv_cq *cq;
	struct ibv_srq *srq;   /* NULL if it receives nothing */
	unsigned int access;   /* what the peer may do through it */
	struct ibv_qp_cap cap; /* the send side: what is wanted, and then what was given */
};

/* Sequence numbers have 24 bits. */
#define VERBS_SEQUENCE_MASK UINT32_C(0xffffff)

struct ibv_ah_attr verbs_route_path(const struct verbs_route *route);

/* Both explain a failure with fail(). */
int verbs_qp_create(const struct verbs_route *route, struct verbs_qp_spec *spec,
		    struct ibv_qp **qp);
/*
 * Both directions start from the packet number `sequence`. On RoCE this may wait about a second for
 * a neighbour that does not answer.
 */
int verbs_qp_connect(const struct verbs_route *route, struct ibv_qp *qp, uint32_t peer_number,
		     uint32_t sequence);
/* On return the device no longer touches memory for it. Harmless if `*qp` is NULL. */
void verbs_qp_destroy(struct ibv_qp **qp);

#endif

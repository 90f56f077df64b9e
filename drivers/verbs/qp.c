#include "drivers/verbs/qp.h"

#include "engine/base/log.h"

#include <errno.h>
#include <string.h>

enum {
	NOT_READY_PAUSE = 12,	/* the code for 0.64 ms */
	NOT_READY_FOR_EVER = 7, /* the engine's own timeout ends the wait */
	HOP_LIMIT = 255,
	SERVICE_LEVELS = 16,
	COMMON_INLINE_BYTES = 96,
	SUBNET_PREFIX_BYTES = 8,
};

static struct ibv_qp *create(const struct verbs_device *device, struct verbs_qp_spec *spec)
{
	struct ibv_qp_cap wanted = {
		.max_send_wr = min_u64(spec->cap.max_send_wr, device->limits.max_qp_wr),
		.max_send_sge = min_u64(spec->cap.max_send_sge, device->limits.max_sge),
		.max_recv_wr = !spec->srq,
		.max_recv_sge = !spec->srq,
		.max_inline_data = spec->cap.max_inline_data,
	};

	/* No call tells how much a device can send inline. It just refuses more. */
	for (;; wanted.max_inline_data = min_u64(wanted.max_inline_data / 2, COMMON_INLINE_BYTES)) {
		/* With sq_sig_all, mlx5 would copy a short read's bytes to their device address. */
		struct ibv_qp_init_attr attributes = { .send_cq = spec->cq,
						       .recv_cq = spec->cq,
						       .srq = spec->srq,
						       .cap = wanted,
						       .qp_type = IBV_QPT_RC };
		struct ibv_qp *qp = ibv.create_qp(device->domain, &attributes);

		spec->cap = wanted;
		if (qp || !wanted.max_inline_data)
			return qp;
	}
}

int verbs_qp_create(const struct verbs_route *route, struct verbs_qp_spec *spec, struct ibv_qp **qp)
{
	const struct verbs_port *port = route->port;
	struct ibv_qp_attr attributes = { .qp_state = IBV_QPS_INIT,
					  .pkey_index = route->origin.pkey_index,
					  .port_num = port->number,
					  .qp_access_flags = spec->access };
	int error;

	if (port->device->limits.atomic_cap == IBV_ATOMIC_NONE)
		attributes.qp_access_flags &= ~(unsigned int)IBV_ACCESS_REMOTE_ATOMIC;
	*qp = create(port->device, spec);
	if (!*qp)
		return verbs_fail_pinning("creating a queue pair on %s", port->name);
	error = ibv.modify_qp(*qp, &attributes,
			      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	if (!error)
		return 0;
	verbs_qp_destroy(qp);
	return fail(-error, "preparing a queue pair on %s: %s", port->name, error_name(error));
}

struct ibv_ah_attr verbs_route_path(const struct verbs_route *route)
{
	const struct settings *settings = route->port->fabric->settings;
	const struct verbs_address *own = &route->origin.address, *peer = &route->peer;
	struct ibv_ah_attr path = { .dlid = peer->lid,
				    .sl = (uint8_t)settings->verbs.service_level,
				    .port_num = route->port->number };

	path.is_global = own->network != NETWORK_INFINIBAND || own->needs_header ||
			 peer->needs_header ||
			 memcmp(own->gid, peer->gid, SUBNET_PREFIX_BYTES) != 0;
	if (path.is_global) {
		/* Without a flow label, each pair of queue numbers hashes to a path of its own. */
		path.grh = (struct ibv_global_route){
			.sgid_index = route->origin.gid_index,
			.hop_limit = HOP_LIMIT,
			.traffic_class = (uint8_t)settings->verbs.traffic_class,
		};
		memcpy(path.grh.dgid.raw, peer->gid, VERBS_GID_BYTES);
	}
	if (route->has_traffic_class && own->network == NETWORK_INFINIBAND)
		path.sl = route->traffic_class % SERVICE_LEVELS;
	else if (route->has_traffic_class)
		path.grh.traffic_class = route->traffic_class;
	return path;
}

int verbs_qp_connect(const struct verbs_route *route, struct ibv_qp *qp, uint32_t peer_number,
		     uint32_t sequence)
{
	const struct verbs_port *port = route->port;
	const struct settings *settings = port->fabric->settings;
	struct ibv_qp_attr receiving = {
		.qp_state = IBV_QPS_RTR,
		.ah_attr = verbs_route_path(route),
		.path_mtu = min_u64(route->origin.address.mtu, route->peer.mtu),
		.dest_qp_num = peer_number & VERBS_SEQUENCE_MASK,
		.rq_psn = sequence & VERBS_SEQUENCE_MASK,
		.max_dest_rd_atomic = route->origin.address.reads,
		.min_rnr_timer = NOT_READY_PAUSE,
	};
	struct ibv_qp_attr sending = {
		.qp_state = IBV_QPS_RTS,
		.timeout = (uint8_t)settings->verbs.timeout,
		.retry_cnt = (uint8_t)settings->verbs.retries,
		.rnr_retry = NOT_READY_FOR_EVER,
		.sq_psn = receiving.rq_psn,
		.max_rd_atomic =
			min_u64(route->peer.reads, port->device->limits.max_qp_init_rd_atom),
	};
	char text[VERBS_ADDRESS_TEXT];
	int error = ibv.modify_qp(qp, &receiving,
				  IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
					  IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
					  IBV_QP_MIN_RNR_TIMER);

	if (!error)
		error = ibv.modify_qp(qp, &sending,
				      IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
					      IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
					      IBV_QP_MAX_QP_RD_ATOMIC);
	if (!error)
		return 0;
	return fail(-EHOSTUNREACH, "%s has no path to %s (%s)", port->name,
		    verbs_address_format(&route->peer, text), error_name(error));
}

void verbs_qp_destroy(struct ibv_qp **qp)
{
	if (*qp)
		ibv.destroy_qp(*qp);
	*qp = NULL;
}

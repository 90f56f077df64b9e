#include "engine/protocol/errands.h"

#include "engine/protocol/loan.h"
#include "engine/protocol/native.h"
#include "engine/protocol/payload.h"
#include "engine/protocol/staging.h"

uint64_t errand_start(struct path *path, struct request *request, struct errand *errand)
{
	struct link *link = path->source.link;
	uint64_t taken;

	errand->is_on_gpu = request_is_on_gpu(request);
	errand->gpu_pin = staging_pin(request);
	taken = link->driver->rdma->start(link, errand);
	if (taken) {
		request->errands++;
		path->errands++;
		source_sent(path->conn->lane, &path->source);
	}
	return taken;
}

void errands_recall_slowly(struct conn *conn, struct request *request)
{
	uint64_t owner = request->transfer.id;

	if (operation_is_outbound(request->operation))
		owner |= TRANSFER_REVERSED;
	for (unsigned int i = 0; i < conn->terms.links; i++) {
		struct link *link = conn->paths[i].source.link;

		if (link && link->driver->rdma)
			link->driver->rdma->recall(link, owner);
	}
	conn->stray_errands += request->is_native && !conn->is_halted ? request->errands : 0;
	request->errands = 0;
}

void errands_drain(struct conn *conn)
{
	for (unsigned int i = 0; i < conn->terms.links && !list_is_empty(&conn->one_sided); i++) {
		struct link *link = conn->paths[i].source.link;

		if (link && link->driver->rdma)
			link->driver->rdma->drain(link);
	}
}

void errands_halt(struct conn *conn)
{
	for (unsigned int i = 0; i < conn->terms.links && !conn->is_halted; i++) {
		struct link *link = conn->paths[i].source.link;

		if (link && link->driver->rdma)
			link->driver->rdma->halt(link);
	}
	conn->is_halted = true;
	conn->stray_errands = 0;
}

/* NULL once the errand has been recalled, so a request that is found is still the one. */
static struct request *owner_of(struct conn *conn, const struct errand_label *label)
{
	if (label->owner & TRANSFER_REVERSED)
		return transfers_request(&conn->outbound, label->owner ^ TRANSFER_REVERSED);
	return transfers_request(&conn->inbound, label->owner);
}

void link_errand_copy(struct link *link, const struct errand_label *label, const void *bytes,
		      size_t length)
{
	struct request *request = owner_of(link->path->conn, label);

	/* An atomic's caller may have no use for its result. */
	if (request && (request_is_served(request) || request->buffer.length))
		payload_write(request, label->offset, bytes, length);
}

void link_errand_done(struct link *link, const struct errand_label *label, uint64_t length,
		      enum errand_outcome outcome)
{
	struct conn *conn = link->path->conn;
	struct request *request = owner_of(conn, label);

	link->path->errands--;
	if (request)
		request->errands--;
	if (label->cookie != COOKIE_NATIVE)
		borrow_on_read(link->path, label->cookie, request ? outcome : ERRAND_LOST);
	else if (request)
		native_on_errand(conn, request, outcome);
	else if (!--conn->stray_errands)
		conn_schedule(conn);
}

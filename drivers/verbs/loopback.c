/*
 * In a copy, the caller's memory is always the local side, so it needs no right that a peer could
 * use too. The remote side is the loopback's own memory, whose key and address nobody is told.
 */
#include "drivers/verbs/loopback.h"

#include "drivers/verbs/pins.h"
#include "drivers/verbs/qp.h"
#include "engine/base/clock.h"
#include "engine/base/log.h"
#include "engine/base/ordered.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE SECOND
#define SPIN (100 * MICROSECOND)

enum {
	PIECE_BYTES = 32 << 10,
	PIECES = 4, /* the CPU copies one while the device moves the others */
	BOUNCE_BYTES = PIECES * PIECE_BYTES,
	DEPTH = 2 * PIECES,
	ACCESS = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
};
_Static_assert(PIECE_BYTES % ORDERED_UNIT == 0, "a copy is cut only between units");

/* In pages of its own, and without relaxed ordering. */
struct own_memory {
	char bounce[BOUNCE_BYTES];
	uint64_t result, unread;
};

struct verbs_loopback {
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *registration;
	struct own_memory *memory;
	uint64_t address;
};

void verbs_loopback_close(struct verbs_device *device)
{
	struct verbs_loopback *loopback = device->loopback;

	if (!loopback)
		return;
	verbs_qp_destroy(&loopback->qp);
	if (loopback->cq)
		ibv.destroy_cq(loopback->cq);
	if (loopback->registration)
		ibv.dereg_mr(loopback->registration);
	free(loopback->memory);
	free(loopback);
	device->loopback = NULL;
}

static int prepare_memory(const struct verbs_device *device, struct verbs_loopback *loopback)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	size_t length = round_up(sizeof(*loopback->memory), page);
	int rc;

	loopback->memory = aligned_alloc(page, length);
	if (!loopback->memory)
		return fail(-ENOMEM, "no memory");
	rc = verbs_choose_address((uintptr_t)loopback->memory, &loopback->address);
	if (rc < 0)
		return rc;
	loopback->registration =
		ibv.reg_mr_iova2(device->domain, loopback->memory, length, loopback->address,
				 ACCESS | IBV_ACCESS_LOCAL_WRITE);
	return loopback->registration ? 0 : verbs_fail_pinning("registering a bounce buffer");
}

static int open_loopback(struct verbs_device *device)
{
	struct verbs_qp_spec spec = { .access = ACCESS | IBV_ACCESS_REMOTE_ATOMIC,
				      .cap = { .max_send_wr = DEPTH, .max_send_sge = 1 } };
	struct verbs_port *port = verbs_active_port(device);
	struct verbs_route route = { .port = port };
	struct verbs_loopback *loopback;
	int rc;

	if (!port)
		return fail(-ENETDOWN, "it has no active port");
	pthread_mutex_lock(&port->fabric->ports_lock);
	route.origin = port->origin;
	pthread_mutex_unlock(&port->fabric->ports_lock);
	route.peer = route.origin.address;
	loopback = device->loopback = calloc(1, sizeof(*loopback));
	rc = loopback ? prepare_memory(device, loopback) : fail(-ENOMEM, "no memory");
	if (rc < 0)
		return rc;
	spec.cq = loopback->cq = ibv.create_cq(device->context, DEPTH, NULL, NULL, 0);
	if (!loopback->cq)
		return verbs_fail_pinning("creating a queue");
	rc = verbs_qp_create(&route, &spec, &loopback->qp);
	return rc < 0 ? rc : verbs_qp_connect(&route, loopback->qp, loopback->qp->qp_num, 0);
}

static uint64_t address_of(const struct verbs_loopback *loopback, const void *place)
{
	return loopback->address + (uint64_t)((const char *)place - (char *)loopback->memory);
}

static struct ibv_sge word_span(const struct verbs_loopback *loopback, const uint64_t *word)
{
	return (struct ibv_sge){ address_of(loopback, word), sizeof(*word),
				 loopback->registration->lkey };
}

static struct ibv_send_wr request_for(const struct verbs_loopback *loopback,
				      enum ibv_wr_opcode opcode, struct ibv_sge *local,
				      const void *remote)
{
	return (struct ibv_send_wr){
		.sg_list = local,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { address_of(loopback, remote), loopback->registration->rkey },
	};
}

static int post(struct verbs_loopback *loopback, struct ibv_send_wr *requests)
{
	struct ibv_send_wr *refused;
	int error = ibv_post_send(loopback->qp, requests, &refused);

	return error ? fail(-EIO, "the request was not taken: %s", error_name(error)) : 0;
}

/* It polls once more after the deadline, in case this thread was not running until then. */
static int await_oldest(struct verbs_loopback *loopback)
{
	uint64_t start = clock_now(), waited = 0;
	struct ibv_wc completion;
	int count;

	while (!(count = ibv_poll_cq(loopback->cq, 1, &completion)) && waited <= PATIENCE) {
		waited = clock_now() - start;
		if (waited > SPIN)
			sched_yield();
	}
	if (count < 1)
		return fail(-EIO, "no completion came");
	if (completion.status != IBV_WC_SUCCESS)
		return fail(-EIO, "%s", ibv.wc_status_str(completion.status));
	return 0;
}

static int start_piece(struct verbs_loopback *loopback, const struct verbs_copy *copy,
		       uint64_t offset)
{
	char *bounce = loopback->memory->bounce + offset % BOUNCE_BYTES;
	struct ibv_sge piece = { copy->address + offset,
				 (uint32_t)min_u64(copy->length - offset, PIECE_BYTES), copy->key };
	struct ibv_sge unread = word_span(loopback, &loopback->memory->unread);
	struct ibv_send_wr write = request_for(loopback, IBV_WR_RDMA_WRITE, &piece, bounce);
	struct ibv_send_wr read =
		request_for(loopback, IBV_WR_RDMA_READ, copy->to_host ? &unread : &piece, bounce);

	if (!copy->to_host) {
		memcpy(bounce, copy->host + offset, piece.length);
		return post(loopback, &read);
	}
	/* As on a pipe, a write is known to be in memory once a read has followed it. */
	write.send_flags = 0;
	write.next = &read;
	return post(loopback, &write);
}

static int finish_piece(struct verbs_loopback *loopback, const struct verbs_copy *copy,
			uint64_t offset)
{
	int rc = await_oldest(loopback);

	if (rc == 0 && copy->to_host)
		memcpy(copy->host + offset, loopback->memory->bounce + offset % BOUNCE_BYTES,
		       min_u64(copy->length - offset, PIECE_BYTES));
	return rc;
}

static int run_copy(struct verbs_loopback *loopback, const struct verbs_copy *copy)
{
	uint64_t started = 0, finished = 0;
	int rc = 0;

	while (rc == 0 && finished < copy->length) {
		if (started < copy->length && started - finished < BOUNCE_BYTES) {
			rc = start_piece(loopback, copy, started);
			started += PIECE_BYTES;
		} else {
			rc = finish_piece(loopback, copy, finished);
			finished += PIECE_BYTES;
		}
	}
	return rc;
}

static int run_touch(struct verbs_loopback *loopback, const struct verbs_copy *copy)
{
	struct ibv_sge byte = { copy->address, 1, copy->key };
	struct ibv_send_wr request =
		request_for(loopback, IBV_WR_RDMA_WRITE, &byte, &loopback->memory->unread);
	int rc = post(loopback, &request);

	return rc < 0 ? rc : await_oldest(loopback);
}

/* Destroying the queue pair is what keeps a failed request from landing later. */
static int leave(struct verbs_device *device, int rc)
{
	if (rc < 0)
		verbs_loopback_close(device);
	pthread_mutex_unlock(&device->loopback_lock);
	return rc < 0 ? -EIO : 0;
}

/* An old queue pair may only have outlived its port's address, so a new one gets a try too. */
static int run_repeatable(struct verbs_device *device, const struct verbs_copy *copy,
			  int (*run)(struct verbs_loopback *loopback,
				     const struct verbs_copy *copy))
{
	int rc;

	pthread_mutex_lock(&device->loopback_lock);
	if (device->loopback && run(device->loopback, copy) == 0)
		return leave(device, 0);
	verbs_loopback_close(device);
	rc = open_loopback(device);
	return leave(device, rc < 0 ? rc : run(device->loopback, copy));
}

int verbs_loopback_copy(struct verbs_device *device, const struct verbs_copy *copy)
{
	return run_repeatable(device, copy, run_copy);
}

int verbs_loopback_touch(struct verbs_device *device, uint64_t address, uint32_t key)
{
	return run_repeatable(device, &(struct verbs_copy){ .address = address, .key = key },
			      run_touch);
}

static int run_atomic(struct verbs_loopback *loopback, struct ibv_send_wr request, uint64_t *value)
{
	struct ibv_sge result = word_span(loopback, &loopback->memory->result);
	int rc;

	request.sg_list = &result;
	request.num_sge = 1;
	request.send_flags = IBV_SEND_SIGNALED;
	rc = post(loopback, &request);
	if (rc == 0)
		rc = await_oldest(loopback);
	if (rc == 0)
		*value = loopback->memory->result;
	return rc;
}

int verbs_loopback_apply(struct verbs_device *device, struct ibv_send_wr request, uint64_t *value)
{
	int rc;

	pthread_mutex_lock(&device->loopback_lock);
	rc = device->loopback ? 0 : open_loopback(device);
	return leave(device, rc < 0 ? rc : run_atomic(device->loopback, request, value));
}

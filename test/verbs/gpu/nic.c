#include "test/verbs/gpu/nic.h"

#include "test/cuda/stand_in/stand_in.h"

#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

enum {
	REGISTRATIONS_MAX = 256,
	DEVICES_MAX = 16,
};

static unsigned int offered, refused;
static char without_dma_buf[IBV_SYSFS_NAME_MAX];

/* Guards the rest. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct registration {
	struct ibv_mr *mr;
	unsigned int access;
} registrations[REGISTRATIONS_MAX];
static const struct ibv_device *unflushed[DEVICES_MAX];
static int strict_reads;
static struct {
	char device[IBV_SYSFS_NAME_MAX];
	enum nic_fault fault;
	unsigned int count;
} spoiling;
static int (*real_post_send)(struct ibv_qp *qp, struct ibv_send_wr *requests,
			     struct ibv_send_wr **bad);

void nic_offer(unsigned int ways, unsigned int refused_ways)
{
	offered = ways;
	refused = refused_ways;
}

void nic_withhold_dma_buf(const char *device)
{
	snprintf(without_dma_buf, sizeof(without_dma_buf), "%s", device);
}

void nic_spoil_loopback(const char *device, enum nic_fault fault, unsigned int count)
{
	pthread_mutex_lock(&lock);
	snprintf(spoiling.device, sizeof(spoiling.device), "%s", device ? device : "");
	spoiling.fault = fault;
	spoiling.count = count;
	pthread_mutex_unlock(&lock);
}

struct nic_state nic_state(void)
{
	struct nic_state state = { 0 };

	pthread_mutex_lock(&lock);
	for (int i = 0; i < REGISTRATIONS_MAX; i++) {
		state.registrations += registrations[i].mr != NULL;
		state.open_to_remote_writes +=
			(registrations[i].access & IBV_ACCESS_REMOTE_WRITE) != 0;
	}
	for (int i = 0; i < DEVICES_MAX; i++)
		state.unflushed_devices += unflushed[i] != NULL;
	state.strict_reads = strict_reads;
	pthread_mutex_unlock(&lock);
	return state;
}

/* A look-up in this library's handle finds its own functions first, and then libibverbs's. */
void *dlopen(const char *file, int mode)
{
	Dl_info self;

	if (file && strcmp(file, "libibverbs.so.1") == 0 && dladdr(&lock, &self))
		file = self.dli_fname;
	return NEXT(dlopen)(file, mode);
}

int access(const char *name, int type)
{
	if ((offered & NIC_PEER_MEMORY) && strcmp(name, "/sys/module/nvidia_peermem/version") == 0)
		return 0;
	return NEXT(access)(name, type);
}

static struct ibv_mr *refuse(int error)
{
	errno = error;
	return NULL;
}

/* Needs the lock. NULL finds a free one. */
static struct registration *registration_of(const struct ibv_mr *mr)
{
	for (int i = 0; i < REGISTRATIONS_MAX; i++) {
		if (registrations[i].mr == mr)
			return &registrations[i];
	}
	return NULL;
}

static struct ibv_mr *register_backing(struct ibv_pd *pd, void *backing, size_t length,
				       uint64_t iova, unsigned int access)
{
	struct ibv_mr *mr = NEXT(ibv_reg_mr_iova2)(pd, backing, length, iova, access);
	struct registration *place;

	if (!mr)
		return NULL;
	pthread_mutex_lock(&lock);
	place = registration_of(NULL);
	if (!place)
		abort();
	*place = (struct registration){ mr, access };
	pthread_mutex_unlock(&lock);
	return mr;
}

/* Without peer memory, the kernel faults on a device address as the CPU does. */
struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	void *backing = cuda_stand_in_backing((uintptr_t)addr, length);

	if (!backing || backing == addr || !(offered & ~refused & NIC_PEER_MEMORY))
		return NEXT(ibv_reg_mr_iova2)(pd, addr, length, iova, access);
	return register_backing(pd, backing, length, iova, access);
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				 int fd, int access)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE), exported;
	char *backing;

	if (!(offered & NIC_DMA_BUF) ||
	    strcmp(ibv_get_device_name(pd->context->device), without_dma_buf) == 0)
		return NEXT(ibv_reg_dmabuf_mr)(pd, offset, length, iova, fd, access);
	if (offset % page != iova % page)
		return refuse(EINVAL);
	backing = cuda_stand_in_dma_buf(fd, &exported);
	if (!backing)
		return refuse(EBADF);
	if (offset > exported || length > exported - offset || (refused & NIC_DMA_BUF))
		return refuse(EINVAL);
	return register_backing(pd, backing + offset, length, iova, (unsigned int)access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	struct registration *known;

	pthread_mutex_lock(&lock);
	known = registration_of(mr);
	if (known)
		*known = (struct registration){ 0 };
	pthread_mutex_unlock(&lock);
	return NEXT(ibv_dereg_mr)(mr);
}

static void set_unflushed(const struct ibv_device *device, bool is_unflushed)
{
	int free_place = 0;

	for (int i = 0; i < DEVICES_MAX; i++) {
		if (unflushed[i] == device)
			unflushed[i] = NULL;
		if (!unflushed[i])
			free_place = i;
	}
	if (is_unflushed)
		unflushed[free_place] = device;
}

static void observe(const struct ibv_qp *qp, const struct ibv_send_wr *request)
{
	for (int i = 0; request->num_sge && i < REGISTRATIONS_MAX; i++) {
		const struct ibv_mr *mr = registrations[i].mr;

		if (!mr || mr->pd != qp->pd || mr->lkey != request->sg_list->lkey)
			continue;
		if (request->opcode == IBV_WR_RDMA_READ) {
			set_unflushed(qp->context->device, true);
		} else if (!(registrations[i].access & IBV_ACCESS_RELAXED_ORDERING)) {
			set_unflushed(qp->context->device, false);
			strict_reads++;
		}
	}
}

/* Only a loopback's completions wake nobody. */
static bool is_spoilt(const struct ibv_qp *qp)
{
	if (!spoiling.count || qp->send_cq->channel ||
	    (*spoiling.device && strcmp(spoiling.device, qp->context->device->name) != 0))
		return false;
	spoiling.count -= spoiling.count != NIC_ALWAYS;
	return true;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *requests, struct ibv_send_wr **bad)
{
	bool spoils, drops;

	pthread_mutex_lock(&lock);
	spoils = is_spoilt(qp);
	drops = spoils && spoiling.fault == NIC_STAYS_SILENT;
	for (struct ibv_send_wr *at = requests; at; at = at->next) {
		if (spoils)
			at->wr.rdma.rkey ^= 1;
		else
			observe(qp, at);
	}
	pthread_mutex_unlock(&lock);
	return drops ? 0 : real_post_send(qp, requests, bad);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = NEXT(ibv_open_device)(device);

	if (!context)
		return NULL;
	if (!real_post_send)
		real_post_send = context->ops.post_send;
	context->ops.post_send = post_send;
	return context;
}

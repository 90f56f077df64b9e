#include "test/gpu/ranks.h"

#include "test/gpu/pair.h"

#include <cuda_runtime.h>
#include <nccl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CUDA(call) check_cuda(call, #call)
#define NCCL(call) check_nccl(call, #call)

/* In words. The largest goes round each of NCCL's buffers more than once, under every protocol. */
#define COUNT_MAX ((size_t)8 << 20)
static const size_t counts[] = { 1, 31, 1024, 65537, 1000003, COUNT_MAX };

static cudaStream_t stream;
static uint32_t *host, *source, *target;

/* Differs for each operation, so that what an earlier one left behind is never right. */
static uint32_t seed;

static void check_cuda(cudaError_t error, const char *call)
{
	if (error != cudaSuccess)
		fail("%s: %s", call, cudaGetErrorString(error));
}

static void check_nccl(ncclResult_t result, const char *call)
{
	if (result != ncclSuccess)
		fail("%s: %s", call, ncclGetErrorString(result));
}

static void open_device(void)
{
	int devices, mode;
	cudaError_t error = cudaGetDeviceCount(&devices);

	if (error == cudaErrorNoDevice || error == cudaErrorInsufficientDriver ||
	    error == cudaErrorStubLibrary)
		skip("no GPU, or no driver for it: %s", cudaGetErrorString(error));
	check_cuda(error, "cudaGetDeviceCount");
	CUDA(cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, 0));
	if (mode != cudaComputeModeDefault)
		skip("the GPU's compute mode lets no two processes share it");
	CUDA(cudaSetDevice(0));
	/* A blocking stream, so that its work is ordered with cudaMemcpy(). */
	CUDA(cudaStreamCreate(&stream));
	CUDA(cudaMalloc((void **)&source, COUNT_MAX * sizeof(*source)));
	CUDA(cudaMalloc((void **)&target, COUNT_MAX * sizeof(*target)));
	host = malloc(COUNT_MAX * sizeof(*host));
	if (!host)
		fail("out of memory");
}

static ncclComm_t make_communicator(void)
{
	ncclUniqueId id;
	ncclComm_t comm;

	puts(NEW_COMMUNICATOR);
	if (rank == 0)
		NCCL(ncclGetUniqueId(&id));
	pass_down(&id, sizeof(id));
	NCCL(ncclCommInitRank(&comm, RANKS, id, rank));
	return comm;
}

/* After a network error NCCL's kernel spins forever, so cudaStreamSynchronize() would hang. */
static ncclResult_t await_stream(ncclComm_t comm)
{
	ncclResult_t result = ncclSuccess;

	while (result == ncclSuccess) {
		cudaError_t state = cudaStreamQuery(stream);

		if (state != cudaErrorNotReady) {
			check_cuda(state, "cudaStreamQuery");
			break;
		}
		usleep(100);
		NCCL(ncclCommGetAsyncError(comm, &result));
	}
	return result;
}

static uint32_t word_of(int owner, size_t index)
{
	return ((uint32_t)index + 1) * 2654435761u + (seed * RANKS + owner) * 40503u;
}

static uint32_t sum_at(size_t index)
{
	return word_of(0, index) + word_of(1, index);
}

static uint32_t peer_word_at(size_t index)
{
	return word_of(!rank, index);
}

static void fill_source(size_t count)
{
	seed++;
	for (size_t i = 0; i < count; i++)
		host[i] = word_of(rank, i);
	CUDA(cudaMemcpy(source, host, count * sizeof(*host), cudaMemcpyHostToDevice));
}

static void verify_target(const char *operation, size_t count, uint32_t (*expected)(size_t index))
{
	CUDA(cudaMemcpy(host, target, count * sizeof(*host), cudaMemcpyDeviceToHost));
	for (size_t i = 0; i < count; i++) {
		if (host[i] != expected(i))
			fail("%s: word %zu of %zu is %#x, not %#x", operation, i, count, host[i],
			     expected(i));
	}
}

static void start_all_reduce(ncclComm_t comm, size_t count)
{
	fill_source(count);
	NCCL(ncclAllReduce(source, target, count, ncclUint32, ncclSum, comm, stream));
}

static void all_reduce(ncclComm_t comm, size_t count)
{
	start_all_reduce(comm, count);
	check_nccl(await_stream(comm), "all-reduce");
	verify_target("all-reduce", count, sum_at);
}

static void send_and_receive(ncclComm_t comm, size_t count)
{
	fill_source(count);
	NCCL(ncclGroupStart());
	NCCL(ncclSend(source, count, ncclUint32, !rank, comm, stream));
	NCCL(ncclRecv(target, count, ncclUint32, !rank, comm, stream));
	NCCL(ncclGroupEnd());
	check_nccl(await_stream(comm), "send and receive");
	verify_target("send and receive", count, peer_word_at);
}

static void use_communicator(void)
{
	ncclComm_t comm = make_communicator();

	for (size_t i = 0; i < sizeof(counts) / sizeof(*counts); i++) {
		all_reduce(comm, counts[i]);
		send_and_receive(comm, counts[i]);
	}
	NCCL(ncclCommDestroy(comm));
}

void use_one_communicator(void)
{
	open_device();
	use_communicator();
}

void use_two_communicators(void)
{
	open_device();
	use_communicator();
	use_communicator();
}

void abort_after_peer_is_killed(void)
{
	ncclResult_t result;
	ncclComm_t comm;
	char now = 0;

	open_device();
	comm = make_communicator();
	/* NCCL connects on first use, with both ranks' help. The same size needs nothing new. */
	all_reduce(comm, COUNT_MAX);
	if (rank == 0)
		start_all_reduce(comm, COUNT_MAX);
	pass_down(&now, sizeof(now));
	if (rank == 1)
		die_abruptly();
	result = await_stream(comm);
	if (result != ncclRemoteError)
		fail("an all-reduce with a killed peer gave \"%s\"", ncclGetErrorString(result));
	NCCL(ncclCommAbort(comm));
	CUDA(cudaStreamSynchronize(stream));
}

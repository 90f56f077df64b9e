/* Transfers that a CUDA stream triggers, in memory that the devices reach. */
#include "test/verbs/gpu/memory.h"

enum {
	ROUNDS = 12
};

static struct gpu_memory outgoing, incoming;
static int rounds_filled, rounds_checked;

static size_t length_of(int round)
{
	static const size_t lengths[] = { SMALL, 40 * KIB, LARGE };

	return lengths[round % COUNT_OF(lengths)];
}

static void fill_kernel(void *unused)
{
	int round = rounds_filled++;

	fill_pattern(outgoing.image, length_of(round), 2 * round + my_rank);
}

static void check_kernel(void *unused)
{
	int round = rounds_checked++;

	CHECK_EQ(nic_state().unflushed_devices, 0);
	CHECK(holds_pattern(incoming.image, length_of(round), 2 * round + !my_rank));
}

static void queue_round(CUstream cuda_stream, struct weft_stream *stream, size_t length,
			const struct weft_op_options options[2])
{
	struct weft_transfer *transfers[2];

	CHECK_OK(cuLaunchHostFunc(cuda_stream, fill_kernel, NULL));
	CHECK_OK(weft_stream_prepare_recv(stream, incoming.address, length, !my_rank, 0,
					  &options[0], &transfers[0]));
	CHECK_OK(weft_stream_prepare_send(stream, outgoing.address, length, !my_rank, 0,
					  &options[1], &transfers[1]));
	CHECK_OK(weft_stream_post(stream, 2, transfers));
	CHECK_OK(weft_stream_wait(stream, 2, transfers));
	CHECK_OK(cuLaunchHostFunc(cuda_stream, check_kernel, NULL));
}

CASE(gpu_stream_exchanges_between_its_kernels_without_a_copy, .ranks = 2)
{
	struct weft_op_options options[2];
	struct weft_engine *engine;
	struct weft_stream *stream;
	CUstream cuda_stream;

	start_gpu_direct(NIC_DMA_BUF);
	engine = open_on_rails(1, NULL);
	incoming = gpu_memory_new(LARGE);
	outgoing = gpu_memory_new(LARGE);
	options[0] = on_gpu(register_gpu(engine, &incoming, 0, WEFT_REGION_STREAMED));
	options[1] = on_gpu(register_gpu(engine, &outgoing, 0, WEFT_REGION_STREAMED));
	CHECK_OK(cuStreamCreate(&cuda_stream, CU_STREAM_NON_BLOCKING));
	CHECK_EQ(weft_stream_from_cuda(open_comm(engine, NULL), cuda_stream, NULL, &stream), 1);
	for (int round = 0; round < ROUNDS; round++)
		queue_round(cuda_stream, stream, length_of(round), options);
	CHECK_OK(weft_stream_synchronize(stream, PATIENCE_MS));
	CHECK_OK(cuStreamSynchronize(cuda_stream));
	CHECK_EQ(rounds_checked, ROUNDS);
	CHECK_EQ(cuda_stand_in_totals().copies, 0);
	CHECK_EQ(port_totals(engine).rdma_read_bytes, ROUNDS / 3 * (length_of(1) + length_of(2)));
	CHECK_OK(weft_stream_destroy(stream));
	CHECK_OK(cuStreamDestroy(cuda_stream));
}

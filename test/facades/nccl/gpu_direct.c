/* GPU buffers. These run in the guest, with stand-ins for the GPU and for the NIC's way to it. */
#include "test/facades/nccl/host/net_case.h"
#include "test/verbs/gpu/memory.h"

#define TRUST "WEFT_VERBS_ORDERED_PLACEMENT=device"
#define NVIDIA (V2 | V3 | V4 | V5 | V6 | SINCE_V7)
#define STEP_BYTES (128 * KIB)
#define EVERY_TYPE (HOST_MEMORY | CUDA_MEMORY | DMA_BUF_MEMORY)

enum {
	STEPS = 8
};

struct fifo {
	void *comm, *mhandle;
	struct gpu_memory memory;
};

static struct net open_gpu_net(unsigned int ways)
{
	start_gpu_direct(ways);
	set_variables(TRUST);
	return open_net();
}

static int try_register(void *comm, const struct gpu_memory *memory, bool by_dma_buf,
			void **mhandle)
{
	uint64_t calls;
	int fd, result;

	if (!by_dma_buf)
		return net_reg_mr(comm, memory->address, memory->size, CUDA_MEMORY, mhandle);
	fd = export_dma_buf(memory);
	calls = cuda_stand_in_totals().calls;
	result = net_reg_mr_dma_buf(comm, memory->address, memory->size, CUDA_MEMORY, fd, mhandle);
	CHECK_OK(close(fd));
	CHECK_EQ(cuda_stand_in_totals().calls, calls);
	return result;
}

static struct fifo open_fifo(void *comm, bool by_dma_buf)
{
	struct fifo fifo = { .comm = comm, .memory = gpu_memory_at(0, STEPS * STEP_BYTES) };

	CHECK_OK(try_register(comm, &fifo.memory, by_dma_buf, &fifo.mhandle));
	return fifo;
}

static void close_fifo(const struct fifo *fifo)
{
	CHECK_OK(net_dereg_mr(fifo->comm, fifo->mhandle));
	gpu_memory_free(&fifo->memory);
}

static struct slot step_of(const struct fifo *fifo, int step, size_t size)
{
	return (struct slot){ fifo->memory.address + step * STEP_BYTES, size, 0, fifo->mhandle };
}

static void *post_step(const struct fifo *fifo, int step, size_t size)
{
	struct slot slot = step_of(fifo, step, my_rank == SENDER ? size : STEP_BYTES);

	if (my_rank == RECEIVER)
		return await_irecv(fifo->comm, &slot, 1, step % 2);
	fill_pattern(fifo->memory.image + step * STEP_BYTES, size, step);
	return await_isend(fifo->comm, &slot);
}

/* Returns how many reads it took. */
static int flush(void *comm, const struct slot *slots, int count)
{
	int before = nic_state().strict_reads;
	void *request;

	CHECK_OK(net_iflush(comm, slots, count, &request));
	CHECK(request == NULL);
	return nic_state().strict_reads - before;
}

/* NCCL's kernel is running meanwhile, so any call to CUDA could deadlock. */
static void run_steps(const struct fifo *fifo)
{
	static const size_t sizes[STEPS] = { STEP_BYTES, 0,	   16,	     STEP_BYTES - 128,
					     4 * KIB,	 40 * KIB, 64 * KIB, 1 };
	uint64_t calls = cuda_stand_in_totals().calls;
	void *requests[STEPS];

	for (int step = 0; step < STEPS; step++)
		requests[step] = post_step(fifo, step, sizes[step]);
	for (int step = 0; step < STEPS; step++) {
		const uint8_t *image = fifo->memory.image + step * STEP_BYTES;
		struct slot slot = step_of(fifo, step, sizes[step]);
		int size;

		note("step %d", step);
		CHECK_OK(await_request(requests[step], &size, 1));
		CHECK_EQ(size, sizes[step]);
		if (my_rank == RECEIVER)
			CHECK_EQ(flush(fifo->comm, &slot, 1) > 0, size > 0);
		CHECK(holds_pattern(image, sizes[step], step));
		CHECK(is_blank(image + size, STEP_BYTES - size));
	}
	CHECK_EQ(nic_state().unflushed_devices, 0);
	CHECK_EQ(cuda_stand_in_totals().calls, calls);
}

static void carry_steps(const struct net *net, bool by_dma_buf)
{
	struct fifo fifo = open_fifo(pair_up(net), by_dma_buf);

	run_steps(&fifo);
	close_fifo(&fifo);
	part(fifo.comm, NULL);
}

static int advertised_types(void)
{
	int types;

	if (!table_is(V2))
		return properties_of(0).pointer_types;
	CHECK_OK(((int (*)(int, int *))member_of(PTR_SUPPORT))(0, &types));
	return types;
}

/* The two sides choose independently. */
NET_CASE(gpu_buffers_are_advertised_and_carried, NVIDIA, .ranks = 2)
{
	struct net net = open_gpu_net(NIC_BOTH_WAYS);
	bool has_dma_buf = has_member(REG_MR_DMA_BUF);

	CHECK_EQ(advertised_types(), has_dma_buf ? EVERY_TYPE : HOST_MEMORY | CUDA_MEMORY);
	CHECK(has_informed_of(text("GPUDirect on %s is on, by dma-buf or nvidia-peermem",
				   device_of(my_rank, 0))));
	carry_steps(&net, has_dma_buf && my_rank == table->signatures % 2);
	close_net(&net);
	AWAIT(nic_state().registrations == 0);
}

NET_CASE(gpu_buffers_are_carried_over_fused_rails_by_peer_memory, V12, .ranks = 2)
{
	struct net net = open_gpu_net(NIC_PEER_MEMORY);

	net.device = fuse(0, 1);
	CHECK_EQ(properties_of(net.device).pointer_types, HOST_MEMORY | CUDA_MEMORY);
	carry_steps(&net, false);
}

NET_CASE(gpu_buffers_are_carried_over_shm_without_cuda, V12, .ranks = 2)
{
	struct net net;

	set_variables("WEFT_ENGINE_DRIVERS=shm,verbs");
	net = open_gpu_net(NIC_DMA_BUF);
	carry_steps(&net, true);
	CHECK(has_informed_of("over shm"));
}

NET_CASE(gpu_fused_device_has_what_all_its_members_have, V12, .ranks = 1)
{
	nic_withhold_dma_buf(device_of(0, 1));
	open_gpu_net(NIC_BOTH_WAYS);
	CHECK_EQ(properties_of(0).pointer_types, EVERY_TYPE);
	CHECK_EQ(properties_of(1).pointer_types, HOST_MEMORY | CUDA_MEMORY);
	CHECK_EQ(properties_of(fuse(0, 1)).pointer_types, HOST_MEMORY | CUDA_MEMORY);
}

NET_CASE(gpu_dma_buf_alone_is_nothing_to_a_table_that_lacks_it, V5 | V6, .ranks = 1)
{
	open_gpu_net(NIC_DMA_BUF);
	CHECK_EQ(properties_of(0).pointer_types,
		 table_is(V6) ? HOST_MEMORY | DMA_BUF_MEMORY : HOST_MEMORY);
}

static void check_refusals(const struct net *net)
{
	struct gpu_memory memory = gpu_memory_at(0, STEP_BYTES);
	struct loop loop = open_loop(net);
	void *mhandle;

	CHECK_EQ(properties_of(0).pointer_types, HOST_MEMORY);
	CHECK_EQ(try_register(loop.sending, &memory, false, &mhandle), INVALID_ARGUMENT);
	if (table_is(NVIDIA))
		CHECK_EQ(try_register(loop.sending, &memory, true, &mhandle), INVALID_ARGUMENT);
	CHECK(has_warned_of("serves host memory only"));
	CHECK_EQ(nic_state().registrations, 0);
	CHECK(loop_works(loop));
	close_loop(loop);
}

static void check_off(const char *reason)
{
	struct net net;

	start_gpu_direct(NIC_BOTH_WAYS);
	net = open_net();
	CHECK(has_informed_of(reason));
	check_refusals(&net);
}

NET_CASE(gpu_buffers_are_refused_without_gpu_direct_and_the_log_says_why, V12, .ranks = 1)
{
	CHECK(holds_with("", check_off, "is off: verbs.ordered_placement"));
	CHECK(holds_with(TRUST " WEFT_VERBS_GPU_DIRECT=no", check_off, "is off: it has neither"));
	CHECK(holds_with(TRUST " WEFT_ENGINE_DRIVERS=tcp", check_off, "is off: it is not an RDMA"));
}

NET_CASE(gpu_buffers_are_refused_by_neurons_tables, NEURON_V4 | NEURON_V6, .ranks = 1)
{
	struct net net = open_gpu_net(NIC_BOTH_WAYS);

	check_refusals(&net);
}

/* NCCL then tries regMr, and failing that does without the buffer. */
NET_CASE(gpu_buffer_that_the_device_refuses_is_never_staged, V12, .ranks = 1)
{
	struct net net = open_gpu_net(NIC_BOTH_WAYS);
	struct gpu_memory memory = gpu_memory_at(0, STEP_BYTES);
	struct loop loop = open_loop(&net);
	void *mhandle;

	nic_offer(NIC_BOTH_WAYS, NIC_BOTH_WAYS);
	CHECK(try_register(loop.sending, &memory, true, &mhandle) != SUCCESS);
	CHECK(try_register(loop.sending, &memory, false, &mhandle) != SUCCESS);
	CHECK(has_warned_of(text("bytes with %s", device_of(0, 0))));
	nic_offer(NIC_BOTH_WAYS, NIC_DMA_BUF);
	CHECK(try_register(loop.sending, &memory, true, &mhandle) != SUCCESS);
	CHECK_OK(try_register(loop.sending, &memory, false, &mhandle));
	CHECK_EQ(net_reg_mr(loop.sending, memory.address, 1, DMA_BUF_MEMORY, &mhandle),
		 INVALID_ARGUMENT);
	close_loop(loop);
	CHECK_EQ(nic_state().registrations, 0);
}

/* Fills each buffer of a group from host memory. */
static void receive_group(struct loop loop, struct slot *slots, int count)
{
	int sizes[GROUP_MAX];
	void *request;

	for (int i = 0; i < count; i++)
		slots[i].tag = i;
	request = await_irecv(loop.receiving, slots, count, false);
	for (int i = 0; i < count; i++) {
		struct posting send = start_send(loop.sending, slots[i].size, i, i);

		CHECK(ends_sent(&send));
	}
	CHECK_OK(await_request(request, sizes, count));
}

NET_CASE(gpu_flush_reads_each_region_that_has_received_once, V12, .ranks = 1)
{
	struct net net = open_gpu_net(NIC_DMA_BUF);
	struct loop loop = open_loop(&net);
	struct fifo first = open_fifo(loop.receiving, true),
		    second = open_fifo(loop.receiving, true);
	struct slot slots[] = { step_of(&first, 0, 0),
				register_slot(loop.receiving, buffer_new(SMALL), SMALL, 0),
				step_of(&first, 1, SMALL), step_of(&first, 2, STEP_BYTES),
				step_of(&second, 0, SMALL) };
	void *request;

	receive_group(loop, slots, COUNT_OF(slots));
	CHECK_EQ(flush(loop.receiving, slots, 2), 0);
	CHECK_EQ(nic_state().unflushed_devices, 1);
	CHECK_EQ(flush(loop.receiving, slots, 4), 1);
	CHECK_EQ(nic_state().unflushed_devices, 0);
	CHECK_EQ(flush(loop.receiving, slots, 5), 2);
	CHECK(holds_pattern(slots[1].bytes, SMALL, 1));
	CHECK(holds_pattern(first.memory.image + 2 * STEP_BYTES, STEP_BYTES, 3));
	CHECK(holds_pattern(second.memory.image, SMALL, 4));

	nic_spoil_loopback(NULL, NIC_REJECTS, NIC_ALWAYS);
	CHECK_EQ(net_iflush(loop.receiving, slots, 5, &request), SYSTEM_ERROR);
	CHECK(has_warned_of("flushing GPU memory"));
	close_loop(loop);
	buffer_free(slots[1].bytes, SMALL);
}

NET_CASE(gpu_flush_is_left_out_with_gdr_flush_disable, V12, .ranks = 1)
{
	struct fifo fifo;
	struct loop loop;
	struct slot slot;
	struct net net;

	set_variables("NCCL_GDR_FLUSH_DISABLE=1");
	net = open_gpu_net(NIC_DMA_BUF);
	loop = open_loop(&net);
	fifo = open_fifo(loop.receiving, true);
	slot = step_of(&fifo, 0, SMALL);
	receive_group(loop, &slot, 1);
	CHECK_EQ(flush(loop.receiving, &slot, 1), 0);
	CHECK_EQ(nic_state().unflushed_devices, 1);
	close_loop(loop);
}

static void abort_at(int rank, const struct net *net)
{
	struct fifo fifo = open_fifo(pair_up_fully(net), true);
	const char *aborted = rank == SENDER ? "the sender aborted" : "the receiver aborted";
	int steps = my_rank == rank ? STEPS : STEPS - 1;
	void *requests[STEPS];

	/* The aborting side's last request has no partner, so it is surely in flight. */
	for (int step = 0; step < steps; step++)
		requests[step] = post_step(&fifo, step, STEP_BYTES);
	CHECK_OK(await_request(requests[0], NULL, 0));
	barrier();
	if (my_rank == rank) {
		CHECK_OK(net_dereg_mr(fifo.comm, fifo.mhandle));
		fill_poison(fifo.memory.image, fifo.memory.size);
		CHECK_EQ(await_request(requests[STEPS - 1], NULL, 0), SYSTEM_ERROR);
		announce(aborted);
	}
	for (int step = 1; my_rank != rank && step < steps; step++) {
		int result = await_request(requests[step], NULL, 0);

		CHECK(result == SUCCESS || result == REMOTE_ERROR);
		CHECK(result ||
		      holds_pattern(fifo.memory.image + step * STEP_BYTES, STEP_BYTES, step));
	}
	await_announcement(aborted);
	barrier();
	part(fifo.comm, NULL);
	AWAIT(nic_state().registrations == 0);
	CHECK(my_rank != rank || is_poison(fifo.memory.image, fifo.memory.size));
	gpu_memory_free(&fifo.memory);
}

NET_CASE(gpu_buffers_are_left_alone_after_an_abort, V12, .ranks = 2)
{
	struct net net = open_gpu_net(NIC_DMA_BUF);

	abort_at(RECEIVER, &net);
	abort_at(SENDER, &net);
	close_net(&net);
	AWAIT(is_back_at_baseline());
}

/* NCCL connects on first use, which may be inside the program's capture. */
NET_CASE(gpu_graph_capture_stays_valid_across_connecting_and_registering, V12, .ranks = 2)
{
	struct net net = open_gpu_net(NIC_BOTH_WAYS);
	struct fifo fifo = { .memory = gpu_memory_at(0, STEPS * STEP_BYTES) };
	CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
	CUstream stream;
	CUgraph graph;
	uint64_t calls;

	CHECK_OK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
	CHECK_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	calls = cuda_stand_in_totals().calls;
	fifo.comm = pair_up(&net);
	CHECK_OK(try_register(fifo.comm, &fifo.memory, false, &fifo.mhandle));
	CHECK(cuda_stand_in_totals().calls > calls);
	run_steps(&fifo);
	CHECK_OK(net_dereg_mr(fifo.comm, fifo.mhandle));
	part(fifo.comm, &net);
	CHECK_OK(cuThreadExchangeStreamCaptureMode(&mode));
	CHECK_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
	CHECK_OK(cuStreamEndCapture(stream, &graph));
	CHECK_OK(cuGraphDestroy(graph));
	CHECK_OK(cuStreamDestroy(stream));
}

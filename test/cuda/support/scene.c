#include "test/cuda/support/scene.h"

#define GATE_NOTIFY 0x6a7e
#define WORD(scene, member) ((scene)->words_for_kernels + offsetof(struct words, member))

enum {
	STREAM_CASES_MAX = 256
};

/* In the order of enum settings. */
static const struct setting all_settings[] = {
	{ .name = "host", .place = HOST },
	{ .name = "staged", .place = DEVICE },
	{ .name = "device", .is_cuda = true, .place = DEVICE },
	{ .name = "mapped", .is_cuda = true, .place = MAPPED },
	{ .name = "kernel", .is_cuda = true, .place = DEVICE, .has_copy_kernel = true },
};

void register_stream_case(struct test_case pattern, unsigned int settings)
{
	static struct test_case cases[STREAM_CASES_MAX];
	static char names[STREAM_CASES_MAX][128];
	static size_t count;

	for (size_t i = 0; i < COUNT_OF(all_settings); i++) {
		if (!(settings & 1U << i))
			continue;
		if (count == STREAM_CASES_MAX)
			abort();
		snprintf(names[count], sizeof(names[count]), "%s.%s", pattern.name,
			 all_settings[i].name);
		cases[count] = pattern;
		cases[count].name = names[count];
		cases[count].variant = &all_settings[i];
		if (pattern.ranks == 1 ||
		    (1U << i & (STAGED_STREAM | MAPPED_STREAM | KERNEL_STREAM)))
			cases[count].driver = "shm";
		register_case(&cases[count++]);
	}
}

struct scene second_stream(const struct scene *scene, uint32_t flags)
{
	struct weft_stream_options options = WEFT_STREAM_OPTIONS_INIT;
	struct scene second = *scene;

	options.flags = flags;
	second.holds = 0;
	if (!second.is_cuda) {
		CHECK_OK(weft_stream_create(second.comm, &options, &second.stream));
		return second;
	}
	CHECK_OK(cuMemHostAlloc((void **)&second.words, sizeof(*second.words),
				CU_MEMHOSTALLOC_DEVICEMAP));
	CHECK_OK(cuMemHostGetDevicePointer(&second.words_for_kernels, second.words, 0));
	memset(second.words, 0, sizeof(*second.words));
	CHECK_OK(cuStreamCreate(&second.cuda, CU_STREAM_NON_BLOCKING));
	CHECK_EQ(weft_stream_from_cuda(second.comm, second.cuda, &options, &second.stream), 1);
	return second;
}

struct scene open_scene(const char *settings, uint32_t flags)
{
	const struct setting *setting = running_case->variant;
	struct scene scene = { .is_cuda = setting->is_cuda, .peer = (my_rank + 1) % rank_count };

	start_gpu();
	load_kernels();
	if (setting->has_copy_kernel)
		settings = text(COPY_KERNEL " %s", settings ? settings : "");
	scene.engine = open_engine(settings);
	scene.comm = open_comm(scene.engine, NULL);
	scene.memory = buffer_in(setting->place, (size_t)SLOTS * SLOT_SIZE);
	if (setting->place == DEVICE)
		enrol(scene.engine, &scene.memory, scene.is_cuda ? WEFT_REGION_STREAMED : 0);
	scene = second_stream(&scene, flags);
	CHECK_OK(weft_barrier(scene.comm));
	barrier();
	return scene;
}

void close_stream(struct scene *scene)
{
	if (scene->stream)
		CHECK_OK(weft_stream_destroy(scene->stream));
	scene->stream = NULL;
	if (!scene->is_cuda)
		return;
	await_cuda(scene->cuda);
	CHECK_EQ(scene->words->mismatch, 0);
	CHECK_OK(cuStreamDestroy(scene->cuda));
	CHECK_OK(cuMemFreeHost(scene->words));
}

void close_scene(struct scene *scene)
{
	close_stream(scene);
	barrier();
	discard(scene->memory);
}

struct buffer slot(const struct scene *scene, int index, size_t size)
{
	return part_of(scene->memory, (size_t)index * SLOT_SIZE, size);
}

void hold(struct scene *scene)
{
	if (scene->is_cuda)
		launch_gate(scene->cuda, WORD(scene, gate), ++scene->holds);
	else
		CHECK_OK(weft_stream_wait_notify(scene->stream, my_rank, GATE_NOTIFY));
}

void let_go(struct scene *scene)
{
	if (scene->is_cuda)
		scene->words->gate++;
	else
		CHECK_OK(weft_notify_record(scene->comm, my_rank, GATE_NOTIFY));
}

void queue_fill(const struct scene *scene, struct buffer buffer, uint64_t seed)
{
	launch_fill(scene->cuda, buffer.for_kernels, buffer.size, seed);
}

void queue_check(const struct scene *scene, struct buffer buffer, uint64_t seed)
{
	launch_check(scene->cuda, buffer.for_kernels, buffer.size, seed, WORD(scene, mismatch));
}

static struct weft_transfer *send_by(__typeof__(weft_stream_send) *call, const struct scene *scene,
				     struct buffer buffer, uint64_t tag)
{
	struct weft_transfer *transfer = NULL;

	CHECK_OK(call(scene->stream, buffer.bytes, buffer.size, scene->peer, tag,
		      options_for(buffer), &transfer));
	CHECK(transfer != NULL);
	return transfer;
}

static struct weft_transfer *receive_by(__typeof__(weft_stream_recv) *call,
					const struct scene *scene, struct buffer buffer,
					uint64_t tag)
{
	struct weft_transfer *transfer = NULL;

	CHECK_OK(call(scene->stream, buffer.bytes, buffer.size, scene->peer, tag,
		      options_for(buffer), &transfer));
	CHECK(transfer != NULL);
	return transfer;
}

struct weft_transfer *queue_send(const struct scene *scene, struct buffer buffer, uint64_t tag)
{
	return send_by(weft_stream_send, scene, buffer, tag);
}

struct weft_transfer *queue_recv(const struct scene *scene, struct buffer buffer, uint64_t tag)
{
	return receive_by(weft_stream_recv, scene, buffer, tag);
}

struct weft_transfer *queue_isend(const struct scene *scene, struct buffer buffer, uint64_t tag)
{
	return send_by(weft_stream_isend, scene, buffer, tag);
}

struct weft_transfer *queue_irecv(const struct scene *scene, struct buffer buffer, uint64_t tag)
{
	return receive_by(weft_stream_irecv, scene, buffer, tag);
}

struct weft_transfer *plan_send(const struct scene *scene, struct buffer buffer, uint64_t tag)
{
	return send_by(weft_stream_prepare_send, scene, buffer, tag);
}

struct weft_transfer *plan_recv(const struct scene *scene, struct buffer buffer, uint64_t tag)
{
	return receive_by(weft_stream_prepare_recv, scene, buffer, tag);
}

void await_cuda(CUstream stream)
{
	CUresult result;

	AWAIT((result = cuStreamQuery(stream)) != CUDA_ERROR_NOT_READY);
	CHECK_OK(result);
}

int drain(const struct scene *scene)
{
	int rc = weft_stream_synchronize(scene->stream, PATIENCE_MS);

	CHECK(rc != -ETIMEDOUT);
	if (scene->is_cuda)
		await_cuda(scene->cuda);
	return rc;
}

bool is_held(const struct scene *scene)
{
	int rc = weft_stream_synchronize(scene->stream, QUIET_MS);

	if (rc != -ETIMEDOUT)
		return complain("synchronising returned %d", rc);
	return !scene->is_cuda || cuStreamQuery(scene->cuda) == CUDA_ERROR_NOT_READY ||
	       complain("the CUDA stream has gone on");
}

static struct weft_stream_info describe(const struct scene *scene)
{
	struct weft_stream_info info = WEFT_STREAM_INFO_INIT;

	CHECK_OK(weft_stream_describe(scene->stream, &info));
	CHECK_EQ(info.error_word != NULL, scene->is_cuda);
	return info;
}

void queue_witness(const struct scene *scene)
{
	const int32_t *error_word = describe(scene).error_word;

	if (!scene->is_cuda)
		return;
	scene->words->witness = 1;
	launch_copy_word(scene->cuda, WORD(scene, witness), (uintptr_t)error_word);
}

bool stopped_with(const struct scene *scene, int error)
{
	int rc = drain(scene), described = describe(scene).error;
	int witnessed = scene->is_cuda ? (int32_t)scene->words->witness : error;

	return (rc == error && described == error && witnessed == error) ||
	       complain("expected %d; synchronising gave %d, describing %d, and the kernel saw %d",
			error, rc, described, witnessed);
}

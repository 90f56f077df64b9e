/* The copies between a CUDA stream's buffers and their mirror, by copy engines or by the kernel. */
#include "test/cuda/support/scene.h"

enum {
	BATCH_MAX = 41,
	ALIGNMENT = 16,
};

/* Sends `count` messages to itself as one batch, from and to `skew` bytes past aligned places. */
static void echo_batch(const struct scene *scene, size_t count, size_t longest, size_t skew)
{
	size_t stride = longest + 2 * (size_t)ALIGNMENT - longest % ALIGNMENT;
	struct buffer from[BATCH_MAX], to[BATCH_MAX];
	struct weft_transfer *all[2 * BATCH_MAX];

	note("%zu of up to %zu bytes, at %zu", count, longest, skew);
	wipe(scene->memory);
	for (size_t i = 0; i < count; i++) {
		size_t length = i % 5 == 2 ? 0 : longest >> i % 5;

		from[i] = part_of(scene->memory, 2 * i * stride + skew, length);
		to[i] = part_of(scene->memory, (2 * i + 1) * stride + skew, stride - skew);
		if (length)
			queue_fill(scene, from[i], longest + i);
		all[2 * i] = plan_send(scene, from[i], i);
		all[2 * i + 1] = plan_recv(scene, part_of(to[i], 0, length), i);
	}
	CHECK_OK(weft_stream_post(scene->stream, 2 * count, all));
	CHECK_OK(weft_stream_wait(scene->stream, 2 * count, all));
	CHECK_OK(drain(scene));
	for (size_t i = 0; i < count; i++)
		CHECK(holds_only(to[i], from[i].size, longest + i));
}

STREAM_CASE(batches_of_any_length_and_alignment_are_copied_exactly, MIRRORED_STREAMS, .ranks = 1)
{
	static const size_t lengths[] = {
		1, 16, 20, 33, 256, 4096, 4097, 16 * KIB + 16, 128 * KIB
	};
	static const size_t counts[] = { 1, 2, 5, 26 }, skews[] = { 0, 4, 7 };
	struct scene scene = open_scene(NULL, 0), aligned = scene;

	aligned.memory = buffer_in(DEVICE, 2 * MIB);
	enrol(scene.engine, &aligned.memory, WEFT_REGION_STREAMED);
	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		for (size_t j = 0; j < COUNT_OF(counts) && counts[j] * lengths[i] < MIB; j++) {
			for (size_t k = 0; k < COUNT_OF(skews); k++)
				echo_batch(&aligned, counts[j], lengths[i], skews[k]);
		}
	}
	/* Those that are empty make no copy, so these are the most for one kernel, and more. */
	echo_batch(&aligned, BATCH_MAX - 1, 256, 0);
	echo_batch(&aligned, BATCH_MAX, 256, 0);
	discard(aligned.memory);
	close_scene(&scene);
}

STREAM_CASE(a_short_batch_is_copied_in_managed_memory, MIRRORED_STREAMS, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0), managed = scene;

	managed.memory = buffer_in(MANAGED, 64 * KIB);
	enrol(scene.engine, &managed.memory, WEFT_REGION_STREAMED);
	echo_batch(&managed, 2, 4 * KIB, 0);
	discard(managed.memory);
	close_scene(&scene);
}

/* Loading a kernel would wait for the stream, and that for this thread. */
STREAM_CASE(the_first_region_is_registered_while_a_stream_waits, MAPPED_STREAM, .ranks = 1)
{
	struct scene scene = open_scene(COPY_KERNEL, 0);
	struct buffer buffer = pattern_in(DEVICE, SMALL, 1);

	queue_recv(&scene, slot(&scene, 0, SMALL), 0);
	enrol(scene.engine, &buffer, WEFT_REGION_STREAMED);
	queue_isend(&scene, buffer, 1);
	queue_recv(&scene, slot(&scene, 1, SMALL), 1);
	CHECK(sends_to(scene.comm, 0, SMALL, 0));
	CHECK_OK(drain(&scene));
	CHECK(holds(slot(&scene, 1, SMALL), 1));
	discard(buffer);
	close_scene(&scene);
}

STREAM_CASE(the_first_copy_is_queued_behind_a_wait_when_loading_is_lazy, MIRRORED_STREAMS,
	    .ranks = 1)
{
	struct scene scene;

	if (find_libcuda())
		CHECK_OK(setenv("CUDA_MODULE_LOADING", "LAZY", true));
	scene = open_scene(NULL, 0);
	queue_recv(&scene, slot(&scene, 0, SMALL), 0);
	CHECK(sends_to(scene.comm, 0, SMALL, 0));
	CHECK_OK(drain(&scene));
	CHECK(holds(slot(&scene, 0, SMALL), message_seed(SMALL, 0)));
	close_scene(&scene);
}

#include "api/stream/directory.h"

#include "api/core/gpu.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list listed = { &listed, &listed }; /* the last one found is the first */
static struct list buried = { &buried, &buried };

static void forget_in_child(void)
{
	pthread_mutex_init(&lock, NULL);
	list_init(&listed);
	list_init(&buried);
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

static struct stream *stream_of(struct list *node)
{
	return container_of(node, struct stream, in_directory);
}

/* Needs the lock. Returns it with a reference, or NULL. */
static struct stream *find(uint64_t listed_for, const struct gpu_stream *gpu)
{
	list_for_each(node, &listed) {
		struct stream *stream = stream_of(node);

		if (stream->listed_for == listed_for && stream->gpu.id == gpu->id &&
		    stream->gpu.context == gpu->context &&
		    handle_get(stream->handle, HANDLE_STREAM)) {
			list_remove(node);
			list_append(listed.next, node);
			return stream;
		}
	}
	return NULL;
}

void directory_remove(struct stream *stream)
{
	pthread_mutex_lock(&lock);
	list_remove(&stream->in_directory);
	pthread_mutex_unlock(&lock);
}

void directory_bury(struct stream *stream)
{
	pthread_mutex_lock(&lock);
	list_append(&buried, &stream->in_directory);
	pthread_mutex_unlock(&lock);
}

void directory_reap(void)
{
	struct list passed, *first;

	list_init(&passed);
	pthread_mutex_lock(&lock);
	list_for_each(node, &buried) {
		if (beacon_has_reached(stream_of(node)->beacon, stream_of(node)->last_place)) {
			list_remove(node);
			list_append(&passed, node);
		}
	}
	pthread_mutex_unlock(&lock);
	while ((first = list_pop(&passed)))
		stream_free(stream_of(first));
}

/* CUDA has no attribute that says whether it has memory operations, so one is tried. */
static int attach(struct stream *stream, const struct gpu_stream *gpu)
{
	struct gpu_signal first = { .value = 1 };
	int rc = beacon_take(gpu->context, &stream->beacon, &stream->beacon_address);

	if (rc < 0)
		return rc;
	stream->gpu = *gpu;
	first.address = stream->beacon_address + offsetof(struct beacon, reached);
	rc = gpu_driver.signal(gpu, &first, 1);
	stream->last_place = rc == 0;
	return rc;
}

/* Without the lock, which a thread could otherwise hold while CUDA blocks. */
static int make(uint64_t comm, const struct gpu_stream *gpu,
		const struct weft_stream_options *options, struct stream **made)
{
	int rc = stream_new(comm, options, made);

	if (rc < 0)
		return rc;
	directory_reap();
	rc = attach(*made, gpu);
	if (rc == 0)
		return stream_publish(*made);
	stream_free(*made);
	return rc;
}

/* Returns 1 if it is new, or 0; either way with a reference. */
static int find_or_make(uint64_t listed_for, uint64_t comm, const struct gpu_stream *gpu,
			const struct weft_stream_options *options, struct stream **found)
{
	struct stream *made;
	int rc;

	pthread_mutex_lock(&lock);
	*found = find(listed_for, gpu);
	pthread_mutex_unlock(&lock);
	rc = *found ? 0 : make(comm, gpu, options, &made);
	if (*found || rc < 0)
		return rc;

	pthread_mutex_lock(&lock);
	*found = find(listed_for, gpu);
	if (!*found && handle_find(listed_for, handle_kind(listed_for))) {
		made->listed_for = listed_for;
		list_append(listed.next, &made->in_directory);
		handle_hold(made->handle);
		*found = made;
	}
	pthread_mutex_unlock(&lock);
	if (*found == made)
		return 1;
	handle_revoke(made->handle, HANDLE_STREAM);
	handle_put(made->handle);
	return *found ? 0 : handle_refuse(handle_kind(listed_for));
}

int weft_stream_from_cuda(struct weft_comm *comm, struct CUstream_st *cuda_stream,
			  const struct weft_stream_options *options, struct weft_stream **stream)
{
	struct stream *found = NULL;
	struct gpu_stream gpu;
	int rc = caller_self() ? gpu_is_allowed() : -ENOMEM;

	if (!stream)
		return refuse_null("stream");
	*stream = NULL;
	if (!handle_find(to_handle(comm), HANDLE_COMM))
		return handle_refuse(HANDLE_COMM);
	if (rc == 0)
		rc = gpu_driver.load();
	if (rc == 0)
		rc = gpu_driver.find_stream(cuda_stream, &gpu);
	if (rc == 0)
		rc = find_or_make(to_handle(comm), to_handle(comm), &gpu, options, &found);
	if (found) {
		*stream = to_opaque(found->handle);
		handle_put(found->handle);
	}
	return rc;
}

int directory_get_helper(const struct shipment *shipment, struct stream **helper)
{
	const struct weft_stream_options options = { sizeof(options), WEFT_STREAM_CARRY_ON, 0 };
	struct gpu_stream gpu;
	int rc = gpu_is_allowed();

	if (rc == 0)
		rc = gpu_driver.own_stream(shipment->gpu_context, GPU_FOR_TRANSFERS, &gpu);
	if (rc == 0)
		rc = find_or_make(shipment->owner, shipment->comm, &gpu, &options, helper);
	return rc < 0 ? rc : 0;
}

uint64_t directory_take_helper(uint64_t owner)
{
	uint64_t helper = 0;

	pthread_mutex_lock(&lock);
	list_for_each(node, &listed) {
		if (stream_of(node)->listed_for == owner) {
			helper = stream_of(node)->handle;
			list_remove(node);
			break;
		}
	}
	pthread_mutex_unlock(&lock);
	return helper;
}

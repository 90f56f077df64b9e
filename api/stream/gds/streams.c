#include "api/stream/gds/streams.h"

#include "api/stream/gds/errors.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <weft/stream.h>

enum {
	HANDLES_KEPT = 64,
};

struct entry {
	struct weft_stream *handle;
	uint64_t users; /* calls under way, and error words that were given out */
};

static atomic_int wanted_timeout_ms;

/* Never held across a call into weft, which may wait for room in a CUDA stream. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct weft_comm *open_comm;
static struct entry entries[WEFT_CUDA_STREAMS_MAX]; /* oldest first */
static size_t entry_count;

static struct entry *find(const struct weft_stream *handle)
{
	for (size_t i = entry_count; i-- > 0;) {
		if (entries[i].handle == handle)
			return &entries[i];
	}
	return NULL;
}

/* Enters a handle that this thread owns, or destroys it if the job has ended meanwhile. */
static void keep(const struct job *job, struct entry entry)
{
	bool is_open;

	pthread_mutex_lock(&lock);
	is_open = open_comm == job->comm;
	if (is_open)
		entries[entry_count++] = entry;
	pthread_mutex_unlock(&lock);
	if (!is_open)
		weft_stream_destroy(entry.handle);
}

/* Takes out the oldest entry that has no user, if more than `spared` are there. */
static bool take_unused(size_t spared, struct entry *taken)
{
	bool found = false;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; entry_count > spared && i < entry_count && !found; i++) {
		found = entries[i].users == 0;
		if (found) {
			*taken = entries[i];
			memmove(&entries[i], &entries[i + 1], (--entry_count - i) * sizeof(*taken));
		}
	}
	pthread_mutex_unlock(&lock);
	return found;
}

/* No call can queue on a handle while it is out of the table, so an idle one stays idle. */
static void destroy_surplus(const struct job *job)
{
	struct entry entry;

	for (int i = 0; i < HANDLES_KEPT && take_unused(HANDLES_KEPT, &entry); i++) {
		if (weft_stream_synchronize(entry.handle, 0) == -ETIMEDOUT)
			keep(job, entry);
		else
			weft_stream_destroy(entry.handle);
	}
}

/* Fails while another thread has the handle out of the table, or has yet to enter it. */
static bool use(const struct weft_stream *handle)
{
	struct entry *entry;

	pthread_mutex_lock(&lock);
	entry = find(handle);
	if (entry)
		entry->users++;
	pthread_mutex_unlock(&lock);
	return entry;
}

int stream_get(const struct job *job, cudaStream_t cuda_stream, struct weft_stream **handle)
{
	const struct weft_stream_options options = { sizeof(options), WEFT_STREAM_CARRY_ON, 0 };

	for (;;) {
		int is_new = weft_stream_from_cuda(job->comm, cuda_stream, &options, handle);

		if (is_new < 0)
			return report_weft(is_new, NO_PEER);
		if (is_new)
			keep(job, (struct entry){ .handle = *handle });
		if (use(*handle)) {
			if (is_new)
				destroy_surplus(job);
			weft_stream_set_timeout(*handle, wanted_timeout_ms);
			return 0;
		}
		sched_yield();
	}
}

void stream_put(struct weft_stream *handle)
{
	struct entry *entry;

	pthread_mutex_lock(&lock);
	entry = find(handle);
	if (entry)
		entry->users--;
	pthread_mutex_unlock(&lock);
}

void streams_open(struct weft_comm *comm, int timeout_ms)
{
	pthread_mutex_lock(&lock);
	open_comm = comm;
	wanted_timeout_ms = timeout_ms;
	pthread_mutex_unlock(&lock);
}

void streams_close(void)
{
	pthread_mutex_lock(&lock);
	open_comm = NULL;
	while (entry_count > 0) {
		struct weft_stream *handle = entries[--entry_count].handle;

		pthread_mutex_unlock(&lock);
		weft_stream_destroy(handle);
		pthread_mutex_lock(&lock);
	}
	pthread_mutex_unlock(&lock);
}

int gds_comms_set_timeout(int timeout_ms)
{
	struct job job;
	int rc = job_enter(__func__, &job);

	if (rc < 0)
		return rc;
	if (timeout_ms < GDS_COMMS_FOREVER)
		return report(-EINVAL, NO_PEER, "timeout_ms is %d", timeout_ms);
	wanted_timeout_ms = timeout_ms;
	return 0;
}

int gds_comms_error_word(cudaStream_t stream, const int32_t **word)
{
	struct weft_stream_info info = WEFT_STREAM_INFO_INIT;
	struct weft_stream *handle;
	struct job job;
	int rc = job_enter(__func__, &job);

	if (!word)
		return rc < 0 ? rc : report(-EINVAL, NO_PEER, "word is NULL");
	/* Never put: the word lasts only as long as the handle. */
	if (rc == 0)
		rc = stream_get(&job, stream, &handle);
	if (rc == 0)
		rc = report_weft(weft_stream_describe(handle, &info), NO_PEER);
	*word = info.error_word;
	return rc;
}

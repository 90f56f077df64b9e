/* Testing, waiting for and cancelling requests. */
#include "api/core/transfer.h"

#include "engine/progress/wait.h"

#include <limits.h>

enum {
	PREFETCHED_REQUESTS = 6
};

static COLD int refuse_request(uint64_t progress)
{
	if (progress > (REQUEST_DETACHED | REQUEST_DONE))
		return handle_refuse(HANDLE_REQUEST);
	return fail(-EINVAL, "this request is reported to its callback or completion queue");
}

/* Returns 1 if the request is done, 0 if it is pending, or why it cannot be tested. */
static ALWAYS_INLINE int check_found(struct weft_request *opaque, struct request *request)
{
	uint64_t progress = request_progress(request, to_handle(opaque));

	return likely(progress <= REQUEST_DONE) ? (int)progress : refuse_request(progress);
}

static ALWAYS_INLINE int check(struct weft_request *opaque, struct request **request)
{
	*request = request_find(to_handle(opaque));
	if (likely(*request))
		return check_found(opaque, *request);
	handle_refuse(HANDLE_REQUEST);
	return -EBADF;
}

static ALWAYS_INLINE int finish(struct caller *self, struct request *request,
				struct weft_request **opaque, struct weft_status *status)
{
	int error = request->error;

	if (unlikely(error))
		request_explain(request);
	if (status)
		status_fill(status, request);
	request_free(self, request);
	*opaque = NULL;
	return error;
}

static struct lane *lane_of(struct request *request)
{
	return atomic_load_explicit(&request->lane, memory_order_relaxed);
}

static int finish_nothing(struct weft_status *status)
{
	if (status)
		*status = (struct weft_status){ 0 };
	return 0;
}

int weft_test(struct weft_request **opaque, struct weft_status *status)
{
	struct caller *self = caller_self();
	struct request *request;
	int rc;

	if (unlikely(!self || !opaque))
		return self ? refuse_null("request") : -ENOMEM;
	if (!*opaque)
		return finish_nothing(status) + 1;
	rc = check(*opaque, &request);
	if (rc == 0) {
		wait_help(self, lane_of(request));
		rc = check_found(*opaque, request);
	}
	wait_end_burst(self);
	if (rc <= 0)
		return rc;
	rc = finish(self, request, opaque, status);
	return rc < 0 ? rc : 1;
}

/* Checks every handle, and polls each lane that has a pending request once. */
static int help_pending(struct caller *self, size_t count, struct weft_request **opaques)
{
	uint64_t helped = 0;

	for (size_t i = 0; i < count; i++) {
		struct request *request;
		int rc = opaques[i] ? check(opaques[i], &request) : 1;

		if (rc < 0)
			return rc;
		if (rc == 0 && !(helped & UINT64_C(1) << lane_of(request)->number)) {
			helped |= UINT64_C(1) << lane_of(request)->number;
			wait_help(self, lane_of(request));
		}
	}
	wait_end_burst(self);
	return 0;
}

int weft_testsome(size_t count, struct weft_request **opaques, size_t *indices,
		  struct weft_status *statuses)
{
	struct caller *self = caller_self();
	int finished = 0, rc;

	if (!self)
		return -ENOMEM;
	if (count > INT_MAX || (count && (!opaques || !indices)))
		return fail(-EINVAL, "requests or indices is NULL, or count is beyond INT_MAX");
	rc = help_pending(self, count, opaques);
	for (size_t i = 0; rc == 0 && i < count; i++) {
		struct request *request;

		if (!opaques[i] || check(opaques[i], &request) != 1)
			continue;
		finish(self, request, &opaques[i], statuses ? &statuses[finished] : NULL);
		indices[finished++] = i;
	}
	return rc < 0 ? rc : finished;
}

/* Returns 1 once the request is done. */
static ALWAYS_INLINE int await(struct caller *self, struct weft_request *opaque,
			       struct request **request, struct patience *patience)
{
	int rc = check(opaque, request);

	if (rc)
		return rc;
	rc = wait_for_request(self, *request, to_handle(opaque), patience);
	return rc < 0 ? rc : check(opaque, request);
}

static COLD int explain_timeout(int timeout_ms)
{
	return fail(-ETIMEDOUT, "a request is still pending after %d ms", timeout_ms);
}

int weft_wait(struct weft_request **opaque, int timeout_ms, struct weft_status *status)
{
	struct patience patience = { .timeout_ms = timeout_ms };
	struct caller *self = caller_self();
	struct request *request;
	int rc;

	if (unlikely(!self || !opaque))
		return self ? refuse_null("request") : -ENOMEM;
	if (!*opaque)
		return finish_nothing(status);
	wait_end_burst(self);
	rc = await(self, *opaque, &request, &patience);
	if (likely(rc == 1))
		return finish(self, request, opaque, status);
	return rc == -ETIMEDOUT ? explain_timeout(timeout_ms) : rc;
}

static NOINLINE int wait_for_rest(struct caller *self, size_t count, struct weft_request **opaques,
				  struct patience *patience, struct weft_status *statuses)
{
	struct request *first_failed = NULL;
	size_t failed_at = 0;
	int obstacle = 0, error = 0;

	for (size_t i = 0; i < count; i++) {
		struct request *request;
		int rc;

		if (!opaques[i])
			continue;
		rc = likely(!obstacle) ? await(self, opaques[i], &request, patience)
				       : check(opaques[i], &request);
		if (unlikely(rc != 1)) {
			obstacle = obstacle ? obstacle : rc;
		} else if (unlikely(request->error && !first_failed)) {
			/* Finished last, so that the failure text is this one's. */
			first_failed = request;
			failed_at = i;
		} else if (likely(request != first_failed)) {
			finish(self, request, &opaques[i], statuses ? &statuses[i] : NULL);
		}
	}
	if (unlikely(first_failed))
		error = finish(self, first_failed, &opaques[failed_at],
			       statuses ? &statuses[failed_at] : NULL);
	if (likely(!obstacle))
		return error;
	return obstacle == -ETIMEDOUT ? explain_timeout(patience->timeout_ms) : obstacle;
}

/* Requests that another thread has completed are in its cache. The first stands for all. */
static size_t count_prefetches(struct caller *self, size_t count, struct weft_request **opaques)
{
	struct request *first =
		count > PREFETCHED_REQUESTS ? request_find(to_handle(opaques[0])) : NULL;
	struct lane *lane = first ? lane_of(first) : NULL;

	return lane && !lease_is_held(self, lane) ? count - PREFETCHED_REQUESTS : 0;
}

int weft_waitall(size_t count, struct weft_request **opaques, int timeout_ms,
		 struct weft_status *statuses)
{
	struct patience patience = { .timeout_ms = timeout_ms };
	struct caller *self = caller_self();
	size_t prefetches;

	if (unlikely(!self || (count && !opaques)))
		return self ? refuse_null("requests") : -ENOMEM;
	wait_end_burst(self);
	prefetches = count_prefetches(self, count, opaques);
	/* As long as all goes well. */
	for (size_t i = 0; i < count; i++) {
		uint64_t handle = to_handle(opaques[i]);
		struct request *request = request_find(handle);

		if (unlikely(i < prefetches))
			request_prefetch(to_handle(opaques[i + PREFETCHED_REQUESTS]));
		if (likely(request) && !request_progress(request, handle))
			wait_for_request(self, request, handle, &patience);
		if (unlikely(!request || request_progress(request, handle) != REQUEST_DONE ||
			     request->error))
			return wait_for_rest(self, count - i, opaques + i, &patience,
					     statuses ? statuses + i : NULL);
		finish(self, request, &opaques[i], statuses ? &statuses[i] : NULL);
	}
	return 0;
}

int weft_cancel(struct weft_request *opaque)
{
	struct caller *self = caller_self();

	return self ? post_cancel(self, to_handle(opaque)) : -ENOMEM;
}

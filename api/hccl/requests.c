#include "api/hccl/requests.h"

enum {
	BATCH_MAX = 64
};

/* The two interfaces report a failed request with different codes. */
struct dialect {
	HcclResult in_status, returned;
};

bool request_abandon(struct weft_request **native)
{
	if (*native)
		weft_cancel(*native);
	return weft_wait(native, WEFT_FOREVER, NULL) == 0;
}

static void release_request(struct object *object)
{
	request_abandon(&((struct request *)object)->native);
}

struct request *request_new(struct owner *owner, HcclStatus status)
{
	struct request *request =
		object_new(owner, KIND_REQUEST, sizeof(*request), release_request);

	if (request)
		request->status = status;
	return request;
}

HcclResult request_posted(struct request *request, int rc, HcclRequest *handle)
{
	HcclResult result = translate(rc);

	if (result == HCCL_SUCCESS)
		*handle = request->object.handle;
	else
		object_free(&request->object);
	return result;
}

/* The caller's arrays, and what has been listed in them so far. */
struct listing {
	struct dialect dialect;
	HcclRequest *handles;
	int count, *listed, *indices;
	HcclStatus *statuses;
	HcclResult result;
};

/* Neighbours in the array that have one owner. Either pointer is NULL where there is none. */
struct batch {
	int first, count;
	struct request *requests[BATCH_MAX];
	struct weft_request *natives[BATCH_MAX];
};

static void gather(struct batch *batch, const struct owner *owner, const struct listing *listing)
{
	for (; batch->count < BATCH_MAX && batch->first + batch->count < listing->count;
	     batch->count++) {
		HcclRequest handle = listing->handles[batch->first + batch->count];
		struct request *request = handle ? object_find(owner, handle, KIND_REQUEST) : NULL;

		if (handle && (!request || request->is_in_batch))
			return;
		if (request)
			request->is_in_batch = true;
		batch->requests[batch->count] = request;
		batch->natives[batch->count] = request ? request->native : NULL;
	}
}

/* In one call, which polls the lane once however many are pending. */
static void test_natives(struct batch *batch, struct owner *owner)
{
	struct weft_status outcomes[BATCH_MAX];
	const struct weft_status *last_failure = NULL;
	size_t places[BATCH_MAX];
	int finished = weft_testsome((size_t)batch->count, batch->natives, places, outcomes);

	for (int i = 0; i < finished; i++) {
		batch->requests[places[i]]->native = NULL;
		batch->requests[places[i]]->has_failed = outcomes[i].error != 0;
		if (outcomes[i].error)
			last_failure = &outcomes[i];
	}
	if (last_failure)
		owner_log_loss(owner, last_failure->peer, last_failure->error);
}

static void list_if_finished(struct listing *listing, struct request *request, int index)
{
	HcclStatus *status = &listing->statuses[*listing->listed];

	request->is_in_batch = false;
	if (request->native)
		return;
	*status = request->status;
	listing->indices[(*listing->listed)++] = index;
	if (request->has_failed) {
		status->error = (int)listing->dialect.in_status;
		listing->result = listing->dialect.returned;
	} else {
		object_free(&request->object);
		listing->handles[index] = NULL;
	}
}

/* Returns how many places it has dealt with. One that has gone since the check is skipped. */
static int test_from(struct listing *listing, int first)
{
	HcclRequest handle = listing->handles[first];
	struct object *entered = handle ? object_try_enter(handle, KIND_REQUEST) : NULL;
	struct owner *owner;
	struct batch batch;

	if (!entered)
		return 1;
	owner = entered->owner;
	batch.first = first;
	batch.count = 0;
	gather(&batch, owner, listing);
	test_natives(&batch, owner);
	for (int i = 0; i < batch.count; i++) {
		if (batch.requests[i])
			list_if_finished(listing, batch.requests[i], first + i);
	}
	owner_leave(owner);
	return batch.count;
}

static HcclResult test_some(struct dialect dialect, int count, HcclRequest handles[], int *listed,
			    int indices[], HcclStatus statuses[])
{
	struct listing listing = {
		dialect, handles, count, listed, indices, statuses, HCCL_SUCCESS
	};

	if (!handles || !listed || !indices || !statuses)
		return refuse_null("an array, or compCount,");
	*listed = 0;
	if (count < 0)
		return refuse(HCCL_E_PARA, "the count is %d", count);
	listing.result = objects_check(handles, count, KIND_REQUEST);
	if (listing.result != HCCL_SUCCESS)
		return listing.result;
	for (int next = 0; next < count;)
		next += test_from(&listing, next);
	return listing.result;
}

int HcclTestSome(int count, HcclRequest requestArray[], int *compCount, int compIndices[],
		 HcclStatus compStatus[])
{
	BEGIN_CALL();
	return (int)test_some((struct dialect){ HCCL_E_TCP_TRANSFER, HCCL_E_IN_STATUS }, count,
			      requestArray, compCount, compIndices, compStatus);
}

HcclResult HcclRawTestSome(int count, HcclRequest requestArray[], int *compCount, int compIndices[],
			   HcclStatus compStatus[])
{
	BEGIN_CALL();
	return test_some((struct dialect){ HCCL_E_ROCE_TRANSFER, HCCL_E_INTERNAL }, count,
			 requestArray, compCount, compIndices, compStatus);
}

#include "api/hccl/requests.h"

/* The two interfaces report a failed request with different codes. */
struct dialect {
	HcclResult in_status, returned;
};

void request_abandon(struct weft_request **native)
{
	if (*native)
		weft_cancel(*native);
	weft_wait(native, WEFT_FOREVER, NULL);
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

/* Returns 1 if it has succeeded, and is now freed; 0 if it is pending; or -1 if it has failed. */
static int test_one(struct request *request, HcclStatus *status)
{
	struct weft_status outcome = { 0 };
	int rc = request->native ? weft_test(&request->native, &outcome) : -1;

	if (rc == 0 || request->native)
		return 0;
	*status = request->status;
	if (outcome.error)
		owner_log_loss(request->object.owner, outcome.peer, rc);
	if (rc > 0)
		object_free(&request->object);
	return rc > 0 ? 1 : -1;
}

static HcclResult check_handles(int count, const HcclRequest handles[])
{
	HcclResult result = HCCL_SUCCESS;

	for (int i = 0; i < count && result == HCCL_SUCCESS; i++) {
		struct request *request = NULL;

		if (handles[i])
			result = object_enter(handles[i], KIND_REQUEST, &request);
		if (request)
			owner_leave(request->object.owner);
	}
	return result;
}

static HcclResult test_some(struct dialect dialect, int count, HcclRequest handles[], int *listed,
			    int indices[], HcclStatus statuses[])
{
	HcclResult result;

	if (!handles || !listed || !indices || !statuses)
		return refuse_null("an array, or compCount,");
	*listed = 0;
	if (count < 0)
		return refuse(HCCL_E_PARA, "the count is %d", count);
	result = check_handles(count, handles);
	if (result != HCCL_SUCCESS)
		return result;

	for (int i = 0; i < count; i++) {
		/* One that has gone since the check is refused by the next call. */
		struct request *request =
			handles[i] ? object_try_enter(handles[i], KIND_REQUEST) : NULL;
		struct owner *owner;
		int state;

		if (!request)
			continue;
		owner = request->object.owner;
		state = test_one(request, &statuses[*listed]);
		owner_leave(owner);
		if (state > 0)
			handles[i] = NULL;
		if (state < 0) {
			statuses[*listed].error = (int)dialect.in_status;
			result = dialect.returned;
		}
		if (state)
			indices[(*listed)++] = i;
	}
	return result;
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

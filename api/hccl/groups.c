#include "api/hccl/groups.h"

#include "api/hccl/runtime.h"

#include <search.h>
#include <stdatomic.h>

/* Only a communicator's first tag decides anything, so the set need not grow without end. */
enum {
	ASKED_TAGS_MAX = 1 << 16
};

static _Atomic(int (*)(int tag, int *group, int *device)) callback;

HcclResult HcclSetGrpIdCallback(int (*grpIdCallback)(int tag, int *grpId, int *devId))
{
	BEGIN_CALL();
	if (!grpIdCallback)
		return refuse(HCCL_E_PARA, "the callback is NULL");
	atomic_store(&callback, grpIdCallback);
	return HCCL_SUCCESS;
}

bool groups_have_callback(void)
{
	return atomic_load(&callback) != NULL;
}

/* The tree's keys are the tags themselves. */
static int by_value(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void keep(void *key)
{
}

bool groups_should_ask(struct asked_tags *asked, int tag)
{
	const void *key = (const void *)(uintptr_t)(unsigned int)tag;

	if (!groups_have_callback() || asked->count == ASKED_TAGS_MAX ||
	    tfind(key, &asked->tree, by_value) || !tsearch(key, &asked->tree, by_value))
		return false;
	asked->count++;
	return true;
}

void groups_forget(struct asked_tags *asked)
{
	tdestroy(asked->tree, keep);
}

int groups_ask(int tag)
{
	const char *call = current_call;
	int group = NO_GROUP, device = -1;
	int rc = atomic_load(&callback)(tag, &group, &device);

	current_call = call;
	if (rc != 0)
		log_call(WEFT_LOG_INFO, "the group callback returned %d for tag %d", rc, tag);
	return rc == 0 && group >= 0 ? group : NO_GROUP;
}

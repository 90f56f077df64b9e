/* Handles that are stale, of another kind, made up, or from before a fork. */
#include "test/facades/hccl/support.h"

enum kind {
	COMM,
	CONN,
	REQUEST,
	MESSAGE,
	WINDOW,
	STREAM,
	NOTIFY,
	KINDS,
};

struct set {
	void *of[KINDS];
};

static char byte;
static HcclRequest request;
static HcclMessage message;
static HcclStatus status;
static void *result;
static int number;

static struct set open_set(int port)
{
	struct set set;

	set.of[COMM] = init_comm_from(table_with(NAMED("job"), port), HCCL_MODE_NORMAL);
	CHECK_OK(HcclRawOpen(&set.of[CONN]));
	CHECK_OK(HcclIsend(&byte, 1, INT8, 0, TAG, set.of[COMM], &set.of[REQUEST]));
	set.of[MESSAGE] = await_probe_of(set.of[COMM], 0, TAG, &status);
	CHECK_OK(HcclCommRegister(set.of[COMM], &byte, 1, &set.of[WINDOW], 0));
	CHECK_OK(HcclGetAicpuOpStreamAndNotify(set.of[COMM], &set.of[STREAM], 1, &set.of[NOTIFY]));
	return set;
}

static void close_set(const struct set *set)
{
	CHECK_OK(HcclFinalizeComm(set->of[COMM]));
	CHECK_OK(HcclRawClose(set->of[CONN]));
}

#define CHECK_REFUSES(call) CHECK_EQ(call, handle ? HCCL_E_NOT_FOUND : HCCL_E_PTR)

static void refuse_comm(void *handle, const struct set *good)
{
	HcclTopoDescs levels[2];
	uint32_t zero = 0;

	CHECK_REFUSES(HcclIsend(&byte, 1, INT8, 0, TAG, handle, &request));
	CHECK_REFUSES(HcclImprobe(0, TAG, handle, &number, &message, &status));
	CHECK_REFUSES(HcclRegisterMemory(handle, &byte, 1));
	CHECK_REFUSES(HcclUnregisterMemory(handle, &byte));
	CHECK_REFUSES(HcclCommRegister(handle, &byte, 1, &result, 0));
	CHECK_REFUSES(HcclCommDeregister(handle, good->of[WINDOW]));
	CHECK_REFUSES(HcclCommExchangeMem(handle, good->of[WINDOW], &zero, 1));
	CHECK_REFUSES(HcclGetTopoDesc(handle, levels, 2));
	CHECK_REFUSES(HcclAllocComResource(handle, 0, &result));
	CHECK_REFUSES(HcclAllocComResourceByTiling(handle, &byte, &zero, &result));
	CHECK_REFUSES(HcclGetAicpuOpStreamAndNotify(handle, &result, 1, &result));
	CHECK_EQ(HcclFinalizeComm(handle), handle ? HCCL_E_NOT_FOUND : HCCL_SUCCESS);
}

static void refuse_conn(void *handle, const struct set *good)
{
	HcclAddr address = address_at("127.0.0.1", reserved_port(RESERVED_PORTS - 1));

	CHECK_REFUSES(HcclRawBind(handle, &address));
	CHECK_REFUSES(HcclRawListen(handle, 1));
	CHECK_REFUSES(HcclRawConnect(handle, &address));
	CHECK_REFUSES(HcclRawAccept(handle, &address, &result));
	CHECK_REFUSES(HcclRawIsend(&byte, 1, INT8, handle, &request));
	CHECK_REFUSES(HcclRawImprobe(handle, &number, &message, &status));
	CHECK_REFUSES(HcclRawClose(handle));
	CHECK_REFUSES(HcclRawForceClose(handle));
}

static void refuse_request(void *handle, const struct set *good)
{
	int expected = handle ? HCCL_E_NOT_FOUND : HCCL_SUCCESS, index;

	CHECK_EQ(HcclTestSome(1, &handle, &number, &index, &status), expected);
	CHECK_EQ(HcclRawTestSome(1, &handle, &number, &index, &status), expected);
	CHECK_EQ(number, 0);
}

static void refuse_message(void *handle, const struct set *good)
{
	CHECK_REFUSES(HcclImrecv(&byte, 1, INT8, &handle, &request));
	CHECK_REFUSES(HcclRawImrecv(&byte, 1, INT8, &handle, &request));
	CHECK_REFUSES(HcclRawImrecvScatter((void *[]){ &byte }, (int[]){ 1 }, 1, INT8, &handle,
					   &request));
}

static void refuse_window(void *handle, const struct set *good)
{
	uint64_t size;

	CHECK_REFUSES(HcclCommExchangeMem(good->of[COMM], handle, (uint32_t[]){ 0 }, 1));
	CHECK_REFUSES(HcclWeftWindowSize(handle, 0, &size));
	CHECK_REFUSES(HcclWeftStreamPut(good->of[STREAM], handle, 0, 0, &byte, 1));
	CHECK_REFUSES(HcclWeftStreamGet(good->of[STREAM], handle, 0, 0, &byte, 1));
}

static void refuse_stream(void *handle, const struct set *good)
{
	CHECK_REFUSES(HcclWeftStreamPut(handle, good->of[WINDOW], 0, 0, &byte, 1));
	CHECK_REFUSES(HcclWeftStreamGet(handle, good->of[WINDOW], 0, 0, &byte, 1));
	CHECK_REFUSES(HcclWeftStreamRecord(handle, good->of[NOTIFY], 0));
	CHECK_REFUSES(HcclWeftStreamWait(handle, good->of[NOTIFY], 0));
	CHECK_REFUSES(HcclWeftStreamSynchronize(handle, 0));
}

static void refuse_notify(void *handle, const struct set *good)
{
	CHECK_REFUSES(HcclWeftStreamRecord(good->of[STREAM], handle, 0));
	CHECK_REFUSES(HcclWeftStreamWait(good->of[STREAM], handle, 0));
	CHECK_REFUSES(HcclWeftNotifyRecord(handle, 0));
	CHECK_REFUSES(HcclWeftNotifyWait(handle, 0, 0));
}

static void check_refused_as(enum kind kind, void *handle, const struct set *good)
{
	static void (*const refuse[KINDS])(void *handle, const struct set *good) = {
		refuse_comm,   refuse_conn,   refuse_request, refuse_message,
		refuse_window, refuse_stream, refuse_notify,
	};

	note("%p as kind %d", handle, (int)kind);
	refuse[kind](handle, good);
}

CASE(stale_foreign_and_null_handles_are_error_codes, .ranks = 1)
{
	struct set stale = open_set(0), good;
	uint64_t state = 1;

	close_set(&stale);
	/* These take the slots that the stale ones had. */
	good = open_set(0);
	for (enum kind kind = 0; kind < KINDS; kind++) {
		check_refused_as(kind, NULL, &good);
		check_refused_as(kind, &good, &good);
		check_refused_as(kind, (void *)UINTPTR_MAX, &good);
		check_refused_as(kind, (void *)(uintptr_t)next_random(&state), &good);
		for (enum kind other = 0; other < KINDS; other++) {
			check_refused_as(kind, stale.of[other], &good);
			if (other != kind)
				check_refused_as(kind, good.of[other], &good);
		}
	}
	close_set(&good);
}

CASE(a_message_or_request_serves_once_and_a_bad_one_frees_no_other, .ranks = 1)
{
	struct set set = open_set(0);
	HcclRequest pair[2] = { set.of[REQUEST] }, copy;
	HcclStatus statuses[2];
	int indices[2];

	message = set.of[MESSAGE];
	CHECK_OK(HcclImrecv(&(char){ 0 }, 1, INT8, &message, &request));
	check_refused_as(MESSAGE, set.of[MESSAGE], &set);
	copy = pair[1] = request;
	CHECK_OK(await_request((struct way){ .comm = set.of[COMM] }, &copy, NULL));
	CHECK_EQ(HcclTestSome(2, pair, &number, indices, statuses), HCCL_E_NOT_FOUND);
	CHECK(number == 0 && pair[0] == set.of[REQUEST]);
	CHECK_OK(await_request((struct way){ .comm = set.of[COMM] }, &pair[0], NULL));
	close_set(&set);
}

/* A child cannot start EAL again. */
CASE(a_forked_child_starts_afresh_and_leaves_its_parent_alone, .ranks = 1, .not_over = "dpdk")
{
	struct set parents = open_set(0), own;
	pid_t child;

	CHECK_OK(HcclRegisterGlobalMemory(&byte, 1));
	child = fork_rank();
	if (child == 0) {
		own = open_set(1);
		for (enum kind kind = 0; kind < KINDS; kind++)
			check_refused_as(kind, parents.of[kind], &own);
		CHECK_EQ(HcclUnregisterGlobalMemory(&byte), HCCL_E_PARA);
		close_set(&own);
		_exit(0);
	}
	CHECK(child_succeeded(child));
	CHECK_OK(HcclUnregisterGlobalMemory(&byte));
	CHECK(is_unfinished((struct way){ .comm = parents.of[COMM] }, parents.of[REQUEST]));
	close_set(&parents);
}

CASE(a_request_that_is_in_the_array_twice_is_listed_once, .ranks = 1)
{
	struct set set = open_set(0);
	HcclRequest pair[2];
	HcclStatus statuses[2];
	int indices[2];

	CHECK_OK(HcclImrecv(&(char){ 0 }, 1, INT8, &set.of[MESSAGE], &pair[0]));
	pair[1] = pair[0];
	AWAIT(HcclTestSome(2, pair, &number, indices, statuses) != HCCL_SUCCESS || number);
	CHECK_EQ(number, 1);
	CHECK(!pair[indices[0]] && pair[1 - indices[0]]);
	close_set(&set);
}

static atomic_bool has_called;

static void call_from_lane(void *arg)
{
	struct set *set = arg;

	CHECK_EQ(HcclIsend(&byte, 1, INT8, 0, TAG, set->of[COMM], &request), HCCL_E_NOT_SUPPORT);
	CHECK_EQ(HcclTestSome(1, &set->of[REQUEST], &number, &number, &status), HCCL_E_NOT_SUPPORT);
	CHECK_EQ(HcclRegisterGlobalMemory(&byte, 1), HCCL_E_NOT_SUPPORT);
	has_called = true;
}

CASE(a_call_from_a_callback_of_wefts_is_refused, .ranks = 1, .threaded = true)
{
	struct set set = open_set(0);

	CHECK_OK(weft_lane_call(shared_engine(), 0, call_from_lane, &set));
	AWAIT(has_called);
	close_set(&set);
}

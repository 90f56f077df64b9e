/* Windows, contexts, the stream and notifies. */
#include "test/facades/hccl/support.h"

struct kit {
	HcclComm comm;
	rtStream_t stream;
	void *notifies[2];
	void *window;
	uint8_t *bytes;
};

/* Rank r's window has LARGE + r bytes. */
static struct kit open_kit(void)
{
	struct kit kit = { .comm = init_comm(HCCL_MODE_NORMAL) };
	static uint8_t bytes[LARGE + RANKS_MAX];

	kit.bytes = bytes;
	fill_blank(bytes, sizeof(bytes));
	CHECK_OK(HcclCommRegister(kit.comm, bytes, LARGE + (size_t)my_rank, &kit.window, 0));
	CHECK_OK(HcclGetAicpuOpStreamAndNotify(kit.comm, &kit.stream, 2, kit.notifies));
	return kit;
}

static HcclResult exchange_with_all(const struct kit *kit)
{
	return HcclCommExchangeMem(kit->comm, kit->window, (uint32_t[]){ 0, 1, 2 },
				   (uint32_t)rank_count);
}

/* Each rank writes into the next one's window, and reads that back. */
static void check_ring(const struct kit *kit)
{
	int next = (my_rank + 1) % rank_count, previous = (my_rank + rank_count - 1) % rank_count;
	static uint8_t sent[LARGE], back[LARGE];

	fill_pattern(sent, LARGE, (uint64_t)my_rank);
	fill_blank(back, LARGE);
	CHECK_OK(HcclWeftStreamPut(kit->stream, kit->window, next, 0, sent, LARGE));
	CHECK_OK(HcclWeftStreamRecord(kit->stream, kit->notifies[0], next));
	CHECK_OK(HcclWeftStreamGet(kit->stream, kit->window, next, 0, back, LARGE));
	CHECK_OK(HcclWeftNotifyWait(kit->notifies[0], previous, PATIENCE_MS));
	CHECK(holds_pattern(kit->bytes, LARGE, (uint64_t)previous));
	CHECK_OK(HcclWeftStreamSynchronize(kit->stream, PATIENCE_MS));
	CHECK(holds_pattern(back, LARGE, (uint64_t)my_rank));
}

CASE(a_put_and_a_record_are_seen_after_the_peers_wait, .ranks = 3)
{
	struct kit kit = open_kit();
	uint64_t size;

	CHECK_OK(exchange_with_all(&kit));
	for (int rank = 0; rank < rank_count; rank++) {
		CHECK_OK(HcclWeftWindowSize(kit.window, rank, &size));
		CHECK_EQ(size, LARGE + (size_t)rank);
	}
	check_ring(&kit);
	finalize_together(kit.comm);
}

CASE(several_windows_are_linked_only_with_the_ranks_listed, .ranks = 3)
{
	struct kit kit = open_kit();
	void *second;
	char word[8] = "";

	CHECK_OK(HcclCommRegister(kit.comm, word, sizeof(word), &second, 0));
	if (my_rank == 0) {
		CHECK_OK(HcclCommExchangeMem(kit.comm, kit.window, (uint32_t[]){ 1, 1 }, 2));
		CHECK_OK(HcclCommExchangeMem(kit.comm, second, (uint32_t[]){ 2 }, 1));
		CHECK_EQ(HcclWeftStreamPut(kit.stream, second, 1, 0, "a", 1), HCCL_E_PARA);
		CHECK_EQ(HcclWeftStreamPut(kit.stream, second, 2, 7, "ab", 2), HCCL_E_PARA);
		CHECK_EQ(HcclWeftStreamGet(kit.stream, second, 2, UINT64_MAX, word, 2),
			 HCCL_E_PARA);
		CHECK_OK(HcclWeftStreamPut(kit.stream, kit.window, 1, 0, "first", 6));
		CHECK_OK(HcclWeftStreamPut(kit.stream, second, 2, 0, "second", 7));
		CHECK_OK(HcclWeftStreamSynchronize(kit.stream, PATIENCE_MS));
	} else {
		CHECK_OK(HcclCommExchangeMem(kit.comm, my_rank == 1 ? kit.window : second,
					     (uint32_t[]){ 0 }, 1));
	}
	barrier();
	CHECK(my_rank == 1 ? strcmp((char *)kit.bytes, "first") == 0 : is_blank(kit.bytes, LARGE));
	CHECK_OK(strcmp(word, my_rank == 2 ? "second" : ""));
	finalize_together(kit.comm);
}

CASE(a_wrong_window_or_exchange_has_hccls_code, .ranks = 2)
{
	struct kit kit = open_kit();
	uint32_t ranks[] = { 2, 0, 1 };
	void *window;

	CHECK_EQ(HcclCommRegister(kit.comm, ranks, 0, &window, 0), HCCL_E_PARA);
	CHECK_EQ(HcclCommRegister(kit.comm, NULL, 1, &window, 0), HCCL_E_PTR);
	CHECK_EQ(HcclCommExchangeMem(kit.comm, kit.window, ranks, 0), HCCL_E_PARA);
	CHECK_EQ(HcclCommExchangeMem(kit.comm, kit.window, ranks, 1), HCCL_E_PARA);
	CHECK_EQ(HcclCommExchangeMem(kit.comm, kit.window, (uint32_t[]){ 0, 1, 1 }, 3),
		 HCCL_E_PARA);
	CHECK_EQ(HcclCommExchangeMem(kit.comm, kit.window, NULL, 1), HCCL_E_PTR);
	CHECK_EQ(HcclCommExchangeMem(kit.comm, kit.stream, ranks + 1, 1), HCCL_E_NOT_FOUND);
	CHECK_OK(HcclCommDeregister(kit.comm, ranks));
	CHECK_OK(exchange_with_all(&kit));
	finalize_together(kit.comm);
}

CASE(an_exchange_that_timed_out_is_not_paired_with_a_later_one, .ranks = 2)
{
	struct kit kit;
	void *forsaken;

	if (my_rank == 0)
		setenv("WEFT_ENGINE_START_TIMEOUT", text("%dms", stretched(1000)), true);
	kit = open_kit();
	if (my_rank == 0) {
		CHECK_OK(HcclCommRegister(kit.comm, &kit, 1, &forsaken, 0));
		CHECK_EQ(HcclCommExchangeMem(kit.comm, forsaken, (uint32_t[]){ 1 }, 1),
			 HCCL_E_TIMEOUT);
		CHECK(has_logged("rank 1"));
	}
	barrier();
	CHECK_OK(exchange_with_all(&kit));
	check_ring(&kit);
	finalize_together(kit.comm);
}

/*
 * Rank 1's engine takes in the first offer and its withdrawal only when it runs again, by which
 * time its receive is posted.
 */
CASE(an_offer_that_is_taken_before_its_withdrawal_arrives_does_not_count, .ranks = 2)
{
	struct kit kit;
	void *forsaken;

	setenv("WEFT_ENGINE_START_TIMEOUT", text("%dms", stretched(my_rank ? 30000 : 1000)), true);
	if (my_rank == 1)
		setenv("WEFT_ENGINE_POLL", "manual", true);
	kit = open_kit();
	CHECK_OK(exchange_with_all(&kit));
	barrier();
	if (my_rank == 0) {
		CHECK_OK(HcclCommRegister(kit.comm, &kit, 1, &forsaken, 0));
		CHECK_EQ(HcclCommExchangeMem(kit.comm, forsaken, (uint32_t[]){ 1 }, 1),
			 HCCL_E_TIMEOUT);
	}
	barrier();
	CHECK_OK(exchange_with_all(&kit));
	for (int rank = 0; rank < 2; rank++) {
		uint64_t size;

		CHECK_OK(HcclWeftWindowSize(kit.window, rank, &size));
		CHECK_EQ(size, LARGE + (size_t)rank);
	}
	CHECK_OK(HcclFinalizeComm(kit.comm));
}

CASE(a_window_that_has_ended_is_out_of_reach, .ranks = 2)
{
	struct kit kit = open_kit();

	CHECK_OK(exchange_with_all(&kit));
	if (my_rank == 1) {
		CHECK_OK(HcclCommDeregister(kit.comm, kit.window));
		CHECK_OK(HcclCommDeregister(kit.comm, kit.window));
		CHECK_EQ(HcclWeftStreamPut(kit.stream, kit.window, 0, 0, "a", 1), HCCL_E_NOT_FOUND);
	}
	barrier();
	if (my_rank == 0) {
		CHECK_OK(HcclWeftStreamPut(kit.stream, kit.window, 1, 0, "a", 1));
		CHECK_EQ(HcclWeftStreamSynchronize(kit.stream, PATIENCE_MS), HCCL_E_REMOTE);
	}
	finalize_together(kit.comm);
	CHECK(is_blank(kit.bytes, LARGE));
}

CASE(a_wait_that_nobody_has_recorded_stalls_the_stream, .ranks = 2)
{
	struct kit kit = open_kit();

	CHECK_OK(exchange_with_all(&kit));
	CHECK_OK(HcclWeftStreamWait(kit.stream, kit.notifies[1], HCCL_WEFT_ANY_RANK));
	CHECK_OK(HcclWeftStreamPut(kit.stream, kit.window, 1 - my_rank, 0, "a", 1));
	CHECK_OK(HcclWeftNotifyRecord(kit.notifies[0], 1 - my_rank));
	CHECK_EQ(HcclWeftStreamSynchronize(kit.stream, QUIET_MS), HCCL_E_TIMEOUT);
	CHECK(is_blank(kit.bytes, LARGE));
	barrier();
	CHECK_OK(HcclWeftNotifyRecord(kit.notifies[1], my_rank));
	CHECK_OK(HcclWeftStreamSynchronize(kit.stream, PATIENCE_MS));
	barrier();
	CHECK_EQ(kit.bytes[0], 'a');
	CHECK_EQ(HcclWeftNotifyWait(kit.notifies[1], my_rank, 0), HCCL_E_TIMEOUT);
	finalize_together(kit.comm);
}

CASE(a_dead_peer_stops_the_stream_with_an_error, .ranks = 2)
{
	struct kit kit = open_kit();

	CHECK_OK(exchange_with_all(&kit));
	barrier();
	if (my_rank == 1)
		await_death();
	CHECK_OK(HcclWeftStreamWait(kit.stream, kit.notifies[0], 1));
	CHECK_OK(HcclWeftStreamPut(kit.stream, kit.window, 0, 0, "a", 1));
	kill_rank(1);
	CHECK_EQ(HcclWeftStreamSynchronize(kit.stream, PATIENCE_MS), HCCL_E_TCP_TRANSFER);
	CHECK(has_logged("rank 1"));
	CHECK(is_blank(kit.bytes, LARGE));
	CHECK_EQ(exchange_with_all(&kit), HCCL_E_TCP_TRANSFER);
	CHECK_OK(HcclFinalizeComm(kit.comm));
}

CASE(repeated_calls_return_the_same_resources, .ranks = 2)
{
	struct kit kit = open_kit();
	void *context, *again, *notifies[UINT8_MAX];
	rtStream_t stream;

	CHECK_OK(HcclAllocComResource(kit.comm, 0, &context));
	CHECK(((HcclWeftContext *)context)->stream == kit.stream);
	/* Only the first call is collective. */
	if (my_rank == 0) {
		CHECK_OK(HcclAllocComResource(kit.comm, 1, &again));
		CHECK(again == context);
		CHECK_OK(HcclCreateComResource("job", 0, &again));
		CHECK(again == context);
	}
	CHECK_OK(HcclGetAicpuOpStreamAndNotify(kit.comm, &stream, UINT8_MAX, notifies));
	CHECK(stream == kit.stream && memcmp(notifies, kit.notifies, sizeof(kit.notifies)) == 0);
	CHECK(notifies[UINT8_MAX - 1] != notifies[UINT8_MAX - 2]);
	CHECK_OK(HcclGetAicpuOpStreamNotify("job", &stream, &again));
	CHECK(stream == kit.stream && again == kit.notifies[0]);
	finalize_together(kit.comm);
}

CASE(a_context_links_each_ranks_window_or_a_buffer, .ranks = 3)
{
	const HcclWeftContext *context;
	static uint8_t own[LARGE];
	struct kit kit = { .comm = init_comm(HCCL_MODE_NORMAL) };
	const uint64_t sizes[] = { LARGE, 2 * MIB, 200 * MIB };

	if (my_rank == 0)
		CHECK_OK(HcclCommRegister(kit.comm, own, LARGE, &kit.window, 0));
	if (my_rank == 1)
		setenv("HCCL_BUFFSIZE", "2", true);
	CHECK_OK(HcclAllocComResource(kit.comm, 0, (void **)&context));
	CHECK(context->version == 1 && context->rankSize == 3 && context->opCount == 0);
	CHECK_EQ(context->rank, my_rank);
	CHECK_EQ(context->windowSize, sizes[my_rank]);
	CHECK(my_rank != 0 || (context->window == kit.window && context->windowBase == own));
	for (uint32_t rank = 0; rank < 3; rank++)
		CHECK(context->peers[rank].rank == rank &&
		      context->peers[rank].windowSize == sizes[rank]);
	kit.window = context->window;
	kit.bytes = context->windowBase;
	CHECK_OK(HcclGetAicpuOpStreamAndNotify(kit.comm, &kit.stream, 1, kit.notifies));
	check_ring(&kit);
	barrier();
	CHECK_OK(HcclCommDeregister(kit.comm, kit.window));
	CHECK(!context->window && !context->windowBase && !context->windowSize);
	finalize_together(kit.comm);
}

CASE(a_context_that_one_rank_cannot_make_fails_on_all_and_can_be_retried, .ranks = 2)
{
	HcclComm comm = init_comm(HCCL_MODE_NORMAL);
	void *context, *window;

	setenv("HCCL_BUFFSIZE", my_rank ? "1M" : "1", true);
	CHECK_EQ(HcclAllocComResource(comm, 0, &context), my_rank ? HCCL_E_PARA : HCCL_E_REMOTE);
	CHECK(has_logged(my_rank ? "HCCL_BUFFSIZE" : "rank 1"));
	CHECK_OK(HcclCommRegister(comm, &comm, sizeof(comm), &window, 0));
	CHECK_OK(HcclAllocComResource(comm, 0, &context));
	CHECK(((HcclWeftContext *)context)->window == window);
	finalize_together(comm);
}

CASE(a_context_gives_up_on_a_rank_that_makes_no_call, .ranks = 2)
{
	HcclComm comm;
	void *context;

	setenv("HCCL_BUFFSIZE", "1", true);
	setenv("WEFT_ENGINE_START_TIMEOUT", text("%dms", stretched(300)), true);
	comm = init_comm(HCCL_MODE_NORMAL);
	if (my_rank == 0)
		CHECK_EQ(HcclAllocComResource(comm, 0, &context), HCCL_E_TIMEOUT);
	finalize_together(comm);
}

CASE(a_name_must_fit_exactly_one_communicator, .ranks = 1)
{
	HcclComm unnamed = init_comm_from(table_with(NAMED(""), 0), HCCL_MODE_NORMAL), twins[2];
	void *context, *notify;
	rtStream_t stream;

	setenv("HCCL_BUFFSIZE", "1", true);
	for (int i = 0; i < 2; i++)
		twins[i] = init_comm_from(table_with(NAMED("twin"), 1 + i), HCCL_MODE_NORMAL);
	CHECK_OK(HcclCreateComResource("hccl_world_group", 0, &context));
	CHECK_OK(HcclGetAicpuOpStreamAndNotify(unnamed, &stream, 1, &notify));
	CHECK(((HcclWeftContext *)context)->stream == stream);
	CHECK_EQ(HcclCreateComResource("twin", 0, &context), HCCL_E_PARA);
	CHECK_EQ(HcclCreateComResource("nobody", 0, &context), HCCL_E_NOT_FOUND);
	CHECK_EQ(HcclCreateComResource(NULL, 0, &context), HCCL_E_PTR);
	CHECK_OK(HcclFinalizeComm(twins[0]));
	CHECK_OK(HcclGetAicpuOpStreamNotify("twin", &stream, &context));
	CHECK_EQ(HcclWeftStreamRecord(stream, notify, 0), HCCL_E_NOT_FOUND);
	CHECK_OK(HcclFinalizeComm(twins[1]));
	CHECK_EQ(HcclGetAicpuOpStreamNotify("twin", &stream, &notify), HCCL_E_NOT_FOUND);
	CHECK_OK(HcclFinalizeComm(unnamed));
}

static void put_entry(uint32_t *tiling, size_t offset, const char *group, uint32_t operation)
{
	char *entry = (char *)tiling + offset;

	snprintf(entry + 16, 128, "%s", group);
	snprintf(entry + 144, 128, "algorithm %u", operation);
	tiling[(offset + 272) / 4] = operation;
	tiling[(offset + 276) / 4] = operation + 100;
}

CASE(a_tiling_adds_the_entries_that_name_the_communicator, .ranks = 1)
{
	uint32_t consecutive[256] = { 2, 3 }, listed[256] = { 100, 2, 700, 40 }, old[1] = { 1 };
	HcclComm comm = init_comm(HCCL_MODE_NORMAL);
	void *unreadable = (void *)1, *plain;
	const HcclWeftContext *context;

	setenv("HCCL_BUFFSIZE", "1", true);
	put_entry(consecutive, 24, "job", 1);
	put_entry(consecutive, 24 + 280, "other", 9);
	put_entry(consecutive, 24 + 560, "job", 2);
	put_entry(listed, 700, "job", 3);
	put_entry(listed, 40, "job", 1);
#define ALLOCATE(tiling) HcclAllocComResourceByTiling(comm, unreadable, tiling, (void **)&context)
	CHECK_OK(ALLOCATE(old));
	CHECK_EQ(context->opCount, 0);
	CHECK_OK(ALLOCATE(consecutive));
	CHECK_OK(ALLOCATE(listed));
	CHECK_EQ(context->opCount, 3);
	for (uint32_t i = 0; i < 3; i++) {
		CHECK(context->ops[i].opType == i + 1 && context->ops[i].reduceType == i + 101);
		CHECK_OK(strcmp(context->ops[i].algConfig, text("algorithm %u", i + 1)));
	}
	CHECK_OK(HcclAllocComResource(comm, 0, &plain));
	CHECK(plain == context);

	for (uint32_t operation = 4; operation <= HCCL_WEFT_OPS_MAX + 1; operation++) {
		put_entry(listed, 700, "job", operation);
		CHECK_EQ(ALLOCATE(listed), operation > HCCL_WEFT_OPS_MAX ? HCCL_E_UNAVAIL : 0);
	}
	listed[2] = 8;
	CHECK_EQ(ALLOCATE(listed), HCCL_E_PARA);
	memset((char *)consecutive + 24 + 16, 'x', 128);
	CHECK_EQ(ALLOCATE(consecutive), HCCL_E_PARA);
	CHECK_EQ(ALLOCATE(((uint32_t[]){ 2, 0 })), HCCL_E_PARA);
	CHECK_EQ(ALLOCATE(((uint32_t[]){ 100, 4 })), HCCL_E_PARA);
	CHECK_EQ(ALLOCATE(NULL), HCCL_E_PTR);
	CHECK_EQ(HcclAllocComResourceByTiling(comm, NULL, old, &plain), HCCL_E_PTR);
	CHECK_OK(HcclFinalizeComm(comm));
}

static struct kit shared;

static void wait_or_finalize(int index)
{
	void *context;

	switch (index) {
	case 0:
		idle_for(QUIET_MS);
		CHECK_OK(HcclFinalizeComm(shared.comm));
		break;
	case 1:
		CHECK_EQ(exchange_with_all(&shared), HCCL_E_NOT_FOUND);
		break;
	case 2:
		CHECK_EQ(HcclWeftStreamSynchronize(shared.stream, HCCL_WEFT_FOREVER),
			 HCCL_E_NOT_FOUND);
		break;
	case 3:
		CHECK_EQ(HcclWeftNotifyWait(shared.notifies[1], 1, HCCL_WEFT_FOREVER),
			 HCCL_E_NOT_FOUND);
		break;
	case 4:
		CHECK_EQ(HcclWeftNotifyRecord(shared.notifies[1], 1), HCCL_E_NOT_FOUND);
		break;
	default:
		CHECK_EQ(HcclAllocComResource(shared.comm, 0, &context), HCCL_E_NOT_FOUND);
	}
}

/* Rank 1 never starts. A close that waited for it would outlast the case. */
CASE(finalizing_ends_the_waits_of_other_threads, .ranks = 2, .threaded = true)
{
	setenv("WEFT_ENGINE_PEER_TIMEOUT", "1h", true);
	setenv("WEFT_ENGINE_START_TIMEOUT", "1h", true);
	if (my_rank == 1) {
		barrier();
		return;
	}
	shared = open_kit();
	CHECK_OK(HcclWeftStreamWait(shared.stream, shared.notifies[0], 1));
	run_threads(7, wait_or_finalize);
}

static void *windows[2];

static void exchange_own_window(int index)
{
	CHECK_OK(HcclCommExchangeMem(shared.comm, windows[index],
				     (uint32_t[]){ (uint32_t)(1 - my_rank) }, 1));
}

/* A window's size tells which it is. */
CASE(exchanges_on_two_threads_link_windows_both_ways, .ranks = 2, .threaded = true)
{
	struct way way;
	uint64_t linked;

	shared = open_kit();
	way = (struct way){ .comm = shared.comm };
	for (uint64_t i = 0; i < 2; i++)
		CHECK_OK(HcclCommRegister(shared.comm, shared.bytes, 1 + i, &windows[i], 0));
	for (int round = 0; round < 1000; round++) {
		run_threads(2, exchange_own_window);
		CHECK_OK(HcclWeftWindowSize(windows[0], 1 - my_rank, &linked));
		if (my_rank == 0)
			send_pattern(way, linked, 0);
		else
			receive_pattern(way, linked, 0);
	}
	finalize_together(shared.comm);
}

/* Starting and ending communicators, their ranks and tags, topology and the group callback. */
#include "test/facades/hccl/support.h"

static const CommAttr normal = { .mode = HCCL_MODE_NORMAL };

static HcclRequest post_number(HcclComm comm, int rank, int tag, int *number)
{
	HcclRequest request;

	CHECK_OK(HcclIsend(number, 1, HCCL_DATA_TYPE_INT32, rank, tag, comm, &request));
	return request;
}

static int receive_number(HcclComm comm, int rank, int tag, HcclStatus *status)
{
	HcclMessage message = await_probe_of(comm, rank, tag, status);
	HcclRequest request;
	int number;

	CHECK_OK(HcclImrecv(&number, 1, HCCL_DATA_TYPE_INT32, &message, &request));
	CHECK_OK(await_request((struct way){ .comm = comm }, &request, status));
	return number;
}

CASE(every_rank_reaches_every_rank_by_tag, .ranks = 3)
{
	static const int tags[] = { 0, -1, HCCL_TAG_ANY };
	HcclComm comm = init_comm(HCCL_MODE_NORMAL);
	HcclRequest requests[3 * 3];
	int numbers[3 * 3];
	HcclStatus status;

	for (int i = 0; i < 3 * 3; i++) {
		numbers[i] = 100 * my_rank + i;
		requests[i] = post_number(comm, i / 3, tags[i % 3], &numbers[i]);
	}
	for (int i = 3 * 3 - 1; i >= 0; i--) {
		CHECK_EQ(receive_number(comm, i / 3, tags[i % 3], &status),
			 100 * (i / 3) + 3 * my_rank + i % 3);
		CHECK(status.srcRank == i / 3 && status.tag == tags[i % 3]);
	}
	for (int i = 0; i < 3 * 3; i++)
		CHECK_OK(await_request((struct way){ .comm = comm }, &requests[i], NULL));
	finalize_together(comm);
}

CASE(wildcards_exist_only_in_the_mode_any, .ranks = 3)
{
	HcclComm comm = init_comm(my_rank == 0 ? HCCL_MODE_ANY : HCCL_MODE_NORMAL);
	int flag, number = my_rank, seen = 0;
	HcclMessage message;
	HcclRequest request;
	HcclStatus status;

	CHECK_EQ(HcclImprobe(3, TAG, comm, &flag, &message, &status), HCCL_E_PARA);
	CHECK_EQ(HcclIsend(NULL, 0, INT8, -1, TAG, comm, &request), HCCL_E_PARA);
	if (my_rank == 0) {
		CHECK_EQ(HcclIsend(NULL, 0, INT8, 1, HCCL_TAG_ANY, comm, &request), HCCL_E_PARA);
		for (int i = 0; i < 2; i++) {
			number = receive_number(comm, -1, HCCL_TAG_ANY, &status);
			CHECK(status.srcRank == number && status.tag == 10 + number);
			seen |= 1 << number;
		}
		CHECK_EQ(seen, 6);
	} else {
		CHECK_EQ(HcclImprobe(-1, TAG, comm, &flag, &message, &status), HCCL_E_PARA);
		request = post_number(comm, 0, 10 + my_rank, &number);
		CHECK_OK(await_request((struct way){ .comm = comm }, &request, NULL));
	}
	finalize_together(comm);
}

CASE(a_send_queues_until_its_rank_has_started_however_old_the_sender, .ranks = 2)
{
	HcclRequest request;
	HcclStatus status;
	HcclComm comm;
	int number = 42;

	setenv("WEFT_ENGINE_START_TIMEOUT", "2s", true);
	if (my_rank == 1)
		await_announcement("posted");
	CHECK_OK(HcclInitComm(table_with(NAMED("job"), 0), (uint32_t)my_rank, &normal, &comm));
	if (my_rank == 0) {
		idle_for(2100);
		request = post_number(comm, 1, TAG, &number);
		idle_for(QUIET_MS);
		CHECK(is_unfinished((struct way){ .comm = comm }, request));
		announce("posted");
		CHECK_OK(await_request((struct way){ .comm = comm }, &request, NULL));
	} else {
		CHECK_EQ(receive_number(comm, 0, TAG, &status), 42);
	}
	finalize_together(comm);
}

CASE(ranks_whose_tables_differ_refuse_each_other, .ranks = 2)
{
	struct way way = { .comm = init_comm_from(
				   table_with(my_rank ? NAMED("ours") : NAMED("theirs"), 0),
				   HCCL_MODE_NORMAL) };
	HcclRequest request = post_number(way.comm, 1 - my_rank, TAG, &my_rank);

	CHECK_EQ(await_request(way, &request, NULL), HCCL_E_IN_STATUS);
	finalize_together(way.comm);
}

CASE(a_communicator_can_start_again_on_its_ports, .ranks = 2)
{
	for (uint64_t round = 0; round < 3; round++) {
		struct way way = { .comm = init_comm(HCCL_MODE_NORMAL) };

		if (my_rank == CLIENT)
			send_pattern(way, LARGE, round);
		else
			receive_pattern(way, LARGE, round);
		CHECK_OK(HcclFinalizeComm(way.comm));
	}
}

CASE(a_start_that_fails_has_hccls_code_and_says_why, .ranks = 1)
{
	static const struct {
		const char *table;
		HcclResult result;
		const char *reason;
	} failures[] = {
		{ "", HCCL_E_PARA, "HcclInitComm" },
		{ "{\"status\": \"initializing\"}", HCCL_E_AGAIN, NULL },
		{ "{\"status\": \"completed\", \"version\": \"2.0\", \"rank_list\": []}",
		  HCCL_E_NOT_SUPPORT, "2.0" },
		{ "{\"status\": \"completed\", \"version\": \"1.0\", \"server_list\": "
		  "[{\"server_id\": \"a\", \"device\": [{\"device_id\": 0, \"rank_id\": \"x\"}]}]}",
		  HCCL_E_PARA, "server_list[0].device[0].rank_id" },
		{ "{\"status\": \"completed\", \"version\": \"1.1\", \"collective_id\": \"a\", "
		  "\"node_list\": [{\"node_addr\": \"203.0.113.9\", \"ranks\": [{\"rank_id\": "
		  "0}]}]}",
		  HCCL_E_PARA, "203.0.113.9" },
	};
	const char *good = table_with(NAMED("job"), 0);
	HcclComm comm, second;

	for (size_t i = 0; i < COUNT_OF(failures); i++) {
		note("table %zu", i);
		CHECK_EQ(HcclInitComm(failures[i].table, 0, &normal, &comm), failures[i].result);
		CHECK(!failures[i].reason || has_logged(failures[i].reason));
	}
	CHECK_EQ(HcclInitComm(good, 1, &normal, &comm), HCCL_E_INTERNAL);
	CHECK_EQ(HcclInitComm(good, 0, &(CommAttr){ .mode = (WorkMode)5 }, &comm), HCCL_E_PARA);
	CHECK_EQ(HcclInitComm(NULL, 0, &normal, &comm), HCCL_E_PTR);
	CHECK_EQ(HcclInitComm(good, 0, NULL, &comm), HCCL_E_PTR);
	CHECK_EQ(HcclInitComm(good, 0, &normal, NULL), HCCL_E_PTR);
	CHECK_OK(HcclInitComm(good, 0, &normal, &comm));
	CHECK_EQ(HcclInitComm(good, 0, &normal, &second), HCCL_E_UNAVAIL);
	CHECK_OK(HcclFinalizeComm(comm));
	CHECK_OK(HcclFinalizeComm(NULL));
}

CASE(a_bad_setting_fails_the_start_and_is_named, .ranks = 1)
{
	HcclComm comm;

	setenv("WEFT_ENGINE_THREADS", "many", true);
	CHECK_EQ(HcclInitComm(table_with(NAMED("job"), 0), 0, &normal, &comm), HCCL_E_INTERNAL);
	CHECK(has_logged("WEFT_ENGINE_THREADS"));
}

CASE(the_topology_is_one_mesh_of_all_ranks, .ranks = 3)
{
	HcclComm comm = init_comm(HCCL_MODE_NORMAL);
	HcclTopoDescs levels[3] = { { 9, 9 }, { 9, 9 }, { 9, 9 } };

	CHECK_EQ(HcclGetTopoDesc(comm, levels, 1), HCCL_E_PARA);
	CHECK_EQ(HcclGetTopoDesc(comm, NULL, 2), HCCL_E_PTR);
	CHECK_OK(HcclGetTopoDesc(comm, levels, 3));
	CHECK_EQ(memcmp(levels, (HcclTopoDescs[]){ { 1, 3 }, { 0, 0 }, { 9, 9 } }, sizeof(levels)),
		 0);
	finalize_together(comm);
}

static _Thread_local int group_of_this_thread = -1;
static int asked_tags[4], times_asked;

static int choose_group(int tag, int *group, int *device)
{
	asked_tags[times_asked++] = tag;
	*group = group_of_this_thread;
	return 0;
}

static uint64_t uses_of(int lane)
{
	struct weft_lane_info info = lane_info(shared_engine(), lane);

	return info.leases + info.inbox_items;
}

CASE(the_group_callback_chooses_the_progress_thread, .ranks = 2)
{
	int lane = 1 - my_rank, number = 1;
	struct way way;

	setenv("WEFT_ENGINE_THREADS", "2", true);
	CHECK_EQ(HcclSetGrpIdCallback(NULL), HCCL_E_PARA);
	CHECK_OK(HcclSetGrpIdCallback(choose_group));
	way = (struct way){ .comm = init_comm(HCCL_MODE_NORMAL) };
	CHECK_EQ(times_asked, 0);
	group_of_this_thread = 6 + lane;
	for (uint64_t round = 0; round < 2; round++) {
		if (my_rank == CLIENT)
			send_pattern(way, SMALL, round);
		else
			receive_pattern(way, SMALL, round);
	}
	post_number(way.comm, my_rank, 77, &number);
	CHECK(times_asked == 2 && asked_tags[0] == TAG && asked_tags[1] == 77);
	CHECK(uses_of(lane) > 0);
	CHECK_EQ(uses_of(1 - lane), 0);
	finalize_together(way.comm);
}

CASE(the_group_callback_is_asked_again_after_a_start_that_failed, .ranks = 1)
{
	int blocker = plain_listen(reserved_port(0)), number = 1;
	HcclRequest request;
	HcclComm comm;

	setenv("WEFT_ENGINE_THREADS", "2", true);
	CHECK_OK(HcclSetGrpIdCallback(choose_group));
	group_of_this_thread = 1;
	comm = init_comm(HCCL_MODE_NORMAL);
	CHECK_EQ(HcclIsend(NULL, 0, INT8, 0, TAG, comm, &request), HCCL_E_UNAVAIL);
	close(blocker);
	post_number(comm, 0, TAG, &number);
	/* An item of the inbox counts once the lane has taken it. */
	AWAIT(uses_of(1) > 0);
	CHECK_EQ(uses_of(0), 0);
	CHECK_OK(HcclFinalizeComm(comm));
}

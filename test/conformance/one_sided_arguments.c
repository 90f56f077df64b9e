/* Bad arguments to the one-sided calls. */
#include "test/harness/harness.h"

static struct handles handles;
static struct weft_conn *conn;
static struct weft_comm *comm;
static struct weft_key key;
static char byte;
static const struct iovec one_byte = { &byte, 1 };
static const struct weft_page first_byte = { 0, 1 };

static void open_everything(void)
{
	handles = open_handles();
	conn = handles.of[HANDLE_CONN];
	comm = handles.of[HANDLE_COMM];
	key = region_key(handles.of[HANDLE_REGION]);
}

static void check_lists_refused(const struct iovec *segments, size_t segment_count,
				const struct weft_key *with, const struct weft_page *pages,
				size_t page_count, const struct weft_op_options *options, int error)
{
	struct weft_request *request;

	CHECK_EQ(weft_conn_iputv(conn, segments, segment_count, with, pages, page_count, options,
				 &request),
		 error);
	CHECK_EQ(weft_conn_igetv(conn, segments, segment_count, with, pages, page_count, options,
				 &request),
		 error);
	CHECK_EQ(weft_iputv(comm, segments, segment_count, 0, with, pages, page_count, options,
			    &request),
		 error);
	CHECK_EQ(weft_igetv(comm, segments, segment_count, 0, with, pages, page_count, options,
			    &request),
		 error);
}

static void check_transfers_refused(struct iovec segment, const struct weft_key *with,
				    const struct weft_op_options *options, int error)
{
	const struct weft_page page = { 0, segment.iov_len };
	struct weft_request *request;
	void *buffer = segment.iov_base;

	CHECK_EQ(weft_conn_iput(conn, buffer, page.length, with, 0, options, &request), error);
	CHECK_EQ(weft_conn_iget(conn, buffer, page.length, with, 0, options, &request), error);
	CHECK_EQ(weft_iput(comm, buffer, page.length, 0, with, 0, options, &request), error);
	CHECK_EQ(weft_iget(comm, buffer, page.length, 0, with, 0, options, &request), error);
	check_lists_refused(&segment, 1, with, &page, 1, options, error);
}

static void check_atomics_refused(const struct weft_key *with,
				  const struct weft_op_options *options, int error)
{
	struct weft_request *request;

	CHECK_EQ(weft_conn_ifetch_add(conn, with, 0, 1, NULL, options, &request), error);
	CHECK_EQ(weft_conn_icompare_swap(conn, with, 0, 0, 1, NULL, options, &request), error);
	CHECK_EQ(weft_ifetch_add(comm, 0, with, 0, 1, NULL, options, &request), error);
	CHECK_EQ(weft_icompare_swap(comm, 0, with, 0, 0, 1, NULL, options, &request), error);
}

/* A refused call must leave the region and the grant as they were; close_handles() shows that. */
static void check_others_refused(const struct weft_op_options *options,
				 struct weft_request **request, int error)
{
	CHECK_EQ(weft_conn_iflush(conn, options, request), error);
	CHECK_EQ(weft_iflush(comm, 0, options, request), error);
	CHECK_EQ(weft_grant_irevoke(handles.of[HANDLE_GRANT], options, request), error);
	CHECK_EQ(weft_region_ideregister(handles.of[HANDLE_REGION], options, request), error);
}

static void check_options_refused(const struct weft_op_options *options, int error)
{
	struct weft_request *request;

	check_transfers_refused(one_byte, &key, options, error);
	check_atomics_refused(&key, options, error);
	check_others_refused(options, &request, error);
}

CASE(one_sided_posts_check_their_buffers_keys_and_lists, .ranks = 1)
{
	const struct weft_page wrapping[] = { { 0, UINT64_MAX }, { 0, 2 } };

	open_everything();
	check_transfers_refused((struct iovec){ NULL, 1 }, &key, NULL, -EINVAL);
	check_transfers_refused((struct iovec){ &byte, SIZE_MAX }, &key, NULL, -EINVAL);
	check_transfers_refused(one_byte, NULL, NULL, -EINVAL);
	check_atomics_refused(NULL, NULL, -EINVAL);
	check_others_refused(NULL, NULL, -EINVAL);

	check_lists_refused(NULL, 1, &key, &first_byte, 1, NULL, -EINVAL);
	check_lists_refused(&one_byte, 1, &key, NULL, 1, NULL, -EINVAL);
	check_lists_refused(&one_byte, 1, &key, NULL, 0, NULL, -EINVAL);
	check_lists_refused(NULL, 0, &key, &first_byte, 1, NULL, -EINVAL);
	/* Their lengths add up to 1, modulo 2^64. */
	check_lists_refused(&one_byte, 1, &key, wrapping, 2, NULL, -EINVAL);
	CHECK_OK(result_of(post_lists(&(struct route){ .conn = conn }, PUT, &(struct lists){ 0 },
				      &key, NULL)));
	close_handles(&handles);
}

CASE(one_sided_posts_check_their_options, .ranks = 1)
{
	static struct completion completion;
	const struct weft_op_options defaults = WEFT_OP_OPTIONS_INIT;
	struct weft_op_options options = report_to(&completion);
	struct weft_request *request;

	open_everything();
	options.cq = handles.of[HANDLE_CQ];
	check_options_refused(&options, -EINVAL);
	options = defaults;
	options.cq = handles.of[HANDLE_ENGINE];
	check_options_refused(&options, -EBADF);
	options = defaults;
	options.flags = 1U << 20;
	check_options_refused(&options, -EOPNOTSUPP);
	options = defaults;
	hide_gpus();
	options.memory = WEFT_MEMORY_CUDA;
	check_transfers_refused(one_byte, &key, &options, -EOPNOTSUPP);

	options = notify_with(1);
	check_atomics_refused(&key, &options, -EINVAL);
	check_others_refused(&options, &request, -EINVAL);
	CHECK_INVALID(weft_conn_iget(conn, &byte, 1, &key, 0, &options, &request));
	CHECK_INVALID(weft_igetv(comm, &one_byte, 1, 0, &key, &first_byte, 1, &options, &request));
	options = notify_with(WEFT_ANY_TAG);
	CHECK_INVALID(weft_conn_iput(conn, &byte, 1, &key, 0, &options, &request));
	close_handles(&handles);
}

CASE(one_sided_calls_check_their_ranks, .ranks = 1)
{
	static const int bad_ranks[] = { WEFT_ANY_SOURCE, -2, 1, INT32_MAX, INT32_MIN };
	struct weft_request *request;
	struct weft_grant *grant;

	open_everything();
	for (size_t i = 0; i < COUNT_OF(bad_ranks); i++) {
		int rank = bad_ranks[i];

		CHECK_INVALID(weft_put(comm, &byte, 1, rank, &key, 0));
		CHECK_INVALID(weft_get(comm, &byte, 1, rank, &key, 0));
		CHECK_INVALID(
			weft_iputv(comm, &one_byte, 1, rank, &key, &first_byte, 1, NULL, &request));
		CHECK_INVALID(
			weft_igetv(comm, &one_byte, 1, rank, &key, &first_byte, 1, NULL, &request));
		CHECK_INVALID(weft_ifetch_add(comm, rank, &key, 0, 1, NULL, NULL, &request));
		CHECK_INVALID(weft_icompare_swap(comm, rank, &key, 0, 0, 1, NULL, NULL, &request));
		CHECK_INVALID(weft_flush(comm, rank));
		CHECK_INVALID(weft_comm_grant(comm, rank, handles.of[HANDLE_REGION], &first_byte, 1,
					      ALL_RIGHTS, &grant));
	}
	close_handles(&handles);
}

CASE(registering_and_granting_check_their_arguments, .ranks = 1)
{
	struct weft_region_options options = WEFT_REGION_OPTIONS_INIT;
	struct weft_engine *engine;
	struct weft_region *region;
	struct weft_grant *grant;

	open_everything();
	engine = handles.of[HANDLE_ENGINE];
	CHECK_INVALID(weft_region_register(engine, &byte, 1, ALL_RIGHTS, NULL, NULL));
	CHECK_INVALID(weft_region_register(engine, NULL, 1, ALL_RIGHTS, NULL, &region));
	CHECK_INVALID(weft_region_register(engine, &byte, SIZE_MAX, ALL_RIGHTS, NULL, &region));
	CHECK_INVALID(weft_region_register(engine, &byte, 1, WEFT_RIGHT_ONCE, NULL, &region));
	CHECK_EQ(weft_region_register(engine, &byte, 1, 1U << 30, NULL, &region), -EOPNOTSUPP);
	options.flags = WEFT_REGION_PINNED | WEFT_REGION_UNPINNED;
	CHECK_INVALID(weft_region_register(engine, &byte, 1, 0, &options, &region));
	options.flags = 1U << 30;
	CHECK_EQ(weft_region_register(engine, &byte, 1, 0, &options, &region), -EOPNOTSUPP);
	options.flags = 0;
	hide_gpus();
	options.memory = WEFT_MEMORY_CUDA;
	CHECK_EQ(weft_region_register(engine, &byte, 1, 0, &options, &region), -EOPNOTSUPP);

	region = handles.of[HANDLE_REGION];
	CHECK_INVALID(weft_conn_grant(conn, region, NULL, 1, ALL_RIGHTS, &grant));
	CHECK_INVALID(weft_conn_grant(conn, region, &first_byte, 1, ALL_RIGHTS, NULL));
	CHECK_EQ(weft_conn_grant(conn, region, &first_byte, 1, 1U << 30, &grant), -EOPNOTSUPP);
	CHECK_INVALID(weft_region_key(region, NULL));
	CHECK_INVALID(weft_grant_key(handles.of[HANDLE_GRANT], NULL));
	close_handles(&handles);
}

static void try_blocking_calls(void *finished)
{
	CHECK_EQ(weft_conn_put(conn, &byte, 0, &key, 0), -EDEADLK);
	CHECK_EQ(weft_conn_get(conn, &byte, 0, &key, 0), -EDEADLK);
	CHECK_EQ(weft_conn_fetch_add(conn, &key, 0, 1, NULL), -EDEADLK);
	CHECK_EQ(weft_conn_compare_swap(conn, &key, 0, 0, 1, NULL), -EDEADLK);
	CHECK_EQ(weft_conn_flush(conn), -EDEADLK);
	*(atomic_bool *)finished = true;
}

CASE(blocking_one_sided_calls_are_refused_on_a_lane, .ranks = 1)
{
	static atomic_bool finished;

	open_everything();
	CHECK_OK(weft_lane_call(handles.of[HANDLE_ENGINE], 0, try_blocking_calls, &finished));
	AWAIT(finished);
	CHECK_OK(weft_conn_flush(conn));
	CHECK_EQ(conn_info(conn).one_sided_started, 0);
	close_handles(&handles);
}

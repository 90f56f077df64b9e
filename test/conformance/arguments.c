/* Bad arguments and bad handles. */
#include "test/harness/harness.h"

static struct weft_engine *engine;
static struct weft_listener *listener;
static struct weft_conn *conn;
static struct weft_comm *comm;
static struct handles handles;
static char byte;

static void open_everything(void)
{
	handles = open_handles();
	engine = handles.of[HANDLE_ENGINE];
	listener = handles.of[HANDLE_LISTENER];
	conn = handles.of[HANDLE_CONN];
	comm = handles.of[HANDLE_COMM];
}

CASE(null_and_garbage_handles_are_refused, .ranks = 1)
{
	void *garbage[] = { NULL, (void *)1, (void *)0xdeadbeef, (void *)UINTPTR_MAX, &handles };
	uint64_t random = 80;

	open_everything();
	for (int kind = 0; kind < HANDLE_KINDS; kind++) {
		for (size_t i = 0; i < COUNT_OF(garbage); i++)
			check_refused(kind, garbage[i]);
		for (int i = 0; i < 200; i++)
			check_refused(kind, (void *)next_random(&random));
	}
	close_handles(&handles);
}

CASE(handles_of_another_kind_are_refused, .ranks = 1)
{
	open_everything();
	for (int kind = 0; kind < HANDLE_KINDS; kind++) {
		for (int other = 0; other < HANDLE_KINDS; other++) {
			if (other != kind)
				check_refused(kind, handles.of[other]);
		}
	}
	close_handles(&handles);
}

CASE(stale_handles_are_refused_even_when_their_place_is_reused, .ranks = 1)
{
	struct handles stale = open_handles();

	close_handles(&stale);
	for (int kind = 0; kind < HANDLE_KINDS; kind++)
		check_refused(kind, stale.of[kind]);
	open_everything();
	for (int kind = 0; kind < HANDLE_KINDS; kind++)
		check_refused(kind, stale.of[kind]);
	close_handles(&handles);
}

static int poll_nothing(void *arg)
{
	return 0;
}

static void do_nothing(void *arg)
{
}

CASE(engine_and_queue_calls_check_their_arguments, .ranks = 1)
{
	struct weft_lane_info info = WEFT_LANE_INFO_INIT;
	struct weft_poller *poller;

	open_everything();
	CHECK_INVALID(weft_engine_open(NULL, NULL));
	for (int lane = -1; lane <= 1; lane += 2) {
		CHECK_INVALID(weft_engine_lane_info(engine, lane, &info));
		CHECK_INVALID(weft_lane_call(engine, lane, do_nothing, NULL));
		CHECK_INVALID(weft_poller_add(engine, lane, poll_nothing, NULL, &poller));
	}
	CHECK_INVALID(weft_engine_lane_info(engine, 0, NULL));
	CHECK_INVALID(weft_lane_call(engine, 0, NULL, NULL));
	CHECK_INVALID(weft_poller_add(engine, 0, NULL, NULL, &poller));
	CHECK_INVALID(weft_poller_add(engine, 0, poll_nothing, NULL, NULL));
	CHECK_INVALID(weft_cq_create(engine, NULL));
	CHECK_INVALID(weft_cq_read(handles.of[HANDLE_CQ], NULL, 1, 0));
	close_handles(&handles);
}

CASE(set_up_calls_check_their_arguments, .ranks = 1)
{
	struct weft_listen_options listening = WEFT_LISTEN_OPTIONS_INIT;
	struct weft_connect_options connecting = WEFT_CONNECT_OPTIONS_INIT;
	struct weft_comm_options joining = WEFT_COMM_OPTIONS_INIT;
	const char *addresses[] = { reserved_address(0), reserved_address(1) };
	struct weft_listener *new_listener;
	struct weft_conn *new_conn;
	struct weft_comm *new_comm;
	char short_text[4];

	open_everything();
	listening.lane = connecting.lane = joining.lane = WEFT_ON_LANE(1);
	CHECK_INVALID(weft_listen(engine, NULL, &listening, &new_listener));
	CHECK_INVALID(weft_listen(engine, NULL, NULL, NULL));
	CHECK_INVALID(weft_listener_address(listener, NULL, WEFT_ADDRESS_MAX));
	CHECK_EQ(weft_listener_address(listener, short_text, sizeof(short_text)), -ERANGE);
	CHECK_INVALID(weft_accept(listener, 0, NULL));
	CHECK_INVALID(weft_connect(engine, addresses[0], &connecting, &new_conn));
	CHECK_INVALID(weft_connect(engine, addresses[0], NULL, NULL));
	CHECK_INVALID(weft_connect(engine, NULL, NULL, &new_conn));
	CHECK_INVALID(weft_conn_info(conn, NULL));

	CHECK_INVALID(weft_comm_open(engine, &joining, &new_comm));
	CHECK_INVALID(weft_comm_open(engine, NULL, NULL));
	CHECK_INVALID(weft_comm_open_list(engine, -1, 2, addresses, NULL, &new_comm));
	CHECK_INVALID(weft_comm_open_list(engine, 2, 2, addresses, NULL, &new_comm));
	CHECK_INVALID(weft_comm_open_list(engine, 0, 0, addresses, NULL, &new_comm));
	CHECK_INVALID(
		weft_comm_open_list(engine, 0, WEFT_RANKS_MAX + 1, addresses, NULL, &new_comm));
	CHECK_INVALID(weft_comm_open_list(engine, 0, 2, NULL, NULL, &new_comm));
	CHECK_INVALID(weft_comm_open_list(engine, 0, 2, addresses, NULL, NULL));
	addresses[1] = NULL;
	CHECK_INVALID(weft_comm_open_list(engine, 0, 2, addresses, NULL, &new_comm));
	addresses[1] = "127.0.0.1";
	CHECK_INVALID(weft_comm_open_list(engine, 0, 2, addresses, NULL, &new_comm));
	CHECK_INVALID(weft_comm_info(comm, 0, NULL));
	close_handles(&handles);
}

CASE(an_unknown_close_mode_is_refused, .ranks = 1)
{
	open_everything();
	CHECK_INVALID(weft_conn_close(conn, WEFT_CLOSE_FORCE + 1));
	CHECK_INVALID(weft_comm_close(comm, WEFT_CLOSE_FORCE + 1));
	close_handles(&handles);
}

CASE(malformed_addresses_are_refused, .ranks = 1)
{
	static const char *const malformed[] = {
		"",	 ":",	  "127.0.0.1", "127.0.0.1:",  "127.0.0.1:65536", "127.0.0.1:-1",
		":7000", "[::1]", "[::1:7000", "[::1]x:7000", "127.0.0.1:http",	 "127.0.0.1:70x",
	};
	static char endless_name[5000];
	struct weft_listener *new_listener;
	struct weft_conn *new_conn;

	/* Should one be taken for an address after all, nothing is dialled outside. */
	enter_private_network();
	engine = open_engine(NULL);
	for (size_t i = 0; i < COUNT_OF(malformed); i++) {
		note("\"%s\"", malformed[i]);
		CHECK_INVALID(weft_listen(engine, malformed[i], NULL, &new_listener));
		CHECK_INVALID(weft_connect(engine, malformed[i], NULL, &new_conn));
	}
	memset(endless_name, 'a', sizeof(endless_name));
	memcpy(endless_name + sizeof(endless_name) - sizeof(":1"), ":1", sizeof(":1"));
	CHECK_INVALID(weft_listen(engine, endless_name, NULL, &new_listener));
	CHECK_INVALID(weft_connect(engine, endless_name, NULL, &new_conn));
}

CASE(a_cut_off_address_never_connects, .ranks = 1)
{
	char address[WEFT_ADDRESS_MAX];
	int length;

	enter_private_network();
	engine = open_engine(NULL);
	CHECK_OK(weft_listen(engine, NULL, NULL, &listener));
	length = weft_listener_address(listener, address, sizeof(address));
	CHECK_EQ(weft_listener_address(listener, address, length), -ERANGE);
	CHECK_EQ(weft_listener_address(listener, address, length + 1), length);
	while (length-- > 0) {
		int rc;

		address[length] = '\0';
		note("%d characters", length);
		rc = weft_connect(engine, address, NULL, &conn);
		CHECK(rc == -EINVAL || (rc == 0 && weft_conn_wait(conn, PATIENCE_MS) < 0));
	}
}

static void ignore_completion(const struct weft_status *status)
{
}

/* Every way to post, with `segment` as the buffer. */
static void check_posts_refused(struct iovec segment, const struct weft_op_options *options,
				struct weft_request **request, int error)
{
	struct weft_message *message = handles.of[HANDLE_MESSAGE];
	void *buffer = segment.iov_base;
	size_t size = segment.iov_len;

	CHECK_EQ(weft_conn_isend(conn, buffer, size, 1, options, request), error);
	CHECK_EQ(weft_conn_irecv(conn, buffer, size, 1, options, request), error);
	CHECK_EQ(weft_conn_isendv(conn, &segment, 1, 1, options, request), error);
	CHECK_EQ(weft_conn_irecvv(conn, &segment, 1, 1, options, request), error);
	CHECK_EQ(weft_isend(comm, buffer, size, 0, 1, options, request), error);
	CHECK_EQ(weft_irecv(comm, buffer, size, 0, 1, options, request), error);
	CHECK_EQ(weft_isendv(comm, &segment, 1, 0, 1, options, request), error);
	CHECK_EQ(weft_irecvv(comm, &segment, 1, 0, 1, options, request), error);
	CHECK_EQ(weft_imrecv(&message, buffer, size, options, request), error);
	CHECK_EQ(weft_imrecvv(&message, &segment, 1, options, request), error);
	CHECK(message == handles.of[HANDLE_MESSAGE]);
}

CASE(posts_check_their_buffers_and_options, .ranks = 1)
{
	const struct weft_op_options defaults = WEFT_OP_OPTIONS_INIT;
	const struct iovec good = { &byte, 1 };
	struct weft_op_options options = defaults;
	struct weft_request *request;

	open_everything();
	check_posts_refused((struct iovec){ NULL, 1 }, NULL, &request, -EINVAL);
	check_posts_refused((struct iovec){ &byte, SIZE_MAX }, NULL, &request, -EINVAL);
	check_posts_refused(good, NULL, NULL, -EINVAL);

	options.callback = ignore_completion;
	options.cq = handles.of[HANDLE_CQ];
	check_posts_refused(good, &options, &request, -EINVAL);
	options.callback = NULL;
	options.cq = (struct weft_cq *)engine;
	check_posts_refused(good, &options, &request, -EBADF);

	options = defaults;
	options.flags = 1U << 20;
	check_posts_refused(good, &options, &request, -EOPNOTSUPP);
	options = notify_with(1);
	check_posts_refused(good, &options, &request, -EINVAL);
	options = defaults;
	options.size = 0;
	check_posts_refused(good, &options, &request, -EINVAL);
	close_handles(&handles);
}

CASE(memory_that_no_driver_serves_is_refused, .ranks = 1)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;
	struct weft_request *request;

	hide_gpus();
	open_everything();
	options.memory = WEFT_MEMORY_CUDA;
	check_posts_refused((struct iovec){ &byte, 1 }, &options, &request, -EOPNOTSUPP);
	CHECK_CONTAINS(weft_last_error(), "memory");
	options.memory = 99;
	check_posts_refused((struct iovec){ &byte, 1 }, &options, &request, -EOPNOTSUPP);
	close_handles(&handles);
}

CASE(transfers_check_ranks_tags_and_segment_lists, .ranks = 1)
{
	static const int bad_ranks[] = { -2, 1, INT32_MAX, INT32_MIN };
	const struct iovec overflowing[] = { { &byte, SIZE_MAX / 2 + 1 },
					     { &byte, SIZE_MAX / 2 + 1 } };
	struct weft_peer_info info = WEFT_PEER_INFO_INIT;
	struct weft_message *message;
	struct weft_request *request;

	open_everything();
	for (size_t i = 0; i < COUNT_OF(bad_ranks); i++) {
		int rank = bad_ranks[i];

		CHECK_INVALID(weft_isend(comm, &byte, 1, rank, 1, NULL, &request));
		CHECK_INVALID(weft_irecv(comm, &byte, 1, rank, 1, NULL, &request));
		CHECK_INVALID(weft_send(comm, &byte, 1, rank, 1));
		CHECK_INVALID(weft_ssend(comm, &byte, 1, rank, 1));
		CHECK_INVALID(weft_recv(comm, &byte, 1, rank, 1, NULL));
		CHECK_INVALID(weft_iprobe(comm, rank, 1, NULL));
		CHECK_INVALID(weft_improbe(comm, rank, 1, &message, NULL));
		CHECK_INVALID(weft_mprobe(comm, rank, 1, &message, NULL));
		CHECK_INVALID(weft_comm_info(comm, rank, &info));
	}
	CHECK_INVALID(weft_send(comm, &byte, 1, WEFT_ANY_SOURCE, 1));
	CHECK_INVALID(weft_comm_info(comm, WEFT_ANY_SOURCE, &info));
	CHECK_INVALID(weft_send(comm, &byte, 1, 0, WEFT_ANY_TAG));
	CHECK_INVALID(weft_conn_send(conn, &byte, 1, WEFT_ANY_TAG));
	CHECK_INVALID(weft_conn_send(conn, NULL, 1, 1));
	CHECK_INVALID(weft_conn_recv(conn, NULL, 1, 1, NULL));
	CHECK_INVALID(weft_conn_isendv(conn, NULL, 1, 1, NULL, &request));
	CHECK_INVALID(weft_conn_irecvv(conn, NULL, 1, 1, NULL, &request));
	CHECK_INVALID(weft_conn_isendv(conn, overflowing, 2, 1, NULL, &request));
	CHECK_INVALID(weft_conn_irecvv(conn, overflowing, 2, 1, NULL, &request));
	CHECK_INVALID(weft_improbe(comm, 0, 1, NULL, NULL));
	CHECK_INVALID(weft_mprobe(comm, 0, 1, NULL, NULL));
	close_handles(&handles);
}

CASE(request_calls_check_their_arguments, .ranks = 1)
{
	struct weft_request *pending, *request;
	struct weft_status status;
	size_t index;

	open_everything();
	pending = handles.of[HANDLE_REQUEST];
	CHECK_INVALID(weft_test(NULL, &status));
	CHECK_INVALID(weft_wait(NULL, 0, &status));
	CHECK_INVALID(weft_waitall(1, NULL, 0, &status));
	CHECK_INVALID(weft_testsome(1, NULL, &index, &status));
	CHECK_INVALID(weft_testsome(1, &pending, NULL, &status));
	CHECK_INVALID(weft_imrecv(NULL, &byte, 1, NULL, &request));
	CHECK_INVALID(weft_imrecvv(NULL, NULL, 0, NULL, &request));
	CHECK_INVALID(weft_mrecv(NULL, &byte, 1, NULL));
	close_handles(&handles);
}

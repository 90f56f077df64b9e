#include "test/harness/handles.h"

#include "test/harness/check.h"
#include "test/harness/fixture.h"
#include "test/harness/job.h"
#include "test/harness/pool.h"
#include "test/harness/transfer.h"
#include "test/harness/trial.h"

#include <errno.h>
#include <string.h>

/* NULL is both a bad handle and a bad argument, so either code will do for it. */
#define CHECK_REFUSES(call) \
	check_equal(bad_handle_code(call, handle), -EBADF, #call, __FILE__, __LINE__)

static char byte;
static const struct iovec segment = { &byte, 1 };
static const struct weft_page page = { 0, 1 };
static const struct weft_key no_key;

/* The latest good ones, so that a call which takes two handles has only one to refuse. */
static struct handles partners;

static int bad_handle_code(int rc, const void *handle)
{
	return !handle && rc == -EINVAL ? -EBADF : rc;
}

static int poll_nothing(void *arg)
{
	return 0;
}

static void never_called(void *arg)
{
	fail_at(__FILE__, __LINE__, "a refused lane call ran");
}

static struct weft_rank_table *lone_rank_table(void)
{
	const char *json =
		"{\"version\": \"1.1\", \"status\": \"completed\", \"collective_id\": \"x\","
		"\"node_list\": [{\"node_addr\": \"127.0.0.1\", \"ranks\": [{\"rank_id\": 0}]}]}";
	struct weft_rank_table *table;

	CHECK_OK(weft_rank_table_parse(json, strlen(json), &table));
	return table;
}

struct handles open_handles(void)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_region *region = register_memory(engine, &byte, 1, ALL_RIGHTS);
	struct weft_listener *listener;
	struct weft_message *message;
	struct weft_request *request;
	struct weft_poller *poller;
	struct weft_window *window;
	struct weft_stream *stream;
	struct weft_grant *grant;
	struct weft_comm *comm;
	char address[WEFT_ADDRESS_MAX];

	CHECK_OK(weft_listen(engine, NULL, NULL, &listener));
	CHECK(weft_listener_address(listener, address, sizeof(address)) > 0);
	CHECK_OK(weft_comm_open(engine, NULL, &comm));
	CHECK_OK(weft_irecv(comm, NULL, 0, 0, 1, NULL, &request));
	CHECK_OK(weft_send(comm, NULL, 0, 0, 2));
	CHECK_OK(weft_mprobe(comm, 0, 2, &message, NULL));
	CHECK_OK(weft_poller_add(engine, 0, poll_nothing, NULL, &poller));
	CHECK_OK(weft_comm_grant(comm, 0, region, &page, 1, ALL_RIGHTS, &grant));
	CHECK_OK(weft_window_open(comm, &byte, 1, ALL_RIGHTS, NULL, &window));
	CHECK_OK(weft_stream_create(comm, NULL, &stream));
	partners = (struct handles){ {
		[HANDLE_ENGINE] = engine,
		[HANDLE_LISTENER] = listener,
		[HANDLE_CONN] = connect_to(engine, address, NULL),
		[HANDLE_COMM] = comm,
		[HANDLE_CQ] = open_cq(engine),
		[HANDLE_POLLER] = poller,
		[HANDLE_REQUEST] = request,
		[HANDLE_MESSAGE] = message,
		[HANDLE_REGION] = region,
		[HANDLE_GRANT] = grant,
		[HANDLE_WINDOW] = window,
		[HANDLE_STREAM] = stream,
		[HANDLE_RANK_TABLE] = lone_rank_table(),
		[HANDLE_CONFIG] = make_config(NULL),
	} };
	return partners;
}

void close_handles(const struct handles *handles)
{
	struct weft_request *request = handles->of[HANDLE_REQUEST];
	struct weft_message *message = handles->of[HANDLE_MESSAGE];

	CHECK_OK(weft_config_free(handles->of[HANDLE_CONFIG]));
	CHECK_OK(weft_rank_table_free(handles->of[HANDLE_RANK_TABLE]));
	CHECK_OK(weft_stream_destroy(handles->of[HANDLE_STREAM]));
	CHECK_OK(weft_window_close(handles->of[HANDLE_WINDOW]));
	CHECK_OK(weft_grant_revoke(handles->of[HANDLE_GRANT]));
	CHECK_OK(weft_region_deregister(handles->of[HANDLE_REGION]));
	CHECK_OK(weft_mrecv(&message, NULL, 0, NULL));
	CHECK_OK(weft_send(handles->of[HANDLE_COMM], NULL, 0, 0, 1));
	CHECK_OK(weft_wait(&request, PATIENCE_MS, NULL));
	CHECK_OK(weft_poller_remove(handles->of[HANDLE_POLLER]));
	CHECK_OK(weft_cq_destroy(handles->of[HANDLE_CQ]));
	CHECK_OK(weft_comm_close(handles->of[HANDLE_COMM], WEFT_CLOSE_GRACEFUL));
	CHECK_OK(weft_conn_close(handles->of[HANDLE_CONN], WEFT_CLOSE_GRACEFUL));
	CHECK_OK(weft_listener_close(handles->of[HANDLE_LISTENER]));
	close_engine(handles->of[HANDLE_ENGINE]);
}

static void refuse_engine(void *handle)
{
	struct weft_lane_info info = WEFT_LANE_INFO_INIT;
	struct weft_driver_info driver = WEFT_DRIVER_INFO_INIT;
	struct weft_port_info port = WEFT_PORT_INFO_INIT;
	struct weft_interface_info interface = WEFT_INTERFACE_INFO_INIT;
	const char *address = reserved_address(0);
	struct weft_listener *listener;
	struct weft_poller *poller;
	struct weft_conn *conn;
	struct weft_comm *comm;
	struct weft_region *region;
	struct weft_cq *cq;
	void *memory;

	CHECK_REFUSES(weft_engine_lanes(handle));
	CHECK_REFUSES(weft_engine_step(handle));
	CHECK_REFUSES(weft_engine_lane_info(handle, 0, &info));
	CHECK_REFUSES(weft_engine_driver_info(handle, 0, &driver));
	CHECK_REFUSES(weft_engine_ports(handle));
	CHECK_REFUSES(weft_engine_port_info(handle, 0, &port));
	CHECK_REFUSES(weft_engine_port_stop(handle, 0));
	CHECK_REFUSES(weft_engine_port_start(handle, 0));
	CHECK_REFUSES(weft_engine_interface_info(handle, 0, &interface));
	CHECK_REFUSES(weft_lane_call(handle, 0, never_called, NULL));
	CHECK_REFUSES(weft_poller_add(handle, 0, poll_nothing, NULL, &poller));
	CHECK_REFUSES(weft_cq_create(handle, &cq));
	CHECK_REFUSES(weft_listen(handle, NULL, NULL, &listener));
	CHECK_REFUSES(weft_connect(handle, address, NULL, &conn));
	CHECK_REFUSES(weft_comm_open(handle, NULL, &comm));
	CHECK_REFUSES(weft_comm_open_allgather(handle, 0, 1, NULL, NULL, NULL, &comm));
	CHECK_REFUSES(weft_comm_open_list(handle, 0, 1, &address, NULL, &comm));
	CHECK_REFUSES(weft_comm_open_table(handle, partners.of[HANDLE_RANK_TABLE], 0, NULL, &comm));
	CHECK_REFUSES(weft_region_register(handle, &byte, 1, ALL_RIGHTS, NULL, &region));
	CHECK_REFUSES(weft_mem_alloc(handle, 1, NULL, &memory));
	CHECK_REFUSES(weft_engine_close(handle));
}

static void refuse_listener(void *handle)
{
	char address[WEFT_ADDRESS_MAX];
	struct weft_conn *conn;

	CHECK_REFUSES(weft_listener_address(handle, address, sizeof(address)));
	CHECK_REFUSES(weft_listener_port(handle));
	CHECK_REFUSES(weft_accept(handle, 0, &conn));
	CHECK_REFUSES(weft_listener_close(handle));
}

static void refuse_one_sided_conn(void *handle)
{
	struct weft_request *request;
	struct weft_grant *grant;

	CHECK_REFUSES(weft_conn_iput(handle, &byte, 1, &no_key, 0, NULL, &request));
	CHECK_REFUSES(weft_conn_iputv(handle, &segment, 1, &no_key, &page, 1, NULL, &request));
	CHECK_REFUSES(weft_conn_iget(handle, &byte, 1, &no_key, 0, NULL, &request));
	CHECK_REFUSES(weft_conn_igetv(handle, &segment, 1, &no_key, &page, 1, NULL, &request));
	CHECK_REFUSES(weft_conn_ifetch_add(handle, &no_key, 0, 1, NULL, NULL, &request));
	CHECK_REFUSES(weft_conn_icompare_swap(handle, &no_key, 0, 0, 1, NULL, NULL, &request));
	CHECK_REFUSES(weft_conn_iflush(handle, NULL, &request));
	CHECK_REFUSES(weft_conn_put(handle, &byte, 1, &no_key, 0));
	CHECK_REFUSES(weft_conn_get(handle, &byte, 1, &no_key, 0));
	CHECK_REFUSES(weft_conn_fetch_add(handle, &no_key, 0, 1, NULL));
	CHECK_REFUSES(weft_conn_compare_swap(handle, &no_key, 0, 0, 1, NULL));
	CHECK_REFUSES(weft_conn_flush(handle));
	CHECK_REFUSES(
		weft_conn_grant(handle, partners.of[HANDLE_REGION], &page, 1, ALL_RIGHTS, &grant));
}

static void refuse_conn(void *handle)
{
	struct weft_peer_info info = WEFT_PEER_INFO_INIT;
	struct weft_request *request;

	CHECK_REFUSES(weft_conn_wait(handle, 0));
	CHECK_REFUSES(weft_conn_info(handle, &info));
	CHECK_REFUSES(weft_conn_isend(handle, &byte, 1, 0, NULL, &request));
	CHECK_REFUSES(weft_conn_isendv(handle, &segment, 1, 0, NULL, &request));
	CHECK_REFUSES(weft_conn_irecv(handle, &byte, 1, 0, NULL, &request));
	CHECK_REFUSES(weft_conn_irecvv(handle, &segment, 1, 0, NULL, &request));
	CHECK_REFUSES(weft_conn_send(handle, &byte, 1, 0));
	CHECK_REFUSES(weft_conn_recv(handle, &byte, 1, 0, NULL));
	CHECK_REFUSES(weft_conn_iprobe(handle, 0, NULL, NULL));
	refuse_one_sided_conn(handle);
	CHECK_REFUSES(weft_conn_close(handle, WEFT_CLOSE_FORCE));
}

static void refuse_one_sided_comm(void *handle)
{
	struct weft_request *request;
	struct weft_grant *grant;

	CHECK_REFUSES(weft_iput(handle, &byte, 1, 0, &no_key, 0, NULL, &request));
	CHECK_REFUSES(weft_iputv(handle, &segment, 1, 0, &no_key, &page, 1, NULL, &request));
	CHECK_REFUSES(weft_iget(handle, &byte, 1, 0, &no_key, 0, NULL, &request));
	CHECK_REFUSES(weft_igetv(handle, &segment, 1, 0, &no_key, &page, 1, NULL, &request));
	CHECK_REFUSES(weft_ifetch_add(handle, 0, &no_key, 0, 1, NULL, NULL, &request));
	CHECK_REFUSES(weft_icompare_swap(handle, 0, &no_key, 0, 0, 1, NULL, NULL, &request));
	CHECK_REFUSES(weft_iflush(handle, 0, NULL, &request));
	CHECK_REFUSES(weft_put(handle, &byte, 1, 0, &no_key, 0));
	CHECK_REFUSES(weft_get(handle, &byte, 1, 0, &no_key, 0));
	CHECK_REFUSES(weft_fetch_add(handle, 0, &no_key, 0, 1, NULL));
	CHECK_REFUSES(weft_compare_swap(handle, 0, &no_key, 0, 0, 1, NULL));
	CHECK_REFUSES(weft_flush(handle, 0));
	CHECK_REFUSES(weft_flush_all(handle));
	CHECK_REFUSES(weft_comm_grant(handle, 0, partners.of[HANDLE_REGION], &page, 1, ALL_RIGHTS,
				      &grant));
}

static void refuse_collectives(void *handle)
{
	struct weft_request *request;
	struct weft_window *window;
	struct weft_comm *part;

	for (enum trial_kind kind = 0; kind < TRIAL_KINDS; kind++) {
		struct side side = side_open(trial_draw(kind, 1, 8, 0), 0);

		CHECK_REFUSES(side_run(&side, handle));
		CHECK_REFUSES(side_post(&side, handle, NULL, &request));
		side_close(&side);
	}
	CHECK_REFUSES(weft_comm_split(handle, 0, 0, NULL, &part));
	CHECK_REFUSES(weft_comm_duplicate(handle, NULL, &part));
	CHECK_REFUSES(weft_comm_local_ranks(handle, NULL, 0));
	CHECK_REFUSES(weft_window_open(handle, &byte, 1, ALL_RIGHTS, NULL, &window));
}

static void refuse_comm(void *handle)
{
	struct weft_peer_info info = WEFT_PEER_INFO_INIT;
	struct weft_request *request;
	struct weft_message *message;
	struct weft_stream *stream;

	CHECK_REFUSES(weft_comm_rank(handle));
	CHECK_REFUSES(weft_comm_size(handle));
	CHECK_REFUSES(weft_comm_info(handle, 0, &info));
	CHECK_REFUSES(weft_isend(handle, &byte, 1, 0, 0, NULL, &request));
	CHECK_REFUSES(weft_isendv(handle, &segment, 1, 0, 0, NULL, &request));
	CHECK_REFUSES(weft_irecv(handle, &byte, 1, 0, 0, NULL, &request));
	CHECK_REFUSES(weft_irecvv(handle, &segment, 1, 0, 0, NULL, &request));
	CHECK_REFUSES(weft_send(handle, &byte, 1, 0, 0));
	CHECK_REFUSES(weft_ssend(handle, &byte, 1, 0, 0));
	CHECK_REFUSES(weft_recv(handle, &byte, 1, 0, 0, NULL));
	CHECK_REFUSES(weft_iprobe(handle, 0, 0, NULL));
	CHECK_REFUSES(weft_improbe(handle, 0, 0, &message, NULL));
	CHECK_REFUSES(weft_mprobe(handle, 0, 0, &message, NULL));
	CHECK_REFUSES(weft_stream_create(handle, NULL, &stream));
	CHECK_REFUSES(weft_notify_record(handle, 0, 0));
	CHECK_REFUSES(weft_notify_wait(handle, 0, 0, 0));
	refuse_one_sided_comm(handle);
	refuse_collectives(handle);
	CHECK_REFUSES(weft_comm_close(handle, WEFT_CLOSE_FORCE));
}

static void refuse_cq(void *handle)
{
	struct weft_event event;

	CHECK_REFUSES(weft_cq_fd(handle));
	CHECK_REFUSES(weft_cq_read(handle, &event, 1, 0));
	CHECK_REFUSES(weft_cq_destroy(handle));
}

static void refuse_poller(void *handle)
{
	CHECK_REFUSES(weft_poller_remove(handle));
}

static void refuse_request(void *handle)
{
	struct weft_request *request = handle;
	struct weft_status status;
	size_t index;

	CHECK_REFUSES(weft_cancel(handle));
	/* To the other functions, NULL is a finished request. */
	if (!handle)
		return;
	CHECK_REFUSES(weft_test(&request, &status));
	CHECK_REFUSES(weft_testsome(1, &request, &index, &status));
	CHECK_REFUSES(weft_wait(&request, 0, &status));
	CHECK_REFUSES(weft_waitall(1, &request, 0, &status));
}

static void refuse_message(void *handle)
{
	struct weft_message *message = handle;
	struct weft_request *request;

	CHECK_REFUSES(weft_imrecv(&message, &byte, 1, NULL, &request));
	CHECK_REFUSES(weft_imrecvv(&message, &segment, 1, NULL, &request));
	CHECK_REFUSES(weft_mrecv(&message, &byte, 1, NULL));
}

static void refuse_region(void *handle)
{
	struct weft_request *request;
	struct weft_grant *grant;
	struct weft_key key;

	CHECK_REFUSES(weft_region_key(handle, &key));
	CHECK_REFUSES(
		weft_conn_grant(partners.of[HANDLE_CONN], handle, &page, 1, ALL_RIGHTS, &grant));
	CHECK_REFUSES(
		weft_comm_grant(partners.of[HANDLE_COMM], 0, handle, &page, 1, ALL_RIGHTS, &grant));
	CHECK_REFUSES(weft_region_ideregister(handle, NULL, &request));
	CHECK_REFUSES(weft_region_deregister(handle));
}

static void refuse_grant(void *handle)
{
	struct weft_request *request;
	struct weft_key key;

	CHECK_REFUSES(weft_grant_key(handle, &key));
	CHECK_REFUSES(weft_grant_irevoke(handle, NULL, &request));
	CHECK_REFUSES(weft_grant_revoke(handle));
}

static void refuse_window(void *handle)
{
	CHECK_REFUSES(weft_window_key(handle, 0, NULL, NULL));
	CHECK_REFUSES(weft_window_fence(handle));
	CHECK_REFUSES(weft_window_close(handle));
}

static void refuse_stream(void *handle)
{
	CHECK_REFUSES(weft_stream_put(handle, &byte, 1, 0, &no_key, 0));
	CHECK_REFUSES(weft_stream_get(handle, &byte, 1, 0, &no_key, 0));
	CHECK_REFUSES(weft_stream_record(handle, 0, 0));
	CHECK_REFUSES(weft_stream_wait_notify(handle, 0, 0));
	CHECK_REFUSES(weft_stream_synchronize(handle, 0));
	CHECK_REFUSES(weft_stream_destroy(handle));
}

static void refuse_rank_table(void *handle)
{
	struct weft_rank_table_info info = WEFT_RANK_TABLE_INFO_INIT;
	char address[WEFT_ADDRESS_MAX];
	struct weft_comm *comm;

	CHECK_REFUSES(weft_rank_table_describe(handle, &info));
	CHECK_REFUSES(weft_rank_table_address(handle, 0, address, sizeof(address)));
	CHECK_REFUSES(weft_comm_open_table(partners.of[HANDLE_ENGINE], handle, 0, NULL, &comm));
	CHECK_REFUSES(weft_rank_table_free(handle));
}

static void refuse_config(void *handle)
{
	struct weft_engine *engine;
	char value[64];

	CHECK_REFUSES(weft_config_set(handle, "engine.threads", "1"));
	CHECK_REFUSES(weft_config_get(handle, "engine.threads", value, sizeof(value)));
	CHECK_REFUSES(weft_config_get_time(handle, "engine.spin", &(uint64_t){ 0 }));
	CHECK_REFUSES(weft_config_get_origin(handle, "engine.spin", value, sizeof(value)));
	CHECK_REFUSES(weft_config_free(handle));
	/* NULL asks for the shared engine. */
	if (handle)
		CHECK_REFUSES(weft_engine_open(handle, &engine));
}

void check_refused(enum handle_kind kind, void *handle)
{
	static void (*const refuse[HANDLE_KINDS])(void *handle) = {
		[HANDLE_ENGINE] = refuse_engine,
		[HANDLE_LISTENER] = refuse_listener,
		[HANDLE_CONN] = refuse_conn,
		[HANDLE_COMM] = refuse_comm,
		[HANDLE_CQ] = refuse_cq,
		[HANDLE_POLLER] = refuse_poller,
		[HANDLE_REQUEST] = refuse_request,
		[HANDLE_MESSAGE] = refuse_message,
		[HANDLE_REGION] = refuse_region,
		[HANDLE_GRANT] = refuse_grant,
		[HANDLE_WINDOW] = refuse_window,
		[HANDLE_STREAM] = refuse_stream,
		[HANDLE_RANK_TABLE] = refuse_rank_table,
		[HANDLE_CONFIG] = refuse_config,
	};

	note("handle %p", handle);
	refuse[kind](handle);
}

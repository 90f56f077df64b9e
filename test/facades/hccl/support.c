#include "test/facades/hccl/support.h"

#include <arpa/inet.h>
#include <pthread.h>

const char *table_with(const char *fields, int first_port)
{
	static char json[1024];
	FILE *file = fmemopen(json, sizeof(json), "w");

	CHECK(file != NULL);
	fprintf(file,
		"{\"status\": \"completed\", \"version\": \"1.1\", %s, "
		"\"node_list\": [{\"node_addr\": \"127.0.0.1\", \"ranks\": [",
		fields);
	for (int rank = 0; rank < rank_count; rank++)
		fprintf(file, "%s{\"rank_id\": \"%d\", \"port\": \"%d\"}", rank ? "," : "", rank,
			reserved_port(first_port + rank));
	fputs("]}]}", file);
	CHECK_OK(fclose(file));
	return json;
}

HcclComm init_comm_from(const char *table, WorkMode mode)
{
	HcclComm comm;

	CHECK_OK(HcclInitComm(table, (uint32_t)my_rank, &(CommAttr){ .mode = mode }, &comm));
	barrier();
	return comm;
}

HcclComm init_comm(WorkMode mode)
{
	return init_comm_from(table_with(NAMED("job"), 0), mode);
}

void finalize_together(HcclComm comm)
{
	barrier();
	CHECK_OK(HcclFinalizeComm(comm));
}

HcclAddr address_at(const char *host, int port)
{
	return (HcclAddr){ .type = HCCL_ADDR_TYPE_ROCE,
			   .info.tcp = { inet_addr(host), (uint16_t)port } };
}

HcclConn open_bound(const char *host, int port)
{
	HcclAddr address = address_at(host, port);
	HcclConn conn;

	CHECK_OK(HcclRawOpen(&conn));
	CHECK_OK(HcclRawBind(conn, &address));
	return conn;
}

HcclConn open_listener(int port)
{
	HcclConn listener = open_bound("127.0.0.1", port);

	CHECK_OK(HcclRawListen(listener, 1));
	return listener;
}

HcclConn await_client(HcclConn listener, HcclAddr *from)
{
	HcclResult result;
	HcclConn conn;

	AWAIT((result = HcclRawAccept(listener, from, &conn)) != HCCL_E_AGAIN);
	CHECK_OK(result);
	return conn;
}

HcclResult await_connected(HcclConn conn, int port)
{
	HcclAddr server = address_at("127.0.0.1", port);
	HcclResult result;

	AWAIT((result = HcclRawConnect(conn, &server)) != HCCL_E_AGAIN);
	return result;
}

HcclConn connect_raw(void)
{
	HcclConn conn, listener = my_rank == SERVER ? open_listener(reserved_port(0)) : NULL;
	HcclAddr from;

	barrier();
	if (listener) {
		conn = await_client(listener, &from);
	} else {
		conn = open_bound("127.0.0.1", 0);
		CHECK_OK(await_connected(conn, reserved_port(0)));
	}
	barrier();
	if (listener)
		CHECK_OK(HcclRawClose(listener));
	return conn;
}

int way_isend(struct way way, void *buffer, int count, HcclDataType type, HcclRequest *request)
{
	return way.conn ? (int)HcclRawIsend(buffer, count, type, way.conn, request)
			: HcclIsend(buffer, count, type, 1 - my_rank, TAG, way.comm, request);
}

int way_improbe(struct way way, int *flag, HcclMessage *message, HcclStatus *status)
{
	return way.conn ? (int)HcclRawImprobe(way.conn, flag, message, status)
			: HcclImprobe(1 - my_rank, TAG, way.comm, flag, message, status);
}

int way_imrecv(struct way way, void *buffer, int count, HcclDataType type, HcclMessage *message,
	       HcclRequest *request)
{
	return way.conn ? (int)HcclRawImrecv(buffer, count, type, message, request)
			: HcclImrecv(buffer, count, type, message, request);
}

int way_get_count(struct way way, const HcclStatus *status, int *count)
{
	return way.conn ? (int)HcclRawGetCount(status, INT8, count)
			: HcclGetCount(status, INT8, count);
}

int way_test_some(struct way way, int count, HcclRequest *requests, int *listed, int *indices,
		  HcclStatus *statuses)
{
	return way.conn ? (int)HcclRawTestSome(count, requests, listed, indices, statuses)
			: HcclTestSome(count, requests, listed, indices, statuses);
}

int way_close(struct way way)
{
	return (int)(way.conn ? HcclRawClose(way.conn) : HcclFinalizeComm(way.comm));
}

HcclMessage await_probe(struct way way, HcclStatus *status)
{
	HcclMessage message;
	int flag;

	AWAIT(way_improbe(way, &flag, &message, status) != HCCL_SUCCESS || flag);
	CHECK_EQ(flag, 1);
	return message;
}

HcclMessage await_probe_of(HcclComm comm, int rank, int tag, HcclStatus *status)
{
	HcclMessage message;
	int flag;

	AWAIT(HcclImprobe(rank, tag, comm, &flag, &message, status) != HCCL_SUCCESS || flag);
	CHECK_EQ(flag, 1);
	return message;
}

bool is_unfinished(struct way way, HcclRequest request)
{
	HcclStatus status;
	int listed, index;

	CHECK_OK(way_test_some(way, 1, &request, &listed, &index, &status));
	return listed == 0;
}

int await_request(struct way way, HcclRequest *request, HcclStatus *status)
{
	HcclStatus ignored;
	int listed, index, result;

	status = status ? status : &ignored;
	AWAIT((result = way_test_some(way, 1, request, &listed, &index, status)) != 0 || listed);
	return result;
}

void send_pattern(struct way way, size_t length, uint64_t seed)
{
	uint8_t *bytes = buffer_new(length);
	HcclRequest request;

	fill_pattern(bytes, length, seed);
	CHECK_OK(way_isend(way, length ? bytes : NULL, (int)length, INT8, &request));
	CHECK_OK(await_request(way, &request, NULL));
	buffer_free(bytes, length);
}

void receive_pattern(struct way way, size_t length, uint64_t seed)
{
	uint8_t *bytes = buffer_new(length);
	HcclRequest request;
	HcclStatus status;
	HcclMessage message = await_probe(way, &status);

	CHECK_EQ(status.count, length);
	CHECK_OK(way_imrecv(way, length ? bytes : NULL, (int)length, INT8, &message, &request));
	CHECK_OK(await_request(way, &request, NULL));
	CHECK(holds_pattern(bytes, length, seed));
	buffer_free(bytes, length);
}

struct weft_engine *shared_engine(void)
{
	static struct weft_engine *engine;

	if (!engine)
		CHECK_OK(weft_engine_open(NULL, &engine));
	return engine;
}

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char log_text[8192];

static void keep_line(enum weft_log_level level, const char *line, void *arg)
{
	size_t used;

	pthread_mutex_lock(&log_lock);
	used = strlen(log_text);
	snprintf(log_text + used, sizeof(log_text) - used, "%s\n", line);
	pthread_mutex_unlock(&log_lock);
}

bool has_logged(const char *part)
{
	bool has;

	pthread_mutex_lock(&log_lock);
	has = strstr(log_text, part) || complain("the log has only: %s", log_text);
	log_text[0] = '\0';
	pthread_mutex_unlock(&log_lock);
	return has;
}

__attribute__((constructor)) static void watch_log(void)
{
	weft_set_log_handler(keep_line, NULL);
}

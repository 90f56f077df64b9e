/* Options and info structs from programs built against an older or a newer weft. */
#include "test/harness/harness.h"

#include <stddef.h>

enum {
	GROWTH = 24,
	ROOM = 1024,
};

static struct handles handles;
static void *allocation;

/* Each passes `options` to a call, and undoes whatever that opened. */
static int post_with(const void *options)
{
	struct weft_request *request;
	int rc = weft_conn_isend(handles.of[HANDLE_CONN], NULL, 0, 1, options, &request);

	return rc < 0 ? rc : weft_wait(&request, PATIENCE_MS, NULL);
}

static int listen_with(const void *options)
{
	struct weft_listener *listener;
	int rc = weft_listen(handles.of[HANDLE_ENGINE], NULL, options, &listener);

	return rc < 0 ? rc : weft_listener_close(listener);
}

static int connect_with(const void *options)
{
	struct weft_conn *conn;
	int rc = weft_connect(handles.of[HANDLE_ENGINE], reserved_address(0), options, &conn);

	if (rc == 0)
		weft_conn_close(conn, WEFT_CLOSE_FORCE);
	return rc;
}

static int join_with(const void *options)
{
	struct weft_comm *comm;
	int rc = weft_comm_open(handles.of[HANDLE_ENGINE], options, &comm);

	return rc < 0 ? rc : weft_comm_close(comm, WEFT_CLOSE_FORCE);
}

static int put_with(const void *options)
{
	struct weft_key key = region_key(handles.of[HANDLE_REGION]);
	struct weft_request *request;
	int rc = weft_iput(handles.of[HANDLE_COMM], NULL, 0, 0, &key, 0, options, &request);

	return rc < 0 ? rc : result_of(request);
}

static int register_with(const void *options)
{
	struct weft_region *region;
	int rc = weft_region_register(handles.of[HANDLE_ENGINE], &handles, sizeof(handles), 0,
				      options, &region);

	return rc < 0 ? rc : weft_region_deregister(region);
}

static int allocate_with(const void *options)
{
	void *memory;
	int rc = weft_mem_alloc(handles.of[HANDLE_ENGINE], 1, options, &memory);

	return rc < 0 ? rc : weft_mem_free(memory);
}

static int stream_with(const void *options)
{
	struct weft_stream *stream;
	int rc = weft_stream_create(handles.of[HANDLE_COMM], options, &stream);

	return rc < 0 ? rc : weft_stream_destroy(stream);
}

static const struct {
	int (*call)(const void *options);
	size_t size, older_size;
} option_users[] = {
	{ post_with, sizeof(struct weft_op_options), offsetof(struct weft_op_options, callback) },
	{ listen_with, sizeof(struct weft_listen_options),
	  offsetof(struct weft_listen_options, cq) },
	{ connect_with, sizeof(struct weft_connect_options),
	  offsetof(struct weft_connect_options, cq) },
	{ join_with, sizeof(struct weft_comm_options), offsetof(struct weft_comm_options, cq) },
	{ put_with, sizeof(struct weft_op_options), offsetof(struct weft_op_options, notify_tag) },
	{ register_with, sizeof(struct weft_region_options),
	  offsetof(struct weft_region_options, memory) },
	{ allocate_with, sizeof(struct weft_mem_options), offsetof(struct weft_mem_options, lane) },
	{ stream_with, sizeof(struct weft_stream_options), sizeof(size_t) },
};

/* A zeroed struct that says it has `size` bytes, followed by bytes that no option could hold. */
static uint8_t *sized_struct(size_t size)
{
	static _Alignas(max_align_t) uint8_t bytes[ROOM];

	fill_blank(bytes, sizeof(bytes));
	memset(bytes, 0, size);
	memcpy(bytes, &size, sizeof(size));
	return bytes;
}

CASE(older_options_get_the_defaults_for_what_they_lack, .ranks = 1)
{
	handles = open_handles();
	for (size_t i = 0; i < COUNT_OF(option_users); i++) {
		note("struct %zu", i);
		CHECK_OK(option_users[i].call(sized_struct(option_users[i].older_size)));
		CHECK_EQ(option_users[i].call(sized_struct(0)), -EINVAL);
	}
	close_handles(&handles);
}

CASE(newer_options_work_unless_they_ask_for_something_unknown, .ranks = 1)
{
	handles = open_handles();
	for (size_t i = 0; i < COUNT_OF(option_users); i++) {
		size_t size = option_users[i].size + GROWTH;
		uint8_t *options = sized_struct(size);

		note("struct %zu", i);
		CHECK_OK(option_users[i].call(options));
		options[size - 1] = 1;
		CHECK_EQ(option_users[i].call(options), -EOPNOTSUPP);
	}
	close_handles(&handles);
}

static int describe_conn(void *info)
{
	return weft_conn_info(handles.of[HANDLE_CONN], info);
}

static int describe_rank(void *info)
{
	return weft_comm_info(handles.of[HANDLE_COMM], 0, info);
}

static int describe_lane(void *info)
{
	return weft_engine_lane_info(handles.of[HANDLE_ENGINE], 0, info);
}

static int describe_key(void *info)
{
	return weft_config_describe(0, info);
}

static int describe_allocation(void *info)
{
	return weft_mem_info(allocation, info);
}

static int describe_table(void *info)
{
	return weft_rank_table_describe(handles.of[HANDLE_RANK_TABLE], info);
}

CASE(info_is_written_only_as_far_as_its_size, .ranks = 1)
{
	static const struct {
		int (*call)(void *info);
		size_t size, older_size;
	} describers[] = {
		{ describe_conn, sizeof(struct weft_peer_info),
		  offsetof(struct weft_peer_info, error) },
		{ describe_rank, sizeof(struct weft_peer_info),
		  offsetof(struct weft_peer_info, error) },
		{ describe_lane, sizeof(struct weft_lane_info),
		  offsetof(struct weft_lane_info, inbox_items) },
		{ describe_key, sizeof(struct weft_config_key),
		  offsetof(struct weft_config_key, help) },
		{ describe_rank, sizeof(struct weft_peer_info),
		  offsetof(struct weft_peer_info, direct_copy_bytes) },
		{ describe_allocation, sizeof(struct weft_allocation_info),
		  offsetof(struct weft_allocation_info, page_size) },
		{ describe_table, sizeof(struct weft_rank_table_info),
		  offsetof(struct weft_rank_table_info, name) },
	};

	handles = open_handles();
	CHECK_OK(weft_mem_alloc(handles.of[HANDLE_ENGINE], 1, NULL, &allocation));
	for (size_t i = 0; i < COUNT_OF(describers); i++) {
		size_t sizes[] = { describers[i].older_size, describers[i].size + GROWTH };
		uint8_t current[ROOM];

		note("struct %zu", i);
		CHECK_OK(describers[i].call(
			memcpy(current, sized_struct(describers[i].size), ROOM)));
		for (size_t j = 0; j < COUNT_OF(sizes); j++) {
			uint8_t *info = sized_struct(sizes[j]);

			CHECK_OK(describers[i].call(info));
			CHECK(is_blank(info + sizes[j], ROOM - sizes[j]));
			CHECK_EQ(memcmp(info + sizeof(size_t), current + sizeof(size_t),
					describers[i].older_size - sizeof(size_t)),
				 0);
		}
		CHECK_EQ(describers[i].call(sized_struct(0)), -EINVAL);
	}
	CHECK_OK(weft_mem_free(allocation));
	close_handles(&handles);
}

/* What a library above weft needs: labels, private messages, a source address and the log. */
#include "test/harness/harness.h"

enum {
	TAG = 7
};

static struct weft_op_options flagged(uint32_t flags)
{
	return (struct weft_op_options){ .size = sizeof(struct weft_op_options), .flags = flags };
}

CASE(a_probe_reports_the_label_and_matching_ignores_it, .ranks = 2)
{
	static const struct {
		size_t length;
		uint32_t label, flags;
	} messages[] = {
		{ 0, 1, 0 },	   { SMALL, 255, 0 },
		{ LARGE, 128, 0 }, { SMALL, 17, WEFT_OP_SYNC },
		{ SMALL, 0, 0 },   { LARGE, 3, WEFT_OP_SYNC },
	};
	struct weft_conn *conn = open_pair(NULL);

	for (size_t i = 0; i < COUNT_OF(messages); i++) {
		struct weft_op_options options =
			flagged(messages[i].flags | WEFT_OP_LABEL(messages[i].label));
		struct transfer send;

		note("message %zu", i);
		if (my_rank == 0) {
			send = post_send_with(conn, messages[i].length, TAG, &options);
			CHECK(was_sent(&send));
		} else {
			CHECK_EQ(await_message(conn, TAG, NULL).label, messages[i].label);
			CHECK(receives(conn, messages[i].length, TAG));
		}
	}
}

CASE(a_message_to_the_same_rank_keeps_its_label, .ranks = 1)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	struct weft_op_options options = flagged(WEFT_OP_LABEL(200));
	struct weft_message *message;
	struct weft_request *request;
	struct weft_status status;

	CHECK_OK(weft_isend(comm, NULL, 0, 0, TAG, &options, &request));
	CHECK_OK(weft_mprobe(comm, 0, TAG, &message, &status));
	CHECK_EQ(status.label, 200);
	CHECK_OK(result_of(request));
	CHECK_OK(weft_imrecv(&message, NULL, 0, NULL, &request));
	CHECK_OK(result_of(request));
}

CASE(private_messages_pass_wildcards_and_probes_by, .ranks = 2)
{
	struct weft_op_options options = flagged(WEFT_OP_PRIVATE);
	struct weft_conn *conn = open_pair(NULL);
	struct transfer hidden, open;

	if (my_rank == 0) {
		hidden = post_send_with(conn, LARGE, TAG, &options);
		CHECK(sends(conn, SMALL, TAG));
		CHECK(was_sent(&hidden));
		return;
	}
	open = post_receive(conn, LARGE, WEFT_ANY_TAG);
	CHECK(was_received(&open, SMALL, TAG));
	CHECK_EQ(weft_conn_iprobe(conn, WEFT_ANY_TAG, NULL, NULL), 0);
	hidden = post_receive_with(conn, LARGE, TAG, &options);
	CHECK(was_received(&hidden, LARGE, TAG));
}

CASE(the_peer_sees_the_source_address_that_was_asked_for, .ranks = 2)
{
	struct weft_connect_options options = WEFT_CONNECT_OPTIONS_INIT;
	struct weft_engine *engine = open_engine(NULL);
	struct weft_conn *conn;

	if (my_rank == 0) {
		conn = accept_one(listen_as("server", engine, reserved_address(0), NULL));
		CHECK_CONTAINS(conn_info(conn).address, "127.0.8.9:");
		CHECK(receives(conn, LARGE, TAG));
		CHECK(uses_expected_driver(conn_info(conn)));
		return;
	}
	look_up("server");
	options.source = "a name";
	CHECK_INVALID(weft_connect(engine, reserved_address(0), &options, &conn));
	options.source = "203.0.113.9";
	CHECK_EQ(connect_result(engine, reserved_address(0), &options), -EADDRNOTAVAIL);
	options.source = "::1";
	CHECK_EQ(connect_result(engine, reserved_address(0), &options), -EADDRNOTAVAIL);
	options.source = "127.0.8.9";
	CHECK(sends(connect_to(engine, reserved_address(0), &options), LARGE, TAG));
}

static char logged[256];

static void keep_line(enum weft_log_level level, const char *line, void *arg)
{
	snprintf(logged, sizeof(logged), "%d %s", (int)level, line);
}

CASE(a_layers_lines_join_the_log_at_its_level, .ranks = 1, .polls = ADAPTIVE)
{
	open_engine("engine.log=warn");
	weft_set_log_handler(keep_line, NULL);
	weft_log(WEFT_LOG_WARN, "%d of %s", 5, "100%s");
	weft_log(WEFT_LOG_INFO, "left out");
	CHECK_CONTAINS(logged, text("%d ", WEFT_LOG_WARN));
	CHECK_CONTAINS(logged, "5 of 100%s");
	weft_set_log_handler(NULL, NULL);
}

/*
 * The raw interface. A parent listens and its child connects and sends a record, whose length the
 * parent learns by probing before it scatters the record over a header and a body.
 */
#include <weft/weft.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	TAG_RECORD = 7,
	TIMEOUT_MS = 10000,
};

struct header {
	uint32_t id;
};

static int check(int rc, const char *what)
{
	if (rc < 0) {
		fprintf(stderr, "%s: %s\n", what, weft_last_error());
		exit(1);
	}
	return rc;
}

static void send_record(const char *address)
{
	struct header header = { .id = 42 };
	char body[] = "hello over weft";
	struct iovec parts[] = { { &header, sizeof(header) }, { body, strlen(body) } };
	struct weft_engine *engine;
	struct weft_request *request;
	struct weft_conn *conn;

	check(weft_engine_open(NULL, &engine), "open");
	check(weft_connect(engine, address, NULL, &conn), "connect");
	check(weft_conn_isendv(conn, parts, 2, TAG_RECORD, NULL, &request), "send");
	check(weft_wait(&request, TIMEOUT_MS, NULL), "wait");
	check(weft_conn_close(conn, WEFT_CLOSE_GRACEFUL), "close");
	check(weft_engine_close(engine), "close the engine");
}

static void receive_record(struct weft_conn *conn)
{
	struct header header = { 0 };
	struct iovec parts[2] = { { &header, sizeof(header) } };
	struct weft_message *message;
	struct weft_request *request;
	struct weft_status status;
	char *body;

	while (check(weft_conn_iprobe(conn, TAG_RECORD, &message, &status), "probe") == 0)
		usleep(1000);
	body = status.length >= sizeof(header) ? calloc(status.length, 1) : NULL;
	if (!body)
		exit(1);
	parts[1] = (struct iovec){ body, status.length - sizeof(header) };
	check(weft_imrecvv(&message, parts, 2, NULL, &request), "receive");
	check(weft_wait(&request, TIMEOUT_MS, NULL), "wait");
	printf("record %u: %s\n", header.id, body);
	free(body);
}

static void serve(int address_pipe)
{
	char address[WEFT_ADDRESS_MAX];
	struct weft_listener *listener;
	struct weft_engine *engine;
	struct weft_conn *conn;

	check(weft_engine_open(NULL, &engine), "open");
	check(weft_listen(engine, "127.0.0.1:0", NULL, &listener), "listen");
	check(weft_listener_address(listener, address, sizeof(address)), "address");
	dprintf(address_pipe, "%s", address);
	check(weft_accept(listener, TIMEOUT_MS, &conn), "accept");
	receive_record(conn);
	check(weft_engine_close(engine), "close the engine");
}

/* Handles do not survive fork(), so each process opens an engine of its own. */
int main(void)
{
	char address[WEFT_ADDRESS_MAX] = "";
	int ends[2], child_status = 1;

	if (pipe(ends) < 0)
		return 1;
	if (fork() == 0) {
		close(ends[1]);
		if (read(ends[0], address, sizeof(address) - 1) <= 0)
			return 1;
		send_record(address);
		return 0;
	}
	serve(ends[1]);
	wait(&child_status);
	return child_status != 0;
}

/*
 * usage: stalled requests|callback|connections
 *
 * A program that hangs in a known way, for telemetry to explain. It prints "ready" once it does.
 */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/weft.h>

enum {
	LARGE = 1 << 20,
	CONNECTIONS = 100,
	YOUNG_RECEIVES = 50,
	GAP_US = 300000,
};

static struct weft_engine *engine;
static struct weft_listener *listener;
static char bytes[LARGE];
static atomic_bool is_stuck;

static void check(int rc)
{
	if (rc < 0) {
		fprintf(stderr, "%s\n", weft_last_error());
		exit(1);
	}
}

static struct weft_conn *connect_to_self(void)
{
	char address[WEFT_ADDRESS_MAX];
	struct weft_conn *caller, *callee;

	check(weft_listener_address(listener, address, sizeof(address)));
	check(weft_connect(engine, address, NULL, &caller));
	check(weft_accept(listener, WEFT_FOREVER, &callee));
	check(weft_conn_wait(caller, WEFT_FOREVER));
	return caller;
}

static void leave_requests(void)
{
	struct weft_conn *conn = connect_to_self();
	struct weft_request *request;

	check(weft_conn_send(conn, bytes, 100, 1));
	usleep(GAP_US);
	check(weft_conn_irecv(conn, bytes, 16, UINT64_MAX - 1, NULL, &request));
	usleep(GAP_US);
	check(weft_conn_isend(conn, bytes, LARGE, 7, NULL, &request));
	usleep(GAP_US);
	for (int i = 0; i < YOUNG_RECEIVES; i++)
		check(weft_conn_irecv(conn, bytes, 8, WEFT_ANY_TAG, NULL, &request));
}

static void never_return(void *arg)
{
	for (is_stuck = true;;)
		pause();
}

int main(int argc, char **argv)
{
	check(argc == 2 ? weft_engine_open(NULL, &engine) : -1);
	check(weft_listen(engine, NULL, NULL, &listener));
	if (strcmp(argv[1], "requests") == 0) {
		leave_requests();
	} else if (strcmp(argv[1], "callback") == 0) {
		check(weft_lane_call(engine, 1, never_return, NULL));
		while (!is_stuck)
			usleep(1000);
	} else {
		for (int i = 0; i < CONNECTIONS; i++)
			connect_to_self();
	}
	fputs("ready\n", stderr);
	for (;;)
		pause();
}

/*
 * What weft costs while nothing happens: an engine alone, then with idle connections to a forked
 * peer, over the driver that the settings prefer. Prints "name value unit" lines.
 */
#include "pair.h"

#include <weft/weft.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	CONNECTIONS = 200,
	SETTLE_US = 200000,
	WATCH_SECONDS = 2,
	TIMEOUT_MS = 10000,
};

static int check(int rc)
{
	if (rc < 0) {
		fprintf(stderr, "idle: %s\n", weft_last_error());
		exit(1);
	}
	return rc;
}

static double seconds_on(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double cpu_percent(void)
{
	double cpu, wall;

	usleep(SETTLE_US);
	cpu = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
	wall = seconds_on(CLOCK_MONOTONIC);
	sleep(WATCH_SECONDS);
	return 100 * (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - cpu) /
	       (seconds_on(CLOCK_MONOTONIC) - wall);
}

/* smaps_rollup walks the page tables; the cheaper counters in statm lag behind. */
static double resident_kib(void)
{
	static const char label[] = "Rss:";
	FILE *file = fopen("/proc/self/smaps_rollup", "re");
	char line[256];
	double kib = 0;

	require(file != NULL, "smaps_rollup");
	while (fgets(line, sizeof(line), file)) {
		if (strncmp(line, label, strlen(label)) == 0)
			kib = strtod(line + strlen(label), NULL);
	}
	fclose(file);
	return kib;
}

/* Answers one message on each connection, then stays until `channel` closes. */
static void run_peer(int channel)
{
	struct weft_listener *listener;
	struct weft_engine *engine;
	char byte;
	int port;

	require(read(channel, &byte, 1) == 1, "waiting for the parent");
	check(weft_engine_open(NULL, &engine));
	check(weft_listen(engine, "127.0.0.1:0", NULL, &listener));
	port = check(weft_listener_port(listener));
	require(write(channel, &port, sizeof(port)) == sizeof(port), "sending the port");
	for (int i = 0; i < CONNECTIONS; i++) {
		struct weft_conn *conn;

		check(weft_accept(listener, TIMEOUT_MS, &conn));
		check(weft_conn_recv(conn, &byte, 1, 0, NULL));
		check(weft_conn_send(conn, &byte, 1, 0));
	}
	require(read(channel, &byte, 1) == 0, "waiting for the end");
	check(weft_engine_close(engine));
}

/* Each connection carries one round trip, so that nothing is left to be set up lazily. */
static void connect_all(struct weft_engine *engine, int channel)
{
	char address[32], byte = 0;
	int port = 0;

	require(write(channel, &byte, 1) == 1 && read(channel, &port, sizeof(port)) == sizeof(port),
		"starting the peer");
	snprintf(address, sizeof(address), "127.0.0.1:%d", port);
	for (int i = 0; i < CONNECTIONS; i++) {
		struct weft_conn *conn;

		check(weft_connect(engine, address, NULL, &conn));
		check(weft_conn_send(conn, &byte, 1, 0));
		check(weft_conn_recv(conn, &byte, 1, 0, NULL));
	}
}

static void measure(int channel)
{
	struct weft_engine *engine;
	double alone_kib;

	check(weft_engine_open(NULL, &engine));
	printf("idle_engine_cpu %.3f %%\n", cpu_percent());
	alone_kib = resident_kib();
	printf("idle_process_resident %.2f MiB\n", alone_kib / 1024);
	connect_all(engine, channel);
	printf("idle_%d_connections_cpu %.3f %%\n", CONNECTIONS, cpu_percent());
	printf("idle_connection_resident %.1f KiB\n", (resident_kib() - alone_kib) / CONNECTIONS);
	check(weft_engine_close(engine));
}

int main(void)
{
	int ends[2], status;
	pid_t child;

	raise_descriptor_limit();
	require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0, "socketpair");
	child = fork();
	require(child >= 0, "fork");
	close(ends[child != 0]);
	if (child == 0) {
		run_peer(ends[1]);
		return 0;
	}
	measure(ends[0]);
	close(ends[0]);
	return waitpid(child, &status, 0) != child || status != 0;
}

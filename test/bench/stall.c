/*
 * usage: stall CUT MEND
 *
 * The longest wait of a ping-pong during which the shell command CUT takes away the link in use. In
 * CUT, $PORT is the caller's port of the connection's first socket.
 */
#include "on_weft.h"

#include <netinet/in.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	CALLER = 1,
	DESCRIPTORS = 256,
	SETTLE_US = 500000,
	TRIPS_AFTER_CUT = 100,
};

static atomic_bool is_cut;

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void run(char *command)
{
	char *arguments[] = { "sh", "-ec", command, NULL };
	pid_t child;
	int status;

	require(posix_spawn(&child, "/bin/sh", NULL, NULL, arguments, environ) == 0 &&
			waitpid(child, &status, 0) == child && status == 0,
		command);
}

static void export_first_port(void)
{
	for (int fd = 0; fd < DESCRIPTORS; fd++) {
		struct sockaddr_in own = { 0 };
		char port[8];

		if (getsockname(fd, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) }) == 0 &&
		    own.sin_family == AF_INET && own.sin_port) {
			snprintf(port, sizeof(port), "%u", ntohs(own.sin_port));
			setenv("PORT", port, 1);
			return;
		}
	}
}

/* At any phase of the engine's timers. */
static void *cut_later(void *command)
{
	usleep(SETTLE_US + (useconds_t)((long long)(now_ms() * 1e3) % SETTLE_US));
	run(command);
	is_cut = true;
	return NULL;
}

static void echo(void)
{
	for (char goes_on = 1; goes_on;) {
		peer_recv(0, &goes_on, 1, 0);
		peer_wait(1);
		peer_send(0, &goes_on, 1, 0);
		peer_wait(1);
	}
}

static double longest_trip_ms(void)
{
	double longest = 0;

	for (int left = TRIPS_AFTER_CUT; left;) {
		double start = now_ms(), took;
		char goes_on, echoed;

		left -= is_cut;
		goes_on = (char)(left > 0);
		peer_recv(0, &echoed, 1, 0);
		peer_send(1, &goes_on, 1, 0);
		peer_wait(2);
		took = now_ms() - start;
		longest = took > longest ? took : longest;
	}
	return longest;
}

int main(int argc, char **argv)
{
	pthread_t cutter;

	require(argc == 3, "usage: stall CUT MEND");
	if (peer_open() == CALLER) {
		export_first_port();
		require(pthread_create(&cutter, NULL, cut_later, argv[1]) == 0, "pthread_create");
		printf("stall %.0f ms\n", longest_trip_ms());
		require(peer_failovers() == 1, "cutting the link in use");
		fflush(stdout);
		pthread_join(cutter, NULL);
		run(argv[2]);
	} else {
		echo();
	}
	peer_close();
	return 0;
}

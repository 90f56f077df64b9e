/* The adapters build with no flags but those of pkg-config. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "pair.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int children, channel;

void require(int ok, const char *what)
{
	if (!ok) {
		fprintf(stderr, "%s: %s failed\n", program_invocation_short_name, what);
		exit(1);
	}
}

int nth_cpu(int n)
{
	cpu_set_t set;
	int cpu = 0;

	require(sched_getaffinity(0, sizeof(set), &set) == 0 && CPU_COUNT(&set) > n,
		"finding two CPUs");
	while (!CPU_ISSET(cpu, &set) || n-- > 0)
		cpu++;
	return cpu;
}

void keep_to_cpus(int first, int count)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	for (int n = first; n < first + count; n++) {
		const int cpu = nth_cpu(n);

		CPU_SET(cpu, &set);
	}
	require(sched_setaffinity(0, sizeof(set), &set) == 0, "sched_setaffinity");
}

void raise_descriptor_limit(void)
{
	struct rlimit limit;

	require(getrlimit(RLIMIT_NOFILE, &limit) == 0, "getrlimit");
	limit.rlim_cur = limit.rlim_max;
	require(setrlimit(RLIMIT_NOFILE, &limit) == 0, "setrlimit");
}

static void pass_on(const char *from, const char *to)
{
	const char *value = getenv(from);

	if (value && to)
		setenv(to, value, 1);
}

int pair_free_port(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t length = sizeof(address);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	require(fd >= 0 && bind(fd, (struct sockaddr *)&address, length) == 0 &&
			getsockname(fd, (struct sockaddr *)&address, &length) == 0,
		"finding a free port");
	close(fd);
	return ntohs(address.sin_port);
}

int fork_ranks(int size)
{
	for (int rank = 1; rank < size; rank++) {
		pid_t child = fork();

		require(child >= 0, "fork");
		if (child == 0)
			return rank;
	}
	children = size - 1;
	return 0;
}

int pair_fork(const char *port_variable)
{
	int ends[2], rank;

	require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0, "socketpair");
	rank = fork_ranks(2);
	channel = ends[rank];
	close(ends[!rank]);
	keep_to_cpus(rank, 1);
	pass_on(rank ? "BENCH_PORT_1" : "BENCH_PORT_0", port_variable);
	pass_on(rank ? "BENCH_CONFIG_1" : "BENCH_CONFIG_0", "WEFT_CONFIG");
	return rank;
}

void pair_swap(const void *mine, size_t size, void *theirs, size_t capacity)
{
	require(write(channel, mine, size) > 0 && read(channel, theirs, capacity) > 0,
		"reaching the other rank");
}

void pair_join(void)
{
	int status;

	for (; children > 0; children--)
		require(wait(&status) > 0 && status == 0, "another rank");
}

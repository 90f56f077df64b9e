/* What this machine allows between two pinned processes, with no library in the way.
 * Prints "name value unit" lines: with --probe only the cache-line latency, with --tcp only TCP. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	MIB = 1 << 20
};

static cpu_set_t allowed;

static void require(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

static double now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

static void pin_to_nth_cpu(int n)
{
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &allowed) && n-- == 0) {
			cpu_set_t one;
			CPU_ZERO(&one);
			CPU_SET(cpu, &one);
			require(sched_setaffinity(0, sizeof one, &one) == 0, "sched_setaffinity");
			return;
		}
	}
	fputs("floor: needs two CPUs\n", stderr);
	exit(1);
}

/* Returns the child's pid in the parent and 0 in the child, each on its own CPU. */
static pid_t fork_pinned(void)
{
	fflush(stdout);
	pid_t child = fork();
	require(child >= 0, "fork");
	pin_to_nth_cpu(child == 0);
	return child;
}

static void *map(size_t bytes, int sharing)
{
	void *p = mmap(NULL, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
	require(p != MAP_FAILED, "mmap");
	return p;
}

/* Half a round trip of a counter. Offset 0 bounces one cache line; 16 uses one line each way. */
static void cache_line_latency(const char *name, int reply_offset)
{
	const uint64_t rounds = 200000;
	_Atomic uint64_t *ping = map(4096, MAP_SHARED), *pong = ping + reply_offset;
	pid_t child = fork_pinned();
	double start = now();
	for (uint64_t i = 1; i < 2 * rounds; i += 2) {
		if (child)
			atomic_store_explicit(ping, i, memory_order_release);
		while (atomic_load_explicit(child ? pong : ping, memory_order_acquire) !=
		       i + !!child)
			;
		if (!child)
			atomic_store_explicit(pong, i + 1, memory_order_release);
	}
	if (!child)
		_exit(0);
	printf("%s %.1f ns\n", name, (now() - start) / (double)rounds / 2 * 1e9);
	waitpid(child, NULL, 0);
}

/* One core copying 1 MiB again and again: from its own memory, then from another process's. */
static void copy_bandwidth(void)
{
	const int rounds = 5000;
	char *from = memset(map(MIB, MAP_PRIVATE), 1, MIB),
	     *to = memset(map(MIB, MAP_PRIVATE), 2, MIB);
	int hold[2];
	require(pipe(hold) == 0, "pipe");
	pid_t child = fork_pinned();
	if (!child) {
		close(hold[1]);
		_exit(read(hold[0], to, 1) != 0);
	}
	double start = now();
	for (int i = 0; i < rounds; i++) {
		memcpy(to, from, MIB);
		__asm__ volatile("" ::"r"(to) : "memory");
	}
	printf("memcpy_1MiB %.2f GB/s\n", (double)rounds * MIB / (now() - start) / 1e9);
	struct iovec local = { to, MIB }, remote = { from, MIB };
	start = now();
	for (int i = 0; i < rounds; i++)
		require(process_vm_readv(child, &local, 1, &remote, 1, 0) == MIB,
			"process_vm_readv");
	printf("process_vm_readv_1MiB %.2f GB/s\n", (double)rounds * MIB / (now() - start) / 1e9);
	close(hold[1]);
	waitpid(child, NULL, 0);
}

static void spin_recv(int fd, char *buf, size_t bytes)
{
	for (size_t got = 0; got < bytes;) {
		ssize_t n = recv(fd, buf + got, bytes - got, MSG_DONTWAIT);
		require(n != 0, "peer closed");
		got += n > 0 ? (size_t)n : 0;
	}
}

/* Busy-polled loopback TCP: half a round trip of 8 bytes, then a stream of 1 MiB writes. */
static void tcp_loopback(int pings, int writes)
{
	const int on = 1;
	struct sockaddr_in addr = { .sin_family = AF_INET,
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t len = sizeof addr;
	int listener = socket(AF_INET, SOCK_STREAM, 0), fd;
	require(bind(listener, (void *)&addr, len) == 0 && listen(listener, 1) == 0, "listen");
	getsockname(listener, (void *)&addr, &len);
	pid_t child = fork_pinned();
	if (child) {
		fd = socket(AF_INET, SOCK_STREAM, 0);
		require(connect(fd, (void *)&addr, len) == 0, "connect");
	} else {
		fd = accept(listener, NULL, NULL);
	}
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
	char *buf = memset(map(MIB, MAP_PRIVATE), 1, MIB);
	double start = now();
	for (int i = 0; i < pings; i++) {
		if (child)
			require(send(fd, buf, 8, 0) == 8, "send");
		spin_recv(fd, buf, 8);
		if (!child)
			require(send(fd, buf, 8, 0) == 8, "send");
	}
	if (child)
		printf("tcp_latency_8B %.0f ns\n", (now() - start) / pings / 2 * 1e9);
	start = now();
	for (int i = 0; i < writes; i++) {
		if (child)
			require(send(fd, buf, MIB, 0) == MIB, "send");
		else
			spin_recv(fd, buf, MIB);
	}
	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
	printf("tcp_stream_1MiB %.2f GB/s\n", (double)writes * MIB / (now() - start) / 1e9);
}

int main(int argc, char **argv)
{
	require(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "sched_getaffinity");
	if (argc > 1 && strcmp(argv[1], "--tcp") == 0) {
		tcp_loopback(5000, 2000);
		return 0;
	}
	cache_line_latency("two_cache_line_latency", 16);
	if (argc > 1 && strcmp(argv[1], "--probe") == 0)
		return 0;
	cache_line_latency("one_cache_line_latency", 0);
	copy_bandwidth();
	tcp_loopback(100000, 5000);
	return 0;
}

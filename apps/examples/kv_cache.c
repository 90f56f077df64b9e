/*
 * A KV-cache transfer through HCCL's raw interface. A client sends 1 GiB, which the server (the
 * parent) scatters into pages of 64 KiB, 64 for each message. Half way, the client is killed. A
 * second one connects, is told how far the first got, and sends the rest.
 *
 * usage: kv_cache PORT
 */
#include <hccl/hccl_ex.h>

#include <arpa/inet.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PAGE_WORDS = 64 * 1024 / 8,
	PAGES = 16384,
	BATCH_PAGES = 64, /* the most that one receive takes */
	BATCHES = PAGES / BATCH_PAGES,
	WINDOW = 4, /* receives in flight */
};
#define CACHE_BYTES ((size_t)PAGES * PAGE_WORDS * 8)
#define WORD HCCL_DATA_TYPE_UINT64

static HcclAddr server_address;

/* weft's log, on standard error, says why a call failed. */
static void expect(bool holds, const char *what)
{
	if (!holds) {
		fprintf(stderr, "kv_cache: cannot %s\n", what);
		exit(1);
	}
}

static uint64_t *new_cache(void)
{
	uint64_t *cache = malloc(CACHE_BYTES);

	expect(cache && HcclRegisterGlobalMemory(cache, CACHE_BYTES) == 0, "get 1 GiB");
	return cache;
}

static void free_cache(uint64_t *cache)
{
	expect(HcclUnregisterGlobalMemory(cache) == 0, "unregister");
	free(cache);
}

static uint64_t content(size_t word)
{
	return (word + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

/* Stands in for a page allocator: with an odd stride, it returns each page of the pool once. */
static uint64_t *page_for(uint64_t *pool, size_t number)
{
	return pool + number * 5003 % PAGES * PAGE_WORDS;
}

/* These two return false or NULL once the peer has gone. */

static bool await_request(HcclRequest request)
{
	HcclStatus status;
	int finished = 0, index;

	while (!finished) {
		if (HcclRawTestSome(1, &request, &finished, &index, &status) != HCCL_SUCCESS)
			return false;
	}
	return true;
}

static HcclMessage await_message(HcclConn conn)
{
	HcclMessage message = NULL;
	HcclStatus status;
	int found = 0;

	while (!found && HcclRawImprobe(conn, &found, &message, &status) == HCCL_SUCCESS)
		continue;
	return message;
}

static void run_client(void)
{
	static HcclRequest sends[BATCHES];
	uint64_t *cache = new_cache(), first;
	HcclMessage message;
	HcclResult result;
	HcclConn conn;

	for (size_t word = 0; word < CACHE_BYTES / 8; word++)
		cache[word] = content(word);
	expect(HcclRawOpen(&conn) == 0 && HcclRawBind(conn, &server_address) == 0, "bind");
	while ((result = HcclRawConnect(conn, &server_address)) == HCCL_E_AGAIN)
		usleep(1000);
	expect(result == HCCL_SUCCESS, "connect");

	message = await_message(conn);
	expect(message && HcclRawImrecv(&first, 1, WORD, &message, &sends[0]) == 0 &&
		       await_request(sends[0]),
	       "hear where to start");
	for (size_t batch = first; batch < BATCHES; batch++)
		expect(HcclRawIsend(cache + batch * BATCH_PAGES * PAGE_WORDS,
				    BATCH_PAGES * PAGE_WORDS, WORD, conn, &sends[batch]) == 0,
		       "post a send");
	for (size_t batch = first; batch < BATCHES; batch++)
		expect(await_request(sends[batch]), "send");
	expect(HcclRawClose(conn) == 0, "close");
	free_cache(cache);
}

/* Handles do not survive fork(), so the child makes its own. */
static pid_t start_client(void)
{
	pid_t client = fork();

	expect(client >= 0, "fork");
	if (client == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		run_client();
		_exit(0);
	}
	return client;
}

static bool post_batch(HcclConn conn, uint64_t *pool, size_t batch, HcclRequest *request)
{
	HcclMessage message = await_message(conn);
	void *pages[BATCH_PAGES];
	int counts[BATCH_PAGES];

	for (size_t i = 0; i < BATCH_PAGES; i++) {
		pages[i] = page_for(pool, batch * BATCH_PAGES + i);
		counts[i] = PAGE_WORDS;
	}
	return message &&
	       HcclRawImrecvScatter(pages, counts, BATCH_PAGES, WORD, &message, request) == 0;
}

/* Returns how many batches are whole. A `victim` is killed when that is half of them. */
static uint64_t serve(HcclConn listener, uint64_t *pool, uint64_t whole, pid_t victim)
{
	HcclRequest requests[WINDOW];
	uint64_t posted = whole;
	HcclResult result;
	HcclAddr client;
	HcclConn conn;

	while ((result = HcclRawAccept(listener, &client, &conn)) == HCCL_E_AGAIN) {
		expect(waitpid(-1, NULL, WNOHANG) == 0, "keep a client running");
		usleep(1000);
	}
	expect(result == 0 && HcclRawIsend(&whole, 1, WORD, conn, &requests[0]) == 0 &&
		       await_request(requests[0]),
	       "greet a client");
	while (whole < BATCHES) {
		while (posted < BATCHES && posted < whole + WINDOW &&
		       post_batch(conn, pool, posted, &requests[posted % WINDOW]))
			posted++;
		if (posted == whole || !await_request(requests[whole % WINDOW]))
			break;
		if (++whole == BATCHES / 2 && victim)
			expect(kill(victim, SIGKILL) == 0 && wait(NULL) == victim, "kill");
	}
	/* From here on, nothing touches the pages of a receive that did not finish. */
	expect(HcclRawClose(conn) == 0, "close");
	return whole;
}

static bool is_intact(uint64_t *pool)
{
	for (size_t number = 0; number < PAGES; number++) {
		const uint64_t *page = page_for(pool, number);

		for (size_t word = 0; word < PAGE_WORDS; word++) {
			if (page[word] != content(number * PAGE_WORDS + word))
				return false;
		}
	}
	return true;
}

int main(int argc, char **argv)
{
	unsigned long port = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
	uint64_t *pool, whole;
	HcclConn listener;
	int status;

	if (port < 1 || port > UINT16_MAX) {
		fputs("usage: kv_cache PORT\n", stderr);
		return 2;
	}
	server_address = (HcclAddr){ .type = HCCL_ADDR_TYPE_ROCE,
				     .info.tcp = { htonl(INADDR_LOOPBACK), (uint16_t)port } };
	setvbuf(stdout, NULL, _IOLBF, 0);
	expect(HcclRawOpen(&listener) == 0 && HcclRawBind(listener, &server_address) == 0 &&
		       HcclRawListen(listener, 1) == 0,
	       "listen");
	pool = new_cache();

	whole = serve(listener, pool, 0, start_client());
	printf("the client died after %zu of %d pages\n", (size_t)whole * BATCH_PAGES, PAGES);
	start_client();
	whole = serve(listener, pool, whole, 0);
	expect(whole == BATCHES && wait(&status) > 0 && status == 0, "finish the transfer");
	expect(is_intact(pool), "verify the pages");
	printf("the next sent the rest, and all %d pages are right\n", PAGES);

	expect(HcclRawClose(listener) == 0, "close");
	free_cache(pool);
	return 0;
}

/*
 * The transfer of apps/examples/kv_cache.c, beside the same gigabyte sent through weft's raw
 * interface into one piece. The shapes take turns within a run. Forks its second rank, which sends.
 */
#include "on_weft.h"

#include <arpa/inet.h>
#include <hccl/hccl_ex.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
	PAGE_BYTES = 64 << 10,
	PAGES = 16384,
	BATCH_PAGES = 64,
	BATCH_BYTES = BATCH_PAGES * PAGE_BYTES,
	BATCHES = PAGES / BATCH_PAGES,
	TOTAL_BYTES = PAGES * PAGE_BYTES,
	WINDOW = 4,
	TURNS = 3,
	PAGE_STRIDE = 5003,
};

static bool is_sender;
static char *memory;
static HcclConn hccl;
static struct weft_conn *raw;

static void connect_both(int port)
{
	HcclAddr address = { .info.tcp = { htonl(INADDR_LOOPBACK), (uint16_t)port } };
	char text[WEFT_ADDRESS_MAX] = "", theirs[WEFT_ADDRESS_MAX];
	struct weft_listener *listener = NULL;
	HcclResult result;
	HcclConn own;

	check(weft_engine_open(NULL, &engine));
	require(HcclRawOpen(&own) == 0 && HcclRawBind(own, &address) == 0, "HcclRawBind");
	if (!is_sender) {
		require(HcclRawListen(own, 1) == 0, "HcclRawListen");
		check(weft_listen(engine, NULL, NULL, &listener));
		check(weft_listener_address(listener, text, sizeof(text)));
	}
	pair_swap(text, sizeof(text), theirs, sizeof(theirs));
	check(is_sender ? weft_connect(engine, theirs, NULL, &raw)
			: weft_accept(listener, 60000, &raw));
	hccl = own;
	do
		result = is_sender ? HcclRawConnect(own, &address)
				   : HcclRawAccept(own, &address, &hccl);
	while (result == HCCL_E_AGAIN);
	require(result == HCCL_SUCCESS, "an HCCL connection");
}

static char *page_at(size_t number, size_t stride)
{
	return memory + number * stride % PAGES * PAGE_BYTES;
}

static void await_request(HcclRequest request)
{
	HcclStatus status;
	int finished = 0, index;

	while (!finished)
		require(HcclRawTestSome(1, &request, &finished, &index, &status) == 0,
			"a transfer");
}

static HcclRequest post_batch(size_t batch)
{
	void *pages[BATCH_PAGES];
	int counts[BATCH_PAGES], found = 0;
	HcclMessage message;
	HcclRequest request;
	HcclStatus status;

	if (is_sender) {
		require(HcclRawIsend(memory + batch * BATCH_BYTES, BATCH_BYTES, HCCL_DATA_TYPE_INT8,
				     hccl, &request) == 0,
			"HcclRawIsend");
		return request;
	}
	while (!found)
		require(HcclRawImprobe(hccl, &found, &message, &status) == 0, "HcclRawImprobe");
	for (size_t i = 0; i < BATCH_PAGES; i++) {
		pages[i] = page_at(batch * BATCH_PAGES + i, PAGE_STRIDE);
		counts[i] = PAGE_BYTES;
	}
	require(HcclRawImrecvScatter(pages, counts, BATCH_PAGES, HCCL_DATA_TYPE_INT8, &message,
				     &request) == 0,
		"HcclRawImrecvScatter");
	return request;
}

static void move_pages(void)
{
	static HcclRequest posted[BATCHES];
	size_t window = is_sender ? BATCHES : WINDOW;

	for (size_t batch = 0; batch < BATCHES + window; batch++) {
		if (batch >= window)
			await_request(posted[batch - window]);
		if (batch < BATCHES)
			posted[batch] = post_batch(batch);
	}
}

static void move_contiguous(size_t bytes_each)
{
	static struct weft_request *posted[BATCHES];
	size_t count = TOTAL_BYTES / bytes_each;

	for (size_t i = 0; i < count; i++) {
		char *piece = memory + i * bytes_each;

		check(is_sender ? weft_conn_isend(raw, piece, bytes_each, 0, NULL, &posted[i])
				: weft_conn_irecv(raw, piece, bytes_each, 0, NULL, &posted[i]));
	}
	check(weft_waitall(count, posted, WEFT_FOREVER, NULL));
}

static void move_batches(void)
{
	move_contiguous(BATCH_BYTES);
}

static void move_whole(void)
{
	move_contiguous(TOTAL_BYTES);
}

/* Each page starts with its number and the turn's, so that a run which moved nothing fails. */
static double time_shape(void (*move)(void), size_t stride)
{
	static size_t turn;
	struct timespec start, end;
	char byte = 0;

	turn++;
	for (size_t number = 0; is_sender && number < PAGES; number++)
		memcpy(page_at(number, 1), &(size_t){ turn * PAGES + number }, sizeof(size_t));
	pair_swap(&byte, 1, &byte, 1);
	clock_gettime(CLOCK_MONOTONIC, &start);
	move();
	clock_gettime(CLOCK_MONOTONIC, &end);
	for (size_t number = 0; !is_sender && number < PAGES; number++)
		require(!memcmp(page_at(number, stride), &(size_t){ turn * PAGES + number },
				sizeof(size_t)),
			"the right data");
	return (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9;
}

int main(void)
{
	double pages = 0, batches = 0, whole = 0, gigabytes = TURNS * (TOTAL_BYTES / 1e9);
	int port = pair_free_port();

	is_sender = pair_fork("WEFT_VERBS_DEVICES") == 1;
	memory = malloc(TOTAL_BYTES);
	require(memory != NULL, "1 GiB");
	memset(memory, 1, TOTAL_BYTES);
	connect_both(port);
	require(HcclRegisterGlobalMemory(memory, TOTAL_BYTES) == 0, "HcclRegisterGlobalMemory");
	for (int turn = 0; turn < TURNS; turn++) {
		batches += time_shape(move_batches, 1);
		pages += time_shape(move_pages, PAGE_STRIDE);
		whole += time_shape(move_whole, 1);
	}
	if (!is_sender)
		printf("kv_pages %.3f GB/s\nraw_4MiB %.3f GB/s\nraw_1GiB %.3f GB/s\n"
		       "kv_pages/best_raw %.3f ratio\n",
		       gigabytes / pages, gigabytes / batches, gigabytes / whole,
		       (batches < whole ? batches : whole) / pages);
	HcclRawClose(hccl);
	weft_conn_close(raw, WEFT_CLOSE_GRACEFUL);
	pair_join();
	return 0;
}

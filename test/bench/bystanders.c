/*
 * 8-byte latency on one connection of weft's raw interface: alone, beside 1,000 idle connections
 * between the same two engines, and alone again, so that a steady drift cancels out of the ratio.
 * Prints "name value unit" lines.
 */
#include "messages.h"
#include "on_weft.h"

enum {
	BYTES = 8,
	BYSTANDERS = 1000,
	TIMEOUT_MS = 10000,
};

static struct weft_conn *bystanders[BYSTANDERS];

static void accept_bystanders(void)
{
	char address[WEFT_ADDRESS_MAX] = "", byte;
	struct weft_listener *listener;

	check(weft_listen(engine, NULL, NULL, &listener));
	check(weft_listener_address(listener, address, sizeof(address)));
	transfer(0, address, NULL, sizeof(address), TAG_CONTROL);
	for (int i = 0; i < BYSTANDERS; i++)
		check(weft_accept(listener, TIMEOUT_MS, &bystanders[i]));
	check(weft_listener_close(listener));
	for (int i = 0; i < BYSTANDERS; i++)
		check(weft_conn_send(bystanders[i], "", 1, 0));
	for (int i = 0; i < BYSTANDERS; i++)
		check(weft_conn_recv(bystanders[i], &byte, 1, 0, NULL));
}

/* Each carries one round trip, so that nothing is left to be set up lazily. */
static void connect_bystanders(void)
{
	char address[WEFT_ADDRESS_MAX], byte;

	transfer(0, NULL, address, sizeof(address), TAG_CONTROL);
	for (int i = 0; i < BYSTANDERS; i++) {
		check(weft_connect(engine, address, NULL, &bystanders[i]));
		check(weft_conn_wait(bystanders[i], TIMEOUT_MS));
	}
	for (int i = 0; i < BYSTANDERS; i++) {
		check(weft_conn_recv(bystanders[i], &byte, 1, 0, NULL));
		check(weft_conn_send(bystanders[i], &byte, 1, 0));
	}
}

static void close_bystanders(void)
{
	struct weft_peer_info peer = WEFT_PEER_INFO_INIT;

	for (int i = 0; i < BYSTANDERS; i++) {
		check(weft_conn_info(bystanders[i], &peer));
		require(peer.error == 0, "keeping the idle connections open");
	}
	signal_from(0);
	signal_from(1);
	for (int i = 0; i < BYSTANDERS; i++)
		check(weft_conn_close(bystanders[i], WEFT_CLOSE_GRACEFUL));
}

/* The batches that warm up also outlast what opening or closing leaves to be done. */
static double measure(const char *name)
{
	double nanoseconds = seconds_per(ping_pong, BYTES) / 2 * 1e9;

	report(name, nanoseconds, "ns", BYTES);
	return nanoseconds;
}

int main(void)
{
	double before, beside, after;

	raise_descriptor_limit();
	open_messages();
	before = measure("latency_8B_before");
	(rank == 0 ? accept_bystanders : connect_bystanders)();
	beside = measure("latency_8B_beside_1000");
	close_bystanders();
	after = measure("latency_8B_after");
	print_row("beside_1000/alone", beside / ((before + after) / 2), "ratio");
	close_messages();
	return 0;
}

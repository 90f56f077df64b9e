/*
 * The prompt's ports: the engine's, and a last one that stands for shared memory and the kernel's
 * TCP. The workload's traffic is booked to the port that carries its connection's short messages.
 */
#ifndef TESTPMD_PROMPT_PORT_BOOK_H
#define TESTPMD_PROMPT_PORT_BOOK_H

#include "flow.h"

struct tally {
	uint64_t packets, bytes;
};

struct port_page {
	struct tally sent, received; /* packets are the workload's messages */
	struct tally shown_sent, shown_received;
	uint64_t shown_at; /* 0 before the first time */
	bool is_stopped;
};

struct port_book {
	struct weft_engine *engine;
	struct weft_conn *anchor;
	struct ports counters; /* of the engine's; their count is the last port's number */
	struct port_page pages[PORTS_MAX + 1];
};

void port_book_open(struct port_book *book, struct weft_engine *engine, struct weft_conn *anchor);
void port_book_enter(struct port_book *book, struct flow *flows);

static inline size_t port_book_count(const struct port_book *book)
{
	return book->counters.count + 1;
}

/* Each returns false once it has said why it cannot. */
typedef bool (*port_action)(struct port_book *book, size_t port);

bool port_show_summary(struct port_book *book, size_t port);
bool port_show_info(struct port_book *book, size_t port);
bool port_show_stats(struct port_book *book, size_t port);
bool port_show_xstats(struct port_book *book, size_t port);
bool port_clear_stats(struct port_book *book, size_t port);
bool port_stop(struct port_book *book, size_t port);
bool port_start(struct port_book *book, size_t port);

#endif

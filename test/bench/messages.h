/* The buffers and the kinds of row that the two-sided workload files share. */
#ifndef MESSAGES_H
#define MESSAGES_H

#include "measure.h"

#include <stddef.h>

enum {
	BUFFER_BYTES = 8 * MIB
};

struct row {
	const char *name;
	void (*measure)(const char *name, int bytes);
	int bytes;
};

/* Plain heap memory, with a part for each message in flight. */
extern char *out, *in;

/* Opens the peer, and fills `out`. */
void open_messages(void);
void close_messages(void);

/* Measures the wanted rows, and closes the peer. */
void run_rows(const struct row *rows, size_t count);

/* One round trip, which rank 0 starts. */
void ping_pong(int bytes);

/* time_batches(), into a cleared `in`. */
double seconds_per(void (*step)(int), int bytes);

/* Prints a row, once the first `received` bytes of rank 1's `in` have proved right. */
void report(const char *name, double value, const char *unit, int received);

void latency(const char *name, int bytes);
void rate(const char *name, int bytes);
void bandwidth(const char *name, int bytes);

#endif

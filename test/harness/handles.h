/* One handle of every kind, and every function that takes one. */
#ifndef TEST_HARNESS_HANDLES_H
#define TEST_HARNESS_HANDLES_H

#include <weft/weft.h>

enum handle_kind {
	HANDLE_ENGINE,
	HANDLE_LISTENER,
	HANDLE_CONN,
	HANDLE_COMM,
	HANDLE_CQ,
	HANDLE_POLLER,
	HANDLE_REQUEST,
	HANDLE_MESSAGE,
	HANDLE_REGION,
	HANDLE_GRANT,
	HANDLE_WINDOW,
	HANDLE_STREAM,
	HANDLE_RANK_TABLE,
	HANDLE_CONFIG,
	HANDLE_KINDS,
};

struct handles {
	void *of[HANDLE_KINDS];
};

/* Opens an engine and one of everything on it, within this process. */
struct handles open_handles(void);

/* Uses each handle for the last time, and so also proves that it was still good. */
void close_handles(const struct handles *handles);

/* Passes `handle` to each function that takes a `kind`, and checks that all refuse it. */
void check_refused(enum handle_kind kind, void *handle);

#endif

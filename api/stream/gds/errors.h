/* The sticky error and the program's callback. Hold no lock when reporting. */
#ifndef API_STREAM_GDS_ERRORS_H
#define API_STREAM_GDS_ERRORS_H

#include <stdbool.h>

enum {
	NO_PEER = -1,
};

/* The public function that this thread is in, which begins each text. */
extern _Thread_local const char *current_call;

/* Returns `error`. */
__attribute__((format(printf, 3, 4))) int report(int error, int peer, const char *format, ...);

/* Reports `rc` with weft's own explanation if it is negative, and returns it. */
int report_weft(int rc, int peer);

/* The same for a transfer that has failed in the background. */
void report_transfer(int error, int peer, const char *direction);

bool is_in_error_callback(void);

void errors_clear(void);

#endif

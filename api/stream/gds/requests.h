/* Sends and receives. A request's number is its tag, so it may start in any order. */
#ifndef API_STREAM_GDS_REQUESTS_H
#define API_STREAM_GDS_REQUESTS_H

#include <stdbool.h>

/* Whether a send of GPU memory that the host has started is unfinished. */
bool requests_are_copying(void);

#endif

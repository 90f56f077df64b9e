/*
 * The bytes that NCCL carries from a listener to the side that connects; docs/wire.md has their
 * format. `size` is the table's: NCCL_SHORT_HANDLE_BYTES or NCCL_HANDLE_BYTES.
 */
#ifndef API_NCCL_HANDLE_H
#define API_NCCL_HANDLE_H

#include "api/nccl/abi.h"

#include <weft/weft.h>

/* Writes every byte. */
enum nccl_result handle_write(void *handle, size_t size, struct weft_listener *listener);
/* The bytes are untrusted. */
enum nccl_result handle_check(const void *handle, size_t size);
enum nccl_result handle_read(const void *handle, size_t size, char address[WEFT_ADDRESS_MAX]);

/* The caller's copy of a long handle remembers the connection that is under way; at first, NULL. */
struct weft_conn *handle_attempt(const void *handle);
void handle_set_attempt(void *handle, struct weft_conn *conn);

#endif

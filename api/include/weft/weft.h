/**
 * weft: messages between processes, over shared memory and the network.
 *
 * Open an engine (engine.h), then either a communicator of numbered ranks (comm.h) or raw
 * connections (raw.h). Posting a send or a receive gives a request (request.h), which you test,
 * wait for, or have reported to a callback or a completion queue (cq.h). Both interfaces also
 * read and write a peer's registered memory (region.h), fastest when weft allocated it (memory.h).
 * A communicator has collectives (collective.h), windows (window.h) and ordered streams (stream.h)
 * as well, and can start from a rank table (rank_table.h). Buffers may be on a GPU (gpu.h).
 *
 * These rules hold for every function:
 *
 * Results. Zero or a count on success, a negative errno on failure. weft_last_error() then says
 * what failed and what to change. Besides the errors that a function lists, any may return:
 *   -EINVAL   a bad argument
 *   -EBADF    a handle that is closed, stale, of another kind, or inherited through fork()
 *   -ENOMEM   no memory
 *   -EDEADLK  the call would block inside a callback or poller
 *
 * Handles. The pointers that weft returns are opaque values. They are checked on every use and
 * must never be dereferenced or freed.
 *
 * Threads. Any thread may call any function at any time, unless its description says otherwise.
 * The operations that one thread posts start in the order it posted them. A thread must not be
 * cancelled (pthread_cancel) while it is in a call.
 *
 * Options. An options or info struct starts with its own size, so that it can grow. Start from
 * its _INIT macro. A NULL options pointer means the defaults. Options that this library does not
 * know give -EOPNOTSUPP.
 *
 * Timeouts. In milliseconds; 0 does not wait, and WEFT_FOREVER waits without limit.
 */
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include <weft/collective.h>
#include <weft/comm.h>
#include <weft/config.h>
#include <weft/cq.h>
#include <weft/engine.h>
#include <weft/gpu.h>
#include <weft/memory.h>
#include <weft/port.h>
#include <weft/rank_table.h>
#include <weft/raw.h>
#include <weft/region.h>
#include <weft/request.h>
#include <weft/stream.h>
#include <weft/types.h>
#include <weft/window.h>

#endif

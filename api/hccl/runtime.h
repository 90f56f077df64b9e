/* What the whole facade shares: the engine, and how failures are reported. */
#ifndef API_HCCL_RUNTIME_H
#define API_HCCL_RUNTIME_H

#include "engine/base/compiler.h"

#include <hccl/hccl_weft.h>
#include <stdbool.h>
#include <weft/weft.h>

/* The process's shared engine. It stays open, so that no close has to wait for it. */
HcclResult runtime_engine(struct weft_engine **engine);

/* When a wait for other ranks that starts now should give up, for runtime_time_left(). */
int64_t runtime_start_deadline(void);
/* In milliseconds, and never negative. */
int runtime_time_left(int64_t deadline);

/* Each exported function starts with this, so that the log can name it. */
#define BEGIN_CALL() (current_call = __func__)
extern _Thread_local const char *current_call;

void log_call(enum weft_log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

/* Evaluates to `code`, after logging why. */
#define refuse(code, ...) (log_call(WEFT_LOG_ERROR, __VA_ARGS__), (code))
#define refuse_null(name) refuse(HCCL_E_PTR, "%s is NULL", name)
#define refuse_memory() refuse(HCCL_E_MEMORY, "no memory")

/* Refuses weft's callbacks and pollers: whoever has a lock here may be waiting for their lane. */
HcclResult runtime_may_lock(void);

/* Translates the result of a call into weft, and logs weft_last_error() if it failed. */
HcclResult translate(int rc);
/* The same for a wait for ranks to do their part, to which one that was never there is late. */
HcclResult translate_meeting(int rc);

/* Whether the error says that a peer has gone, or cannot be reached. */
bool is_loss(int rc);
/* Whether it says that nobody is there, who may yet come. */
bool is_absence(int rc);

#endif

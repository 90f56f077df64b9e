/* Speaking through NCCL's logger, and turning weft's errors into NCCL's. */
#ifndef API_NCCL_LOG_H
#define API_NCCL_LOG_H

#include "api/nccl/abi.h"

/* NULL means standard error, for warnings alone. */
void log_set_logger(nccl_logger *logger);
/* Has the engine's log go there too, unless the program has a handler of its own; and undoes it. */
void log_attach(void);
void log_detach(void);

__attribute__((format(printf, 1, 2))) void log_info(const char *format, ...);
__attribute__((format(printf, 3, 4), cold)) void log_warning_at(const char *file, int line,
								const char *format, ...);
#define log_warning(...) log_warning_at(__FILE__, __LINE__, __VA_ARGS__)

/* Evaluates to `result`, after saying why. */
#define refuse(result, ...) (log_warning(__VA_ARGS__), (result))
#define refuse_memory() refuse(NCCL_SYSTEM_ERROR, "out of memory")

/* Logs why the call that returned `error` failed at `what`. */
__attribute__((cold)) enum nccl_result log_failure(int error, const char *what);

#endif

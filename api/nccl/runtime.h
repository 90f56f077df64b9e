/*
 * The plugin's hold on an engine. Contexts, listeners and comms use it, and it ends with the last
 * of them, so that nothing is left when NCCL unloads the plugin. Closing an engine lingers for its
 * peers, which NCCL's threads must not, so another thread does that.
 */
#ifndef API_NCCL_RUNTIME_H
#define API_NCCL_RUNTIME_H

#include "api/nccl/environment.h"

struct runtime {
	/* Fixed. */
	struct weft_engine *engine;
	struct policy policy;

	unsigned int users;
	bool has_reaper; /* which will end it, if it is unused by then */
};

/*
 * Reads the settings and lists the devices, unless the plugin is in use. `is_counted` says that
 * NCCL will give the runtime back through finalize.
 */
enum nccl_result runtime_init(nccl_logger *logger, bool is_counted, struct runtime **held);
/* Opens an engine again if need be, with the settings of the last runtime_init(). */
enum nccl_result runtime_hold(struct runtime **held);
/* For a caller that has it already. */
void runtime_hold_again(struct runtime *runtime);

/* Never waits. An unused runtime stays a moment, in case it is wanted again. */
void runtime_release(struct runtime *runtime);
/* Waits a bounded time for an unused runtime to end. */
void runtime_finish(struct runtime *runtime);

#endif

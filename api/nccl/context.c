#include "api/nccl/context.h"

#include "api/nccl/lock.h"
#include "api/nccl/log.h"

#include <stdlib.h>

void member_move(struct member *member, struct members *list)
{
	if (member->list)
		TAILQ_REMOVE(member->list, member, node);
	member->list = list;
	if (list)
		TAILQ_INSERT_TAIL(list, member, node);
}

void member_join(struct member *member, struct context *context, struct members *list,
		 struct runtime *runtime, nccl_close_v2 *close)
{
	*member = (struct member){ .context = context, .runtime = runtime, .close = close };
	plugin_lock();
	member_move(member, list);
	plugin_unlock();
}

void member_leave(struct member *member)
{
	plugin_lock();
	member_move(member, NULL);
	plugin_unlock();
	runtime_release(member->runtime);
}

static void close_all(struct members *list)
{
	for (;;) {
		struct member *member;

		plugin_lock();
		member = TAILQ_FIRST(list);
		plugin_unlock();
		if (!member)
			return;
		member->close(member);
	}
}

enum nccl_result context_check_class(int traffic_class)
{
	if (traffic_class >= NCCL_UNSET && traffic_class <= UINT8_MAX)
		return NCCL_SUCCESS;
	return refuse(NCCL_INVALID_ARGUMENT,
		      "a communicator's trafficClass is from 0 to 255, not %d", traffic_class);
}

enum nccl_result context_open(nccl_logger *logger, int traffic_class, void **opened)
{
	struct context *context;
	enum nccl_result result;

	*opened = NULL;
	log_set_logger(logger);
	result = context_check_class(traffic_class);
	if (result)
		return result;
	context = malloc(sizeof(*context));
	if (!context)
		return refuse_memory();
	*context = (struct context)STANDING_CONTEXT(*context, NCCL_HANDLE_BYTES, false);
	context->traffic_class = traffic_class;
	result = runtime_init(logger, true, &context->runtime);
	if (result)
		free(context);
	else
		*opened = context;
	return result;
}

static void finish(struct context *context, struct runtime *runtime)
{
	close_all(&context->connecting);
	close_all(&context->open);
	runtime_finish(runtime);
}

enum nccl_result context_close(void *object)
{
	struct context *context = object;

	if (context)
		finish(context, context->runtime);
	free(context);
	return NCCL_SUCCESS;
}

enum nccl_result context_share(struct context *context, nccl_logger *logger)
{
	struct runtime *runtime, *earlier;
	enum nccl_result result = runtime_init(logger, true, &runtime);

	if (result)
		return result;
	/* One hold serves all. The earlier one is the same runtime's, except in a child of fork().
	 */
	plugin_lock();
	earlier = context->runtime;
	context->inits = earlier == runtime ? context->inits + 1 : 1;
	context->runtime = runtime;
	plugin_unlock();
	if (earlier)
		runtime_release(earlier);
	return NCCL_SUCCESS;
}

enum nccl_result context_unshare(struct context *context)
{
	struct runtime *runtime = NULL;

	plugin_lock();
	if (context->inits && !--context->inits) {
		runtime = context->runtime;
		context->runtime = NULL;
	}
	plugin_unlock();
	if (runtime)
		finish(context, runtime);
	return NCCL_SUCCESS;
}

#include "api/core/arguments.h"

#include "engine/engine.h"
#include "engine/progress/event_queue.h"
#include "engine/setup/listener.h"

_Static_assert((int)WEFT_EVENT_ACCEPT == EVENT_ACCEPT && (int)WEFT_EVENT_CONNECT == EVENT_CONNECT &&
		       (int)WEFT_EVENT_DISCONNECT == EVENT_DISCONNECT,
	       "event types");

int weft_cq_create(struct weft_engine *opaque, struct weft_cq **cq)
{
	struct engine *engine = engine_get(to_handle(opaque));
	uint64_t handle = 0;
	int rc;

	if (!engine)
		return -EBADF;
	rc = cq ? event_queue_create(engine->setup.manual_engine, &handle) : refuse_null("cq");
	engine_put(engine);
	if (cq)
		*cq = to_opaque(handle);
	return rc;
}

int weft_cq_destroy(struct weft_cq *cq)
{
	struct caller *self = caller_self();

	return self ? event_queue_destroy(self, to_handle(cq), listener_drop_event) : -ENOMEM;
}

int weft_cq_fd(struct weft_cq *cq)
{
	return event_queue_fd(to_handle(cq));
}

static void event_fill(struct weft_event *event, const struct request *request)
{
	*event = (struct weft_event){ .type = WEFT_EVENT_COMPLETION };
	status_fill(&event->status, request);
	if (request->error)
		request_explain(request);
	if (request->operation != OP_EVENT)
		return;
	event->type = request->event.type;
	event->listener = to_opaque(request->event.listener);
	if (handle_kind(request->subject) == HANDLE_COMM)
		event->comm = to_opaque(request->subject);
	else
		event->conn = to_opaque(request->subject);
}

int weft_cq_read(struct weft_cq *cq, struct weft_event *events, size_t capacity, int timeout_ms)
{
	struct caller *self = caller_self();
	struct list taken;
	int count;

	if (!self)
		return -ENOMEM;
	if (!events || !capacity)
		return fail(-EINVAL, "there is no room for an event");
	count = event_queue_take(self, to_handle(cq), &taken, capacity, timeout_ms);
	list_for_each(node, &taken) {
		struct request *request = container_of(node, struct request, node);

		event_fill(events++, request);
		request_free(self, request);
	}
	return count;
}

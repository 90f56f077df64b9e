#include "engine/setup/listener.h"

#include "engine/progress/event_queue.h"
#include "engine/setup/route.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

int listener_create_on(struct port *port, const struct token *token, struct listener **created)
{
	struct listener *listener = calloc(1, sizeof(*listener));

	if (!listener)
		return fail(-ENOMEM, "no memory for a listener");
	listener->port = port;
	listener->token = *token;
	listener->token_name = token_name(token);
	listener->hosts = UINT_MAX;
	list_append(&port->listeners, &listener->node);
	*created = listener;
	return 0;
}

int listener_create(struct setup *setup, const struct binding *binding, const struct token *token,
		    struct listener **created)
{
	struct port *port;
	int rc = port_open(setup, binding, &port);

	if (rc == 0)
		rc = listener_create_on(port, token, created);
	if (rc == -ENOMEM)
		port_close_unused(setup);
	return rc;
}

void listener_format_address(const struct listener *listener, char text[ADDRESS_TEXT_MAX])
{
	const struct port *port = listener->port;
	const struct settings *settings = port->setup->settings;
	struct address address = { .port = port->number,
				   .token = listener->token,
				   .incarnation = port->setup->incarnation };

	for (unsigned int i = 0; i < port->host_count; i++) {
		if (listener->hosts >> i & 1)
			net_format_host(&port->hosts[i], address.hosts[address.host_count++]);
	}
	if (*settings->tcp.advertise) {
		memcpy(address.hosts[0], settings->tcp.advertise, HOST_NAME_BYTES);
		address.host_count = 1;
	}
	address_format(&address, text);
}

void listener_drop_event(const struct request *event)
{
	if (event->operation == OP_EVENT && event->event.type == EVENT_ACCEPT)
		endpoint_abandon(event->subject, CLOSE_FORCE);
}

static void deliver_or_drop(struct request *event)
{
	if (event_queue_offer(event))
		return;
	listener_drop_event(event);
	request_free(this_caller, event);
}

struct request *listener_accept_event(struct listener *listener, uint64_t conn)
{
	uint64_t queue = listener->accept_queue ? listener->accept_queue : listener->options.queue;
	struct request *event = event_bind(request_reserve(OP_EVENT), queue, EVENT_ACCEPT, conn,
					   listener->options.user_data);

	if (!event)
		return NULL;
	event->event.listener = listener->handle;
	event->continuation = deliver_or_drop;
	if (listener->accept_queue)
		atomic_fetch_add(&listener->waiting, 1);
	return event;
}

/* A raw listener's handle has been revoked, and goes with this. */
void listener_destroy(struct listener *listener)
{
	struct caller *self = caller_self();

	setup_abort_jobs(listener->port->setup, listener);
	list_remove(&listener->node);
	listener->port = NULL;
	if (listener->accept_queue && self)
		event_queue_destroy(self, listener->accept_queue, listener_drop_event);
	if (listener->handle)
		handle_put(listener->handle);
	else
		free(listener);
}

static int publish(struct setup *setup, struct listener *listener)
{
	int rc = listener->options.queue
			 ? 0
			 : event_queue_create(setup->manual_engine, &listener->accept_queue);

	if (rc < 0)
		return rc;
	listener->hosts = route_choose_hosts(setup->settings, &listener->options.steering,
					     listener->port->hosts, listener->port->host_count);
	listener->port_number = listener->port->number;
	listener_format_address(listener, listener->address);
	listener->handle = handle_create(HANDLE_LISTENER, listener, NULL, free);
	return listener->handle ? 0 : fail(-ENOMEM, "no memory for a listener");
}

int listener_open(struct setup *setup, uint64_t engine, const char *address,
		  const struct party_options *options, unsigned int backlog, uint64_t *handle)
{
	struct listener *listener = NULL;
	struct binding binding;
	struct token token;
	int rc = binding_prepare(&binding, setup->settings, address);

	token_from_secret(&token, options->secret);
	if (rc == 0 && !address)
		rc = token_random(&token);
	if (rc == 0)
		rc = setup_enter(setup);
	if (rc < 0)
		return rc;

	rc = party_check_options(setup, options);
	if (rc == 0)
		rc = listener_create(setup, &binding, &token, &listener);
	if (rc == 0) {
		listener->engine = engine;
		listener->options = *options;
		listener->options.secret = NULL;
		listener->backlog = backlog;
		rc = publish(setup, listener);
	}
	if (rc == 0) {
		*handle = listener->handle;
	} else if (listener) {
		listener_destroy(listener);
		port_close_unused(setup);
	}
	setup_leave(setup);
	return rc;
}

int listener_close(struct setup *setup, uint64_t handle)
{
	struct listener *listener;
	int rc = setup_enter(setup);

	if (rc < 0)
		return rc;
	listener = handle_revoke(handle, HANDLE_LISTENER);
	if (listener)
		listener_destroy(listener);
	port_close_unused(setup);
	setup_leave(setup);
	return listener ? 0 : handle_refuse(HANDLE_LISTENER);
}

void listener_close_all(struct setup *setup)
{
	list_for_each(entry, &setup->ports) {
		list_for_each(node, &container_of(entry, struct port, node)->listeners) {
			struct listener *listener = container_of(node, struct listener, node);

			if (listener->handle && handle_revoke(listener->handle, HANDLE_LISTENER))
				listener_destroy(listener);
		}
	}
	port_close_unused(setup);
}

static int take_connection(struct caller *self, struct listener *listener, int timeout_ms,
			   uint64_t *conn)
{
	struct request *event;
	struct list taken;
	int rc;

	if (!listener->accept_queue)
		return fail(-EINVAL, "this listener reports its connections to a completion queue");
	rc = event_queue_take(self, listener->accept_queue, &taken, 1, timeout_ms);
	if (rc == -EBADF)
		return handle_refuse(HANDLE_LISTENER);
	if (rc <= 0)
		return rc ? rc : fail(-EAGAIN, "no connection has come");
	event = container_of(taken.next, struct request, node);
	*conn = event->subject;
	request_free(self, event);
	atomic_fetch_sub(&listener->waiting, 1);
	return 0;
}

int listener_accept(struct caller *self, uint64_t handle, int timeout_ms, uint64_t *conn)
{
	struct listener *listener = handle_get(handle, HANDLE_LISTENER);
	int rc;

	if (!listener)
		return handle_refuse(HANDLE_LISTENER);
	rc = take_connection(self, listener, timeout_ms, conn);
	handle_put(handle);
	return rc;
}

#include "api/core/arguments.h"

#include "engine/engine.h"
#include "engine/setup/listener.h"

enum {
	DEFAULT_BACKLOG = 4096
};

int weft_listen(struct weft_engine *opaque, const char *address,
		const struct weft_listen_options *theirs, struct weft_listener **listener)
{
	struct weft_listen_options options;
	struct party_options accepted;
	struct engine *engine;
	uint64_t handle = 0;
	int rc;

	if (!listener)
		return refuse_null("listener");
	*listener = NULL;
	rc = options_read(&options, sizeof(options), theirs);
	if (rc < 0)
		return rc;
	if (options.reserved)
		return fail(-EOPNOTSUPP, "an option is newer than weft %s", weft_version());
	engine = engine_get(to_handle(opaque));
	if (!engine)
		return -EBADF;
	accepted = party_options(options.token, options.cq, options.user_data, options.lane);
	rc = steering_read(&accepted.steering, &engine->setup, options.ports, options.flags, 0);
	if (rc == 0)
		rc = listener_open(&engine->setup, engine->handle, address, &accepted,
				   options.backlog ? options.backlog : DEFAULT_BACKLOG, &handle);
	engine_put(engine);
	*listener = to_opaque(handle);
	return rc;
}

/* What the facade needs of a listener never changes, so a copy serves. */
static int describe(struct weft_listener *opaque, uint64_t *engine, int *port, char *address)
{
	const struct listener *listener = handle_get(to_handle(opaque), HANDLE_LISTENER);

	if (!listener)
		return handle_refuse(HANDLE_LISTENER);
	*engine = listener->engine;
	*port = listener->port_number;
	if (address)
		memcpy(address, listener->address, ADDRESS_TEXT_MAX);
	handle_put(to_handle(opaque));
	return 0;
}

int weft_listener_address(struct weft_listener *listener, char *address, size_t size)
{
	char text[ADDRESS_TEXT_MAX];
	uint64_t engine;
	size_t length;
	int port, rc = describe(listener, &engine, &port, text);

	if (rc < 0)
		return rc;
	if (!address)
		return refuse_null("address");
	length = strlen(text);
	if (length >= size)
		return fail(-ERANGE, "the address needs %zu bytes", length + 1);
	memcpy(address, text, length + 1);
	return (int)length;
}

int weft_listener_port(struct weft_listener *listener)
{
	uint64_t engine;
	int port = 0, rc = describe(listener, &engine, &port, NULL);

	return rc < 0 ? rc : port;
}

int weft_listener_close(struct weft_listener *listener)
{
	struct engine *engine;
	uint64_t engine_handle = 0;
	int port, rc = describe(listener, &engine_handle, &port, NULL);

	if (rc < 0)
		return rc;
	engine = engine_get(engine_handle);
	if (!engine)
		return -EBADF;
	rc = listener_close(&engine->setup, to_handle(listener));
	engine_put(engine);
	return rc;
}

int weft_accept(struct weft_listener *listener, int timeout_ms, struct weft_conn **conn)
{
	struct caller *self = caller_self();
	uint64_t handle = 0;
	int rc;

	if (!conn)
		return refuse_null("conn");
	rc = self ? listener_accept(self, to_handle(listener), timeout_ms, &handle) : -ENOMEM;
	*conn = to_opaque(handle);
	return rc;
}

#include "engine/setup/port.h"

#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "engine/setup/address.h"
#include "engine/setup/greeter.h"
#include "engine/setup/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/epoll.h>

/* Without a free descriptor the socket stays ready, so it is left alone for this long. */
#define ACCEPT_PAUSE (100 * MILLISECOND)

enum {
	ACCEPTS_PER_EVENT = 32,
	KERNEL_BACKLOG = 4096,
	EPHEMERAL_TRIES = 16
};

static int list_interfaces(struct binding *binding, const struct settings *settings, int family)
{
	struct net_interface found[NET_ADDRESSES_MAX];
	int count = net_interfaces(&settings->tcp.interfaces, found);

	for (int i = 0; i < count; i++) {
		if (family == AF_UNSPEC || found[i].address.any.sa_family == family)
			binding->public[binding->public_count++] = found[i].address;
	}
	if (count >= 0 && !binding->public_count)
		return fail(-EADDRNOTAVAIL, "no interface in tcp.interfaces has an IPv4 address");
	return count < 0 ? count : 0;
}

/* "Every interface" means those that tcp.interfaces selects. */
static int bind_everywhere(struct binding *binding, const struct settings *settings, int family)
{
	int rc = list_interfaces(binding, settings, family);

	binding->local_count = 0;
	if (settings->tcp.interfaces.count) {
		memcpy(binding->local, binding->public, sizeof(binding->local));
		binding->local_count = binding->public_count;
	} else {
		net_parse_host(family == AF_INET ? "0.0.0.0" : "::",
			       &binding->local[binding->local_count++]);
	}
	return rc;
}

/* Debian maps a host's own name to 127.0.1.1, where no other host could reach it. */
static bool is_loopback_by_accident(const struct binding *binding, const char *host)
{
	union net_address numeric;

	for (unsigned int i = 0; i < binding->local_count; i++) {
		if (!net_is_loopback(&binding->local[i]))
			return false;
	}
	return !net_parse_host(host, &numeric) && !strcasestr(host, "localhost") &&
	       !strcasestr(host, "loopback");
}

int binding_prepare(struct binding *binding, const struct settings *settings, const char *text)
{
	struct address address;
	const char *host = address.hosts[0];
	int rc = text ? address_parse(&address, text) : 0;

	*binding = (struct binding){ .shared = !text, .port = text ? address.port : 0 };
	if (rc < 0)
		return rc;
	if (!text || !strcmp(host, "*"))
		return bind_everywhere(binding, settings, AF_UNSPEC);

	rc = net_resolve(host, binding->local);
	if (rc < 0)
		return rc;
	binding->local_count = (unsigned int)rc;
	if (net_is_wildcard(&binding->local[0]))
		return bind_everywhere(binding, settings,
				       binding->local[0].any.sa_family == AF_INET ? AF_INET
										  : AF_UNSPEC);
	if (name_list_is_auto(&settings->tcp.interfaces) &&
	    is_loopback_by_accident(binding, host)) {
		log_write(LOG_INFO, "%s resolves to loopback here, so listening on every interface",
			  host);
		return bind_everywhere(binding, settings, AF_UNSPEC);
	}
	return 0;
}

static void accept_ready(struct job *job)
{
	struct port_socket *socket = container_of(job, struct port_socket, job);

	for (int i = 0; i < ACCEPTS_PER_EVENT; i++) {
		struct sockaddr_storage peer;
		int fd = fd_accept(socket->fd, &peer);

		if (fd >= 0) {
			greeter_start(socket->port, fd, &peer);
		} else if (errno == EAGAIN || (errno == EMFILE && i > 0)) {
			/* EMFILE comes even if nobody waits. If somebody does, so does an event. */
			return;
		} else if (errno == EMFILE && greeter_evict(job->setup)) {
			continue;
		} else if (errno != ECONNABORTED && errno != EINTR) {
			fail_errno("accepting on port %u", socket->port->number);
			log_write(LOG_WARN, "%s", failure_text());
			job_unwatch(job);
			job_set_deadline(job, clock_now() + ACCEPT_PAUSE);
			return;
		}
	}
}

static void resume_accepting(struct job *job)
{
	if (job_watch(job, container_of(job, struct port_socket, job)->fd, EPOLLIN) < 0)
		job_set_deadline(job, clock_now() + ACCEPT_PAUSE);
}

static void close_socket(struct job *job)
{
	struct port_socket *socket = container_of(job, struct port_socket, job);

	job_end(job);
	shutdown(socket->fd, SHUT_RDWR);
	fd_close(&socket->fd);
}

static const struct job_ops socket_ops = { accept_ready, resume_accepting, close_socket };

static int listen_at(union net_address *address)
{
	struct sockaddr_storage bound;
	socklen_t length = sizeof(bound);
	const int on = 1, off = 0;
	int fd = fd_socket(address->any.sa_family, SOCK_STREAM), rc;
	char text[NET_TEXT_MAX];

	if (fd < 0 && errno == EAFNOSUPPORT && net_is_wildcard(address)) {
		uint16_t number = net_port(address);

		net_parse_host("0.0.0.0", address);
		net_set_port(address, number);
		fd = fd_socket(AF_INET, SOCK_STREAM);
	}
	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
	    (address->any.sa_family == AF_INET ||
	     setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off)) == 0) &&
	    bind(fd, &address->any, net_length(address)) == 0 && listen(fd, KERNEL_BACKLOG) == 0 &&
	    getsockname(fd, (struct sockaddr *)&bound, &length) == 0) {
		net_from_socket(address, &bound);
		return fd;
	}
	rc = fail_errno("listening on %s", net_format(address, text));
	fd_close(&fd);
	return rc;
}

static int add_socket(struct port *port, union net_address address)
{
	struct port_socket *socket = &port->sockets[port->socket_count];

	net_set_port(&address, port->number);
	*socket = (struct port_socket){ .port = port, .fd = listen_at(&address) };
	if (socket->fd < 0)
		return socket->fd;
	port->number = net_port(&address);
	port->hosts[port->socket_count++] = address;
	job_start(&socket->job, port->setup, &socket_ops, port);
	return job_watch(&socket->job, socket->fd, EPOLLIN);
}

static int bind_all(struct port *port, const struct binding *binding, uint16_t number)
{
	int rc = 0;

	port->number = number;
	port->socket_count = 0;
	for (unsigned int i = 0; i < binding->local_count; i++) {
		rc = add_socket(port, binding->local[i]);
		/* An IPv6 address may be listed while it is still tentative. */
		if (rc == -EADDRNOTAVAIL || rc == -EAFNOSUPPORT)
			rc = port->socket_count ? 0 : rc;
		else if (rc < 0)
			break;
	}
	if (rc < 0)
		setup_abort_jobs(port->setup, port);
	return rc;
}

/* Processes start at different places in the range, so that they do not all try the same ports. */
static int bind_any(struct port *port, const struct binding *binding)
{
	struct port_range range = port->setup->settings->tcp.port_range;
	unsigned int count = range.first ? range.last - range.first + 1U : EPHEMERAL_TRIES;
	unsigned int start = port->setup->incarnation.bytes[0] * count / 256;
	int rc = -EADDRINUSE;

	for (unsigned int i = 0; i < count && rc == -EADDRINUSE; i++)
		rc = bind_all(port, binding, range.first ? range.first + (start + i) % count : 0);
	if (rc == -EADDRINUSE && range.first)
		return fail(rc, "every port of tcp.port_range (%u-%u) is taken; widen it",
			    range.first, range.last);
	return rc;
}

static int bind_port(struct port *port, const struct binding *binding)
{
	return binding->port ? bind_all(port, binding, binding->port) : bind_any(port, binding);
}

static void port_close(struct port *port)
{
	sessions_forget_port(port);
	setup_abort_jobs(port->setup, port);
	list_remove(&port->node);
	free(port);
}

static bool has_no_listener(const struct port *port)
{
	return port != port->setup->shared_port && list_is_empty(&port->listeners);
}

/* Closes a port that is open only for links that join, and has a number that `binding` wants. */
static bool make_way(struct setup *setup, const struct binding *binding)
{
	struct port_range range = binding->port
					  ? (struct port_range){ binding->port, binding->port }
					  : setup->settings->tcp.port_range;

	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a port that is freed has left the list */
	list_for_each(node, &setup->ports) {
		struct port *port = container_of(node, struct port, node);

		if (has_no_listener(port) && port->number >= range.first &&
		    port->number <= range.last) {
			port_close(port);
			return true;
		}
	}
	return false;
}

int port_open(struct setup *setup, const struct binding *binding, struct port **opened)
{
	struct port *port = binding->shared ? setup->shared_port : NULL;
	int rc;

	if (port) {
		*opened = port;
		return 0;
	}
	port = calloc(1, sizeof(*port));
	if (!port)
		return fail(-ENOMEM, "no memory for a port");
	port->setup = setup;
	list_init(&port->listeners);
	rc = bind_port(port, binding);
	while (rc == -EADDRINUSE && make_way(setup, binding))
		rc = bind_port(port, binding);
	if (rc < 0) {
		free(port);
		return rc;
	}

	port->host_count = port->socket_count;
	if (net_is_wildcard(&port->hosts[0])) {
		memcpy(port->hosts, binding->public, sizeof(port->hosts));
		port->host_count = binding->public_count;
	}
	list_append(&setup->ports, &port->node);
	sessions_adopt(port);
	if (binding->shared)
		setup->shared_port = port;
	*opened = port;
	return 0;
}

void port_close_unused(struct setup *setup)
{
	list_for_each(node, &setup->ports) {
		struct port *port = container_of(node, struct port, node);

		if (has_no_listener(port) && !port->sessions)
			port_close(port);
	}
}

void port_close_all(struct setup *setup)
{
	setup->shared_port = NULL;
	list_for_each(node, &setup->ports)
		port_close(container_of(node, struct port, node));
}

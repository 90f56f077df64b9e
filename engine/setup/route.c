#include "engine/setup/route.h"

#include "engine/base/fd.h"
#include "engine/setup/terms.h"

#include <errno.h>

struct interfaces {
	int count, named; /* the named ones come first */
	struct net_interface list[NET_ADDRESSES_MAX];
};

static void find_interfaces(const struct settings *settings, const struct steering *steering,
			    struct interfaces *ours)
{
	struct net_interface *list = ours->list;

	ours->count = net_interfaces(&settings->tcp.interfaces, list);
	ours->named = 0;
	for (int i = 0; i < ours->count; i++) {
		struct net_interface interface = list[i];

		if (!steering_names_interface(steering, interface.name))
			continue;
		memmove(&list[ours->named + 1], &list[ours->named],
			(size_t)(i - ours->named) * sizeof(interface));
		list[ours->named++] = interface;
	}
}

unsigned int route_choose_hosts(const struct settings *settings, const struct steering *steering,
				const union net_address *hosts, unsigned int count)
{
	struct interfaces ours = { 0 };
	unsigned int chosen = 0;

	if (steering->interface_count)
		find_interfaces(settings, steering, &ours);
	for (unsigned int host = 0; host < count; host++) {
		for (int i = 0; i < ours.named; i++)
			chosen |= (unsigned int)net_same_host(&ours.list[i].address, &hosts[host])
				  << host;
	}
	return chosen ? chosen : (1U << count) - 1;
}

static const struct net_interface *facing(const struct interfaces *ours,
					  const union net_address *address)
{
	for (int i = 0; i < ours->count; i++) {
		if (net_in_subnet(address, &ours->list[i].address, ours->list[i].prefix_bits))
			return &ours->list[i];
	}
	return NULL;
}

static void put_faced_first(const struct interfaces *ours, union net_address *addresses,
			    unsigned int count)
{
	unsigned int near = 0;

	for (unsigned int i = 0; i < count; i++) {
		union net_address address = addresses[i];

		if (!facing(ours, &address))
			continue;
		memmove(&addresses[near + 1], &addresses[near], (i - near) * sizeof(address));
		addresses[near++] = address;
	}
}

void route_order(const struct settings *settings, const struct steering *steering,
		 union net_address *addresses, unsigned int count)
{
	struct interfaces ours;

	if (count < 2)
		return;
	find_interfaces(settings, steering, &ours);
	put_faced_first(&ours, addresses, count);
	ours.count = ours.named;
	put_faced_first(&ours, addresses, count);
}

static bool shares_interface(const struct interfaces *ours, const struct net_interface *interface,
			     const union net_address *addresses, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		const struct net_interface *other = facing(ours, &addresses[i]);

		if (other && !strcmp(other->name, interface->name))
			return true;
	}
	return false;
}

static void add_rails(const struct interfaces *ours, const struct letter *welcome, enum field field,
		      struct rails *rails)
{
	struct field_value value;
	char host[NET_TEXT_MAX];

	for (size_t cursor = 0;
	     rails->count < NET_ADDRESSES_MAX && letter_next(welcome, field, &cursor, &value);) {
		union net_address *address = &rails->addresses[rails->count];
		const struct net_interface *interface =
			net_parse_host(field_text(value, host, sizeof(host)), address)
				? facing(ours, address)
				: NULL;

		/* Every host with a container bridge has the same address on it. */
		if (!interface || net_is_loopback(address) ||
		    net_same_host(&interface->address, address) ||
		    shares_interface(ours, interface, rails->addresses, rails->count))
			continue;
		net_set_port(address, net_port(&rails->addresses[0]));
		rails->count++;
	}
}

void route_find_rails(const struct settings *settings, const struct steering *steering,
		      const union net_address *first, const struct letter *welcome,
		      struct rails *rails)
{
	struct interfaces ours;

	*rails = (struct rails){ .count = 1, .chosen = 1, .addresses = { *first } };
	if (net_is_loopback(first))
		return;
	find_interfaces(settings, steering, &ours);
	add_rails(&ours, welcome, FIELD_HOST, rails);
	rails->chosen = rails->count;
	add_rails(&ours, welcome, FIELD_SPARE_HOST, rails);
}

static int bind_host(int fd, const union net_address *host)
{
	const int on = 1;

	setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof(on));
	return bind(fd, &host->any, net_length(host));
}

/* Left to itself the kernel might pick an address that tcp.interfaces or the program rules out. */
static void bind_interface(const struct settings *settings, const struct steering *steering, int fd,
			   const union net_address *target)
{
	const struct net_interface *interface;
	struct interfaces ours;

	if ((!settings->tcp.interfaces.count && !steering->interface_count) ||
	    net_is_loopback(target))
		return;
	find_interfaces(settings, steering, &ours);
	interface = facing(&ours, target);
	if (interface && bind_host(fd, &interface->address) < 0)
		log_write(LOG_INFO, "cannot dial from %s: %s", interface->name, error_name(errno));
}

int route_connect(const struct settings *settings, const struct steering *steering,
		  const union net_address *source, const union net_address *target)
{
	int fd = fd_socket(target->any.sa_family, SOCK_STREAM), error;
	const int on = 1;

	if (fd < 0)
		return -errno;
	/* The port that the kernel picks for us may be one that a later listener needs. */
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	socket_send_at_once(fd);
	steering_mark_socket(steering, fd);
	if (!source)
		bind_interface(settings, steering, fd, target);
	if (source && (source->any.sa_family != target->any.sa_family || bind_host(fd, source) < 0))
		error = EADDRNOTAVAIL;
	else if (connect(fd, &target->any, net_length(target)) == 0 || errno == EINPROGRESS)
		return fd;
	else
		error = errno;
	fd_close(&fd);
	return -error;
}

/* Retrying a local port that nobody listens on can end with a socket connected to itself. */
static bool is_own_echo(int fd)
{
	struct sockaddr_storage local = { 0 }, remote = { 0 };
	socklen_t local_size = sizeof(local), remote_size = sizeof(remote);

	return getsockname(fd, (struct sockaddr *)&local, &local_size) == 0 &&
	       getpeername(fd, (struct sockaddr *)&remote, &remote_size) == 0 &&
	       memcmp(&local, &remote, local_size) == 0;
}

int route_outcome(int fd)
{
	socklen_t size = sizeof(int);
	int error = 0;

	if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) < 0)
		return -errno;
	return !error && is_own_echo(fd) ? -ECONNREFUSED : -error;
}

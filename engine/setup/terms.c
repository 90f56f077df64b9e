#include "engine/setup/terms.h"

#include "engine/base/clock.h"

#include <netinet/tcp.h>

#define SHORTEST_TIMEOUT (100 * MILLISECOND)

enum {
	DRIVER_NAME_MAX = 16
};

static uint64_t links_wanted(const struct setup *setup, const struct steering *steering)
{
	return max_u64(setup->settings->tcp.links, steering->interface_count);
}

static bool may_stand_by(const struct setup *setup)
{
	return setup->settings->engine.standby && terms_socket_driver(setup);
}

void terms_write(struct letter *letter, const struct setup *setup, const struct steering *steering)
{
	letter_add_number(letter, FIELD_FEATURES, WIRE_FEATURES);
	letter_add(letter, FIELD_INCARNATION, &setup->incarnation, TOKEN_BYTES);
	letter_add_number(letter, FIELD_PEER_TIMEOUT, setup->settings->engine.peer_timeout);
	letter_add_number(letter, FIELD_CREDIT, setup->settings->engine.receive_credit);
	letter_add_number(letter, FIELD_LINKS, links_wanted(setup, steering));
	letter_add_number(letter, FIELD_ORDERED, steering->is_ordered);
	letter_add_number(letter, FIELD_STANDBY, may_stand_by(setup));
}

bool terms_read(struct terms *terms, const struct letter *letter, const struct setup *setup,
		const struct steering *steering)
{
	uint64_t links = letter_number(letter, FIELD_LINKS, 1);

	terms->links =
		(unsigned int)min_u64(max_u64(links, links_wanted(setup, steering)), LINKS_MAX);
	terms->peer_is_ordered = letter_number(letter, FIELD_ORDERED, 0);
	terms->may_stand_by = may_stand_by(setup) && letter_number(letter, FIELD_STANDBY, 0);
	terms->incarnation = letter_token(letter, FIELD_INCARNATION);
	terms->peer_timeout = letter_number(letter, FIELD_PEER_TIMEOUT, 0);
	terms->credit = letter_number(letter, FIELD_CREDIT, 0);
	return terms->peer_timeout >= SHORTEST_TIMEOUT && terms->credit <= INT64_MAX;
}

void terms_set_addresses(struct terms *terms, int fd, const union net_address *peer)
{
	struct sockaddr_storage bound = { 0 };
	socklen_t size = sizeof(bound);
	union net_address own;

	net_format(peer, terms->address);
	if (getsockname(fd, (struct sockaddr *)&bound, &size) == 0) {
		net_from_socket(&own, &bound);
		net_format(&own, terms->local_address);
	}
}

void terms_add_driver(struct letter *letter, const struct driver *driver,
		      const struct driver_blob *blob)
{
	size_t name_size = strlen(driver->name) + 1;
	uint8_t value[DRIVER_NAME_MAX + DRIVER_BLOB_MAX];

	memcpy(value, driver->name, name_size);
	if (blob)
		memcpy(value + name_size, blob->bytes, blob->length);
	letter_add(letter, FIELD_DRIVER, value, name_size + (blob ? blob->length : 0));
}

bool terms_find_driver(const struct letter *letter, const struct driver *driver,
		       struct driver_blob *blob)
{
	size_t name_size = strlen(driver->name) + 1, cursor = 0;
	struct field_value value;

	while (letter_next(letter, FIELD_DRIVER, &cursor, &value)) {
		if (value.length < name_size || memcmp(value.bytes, driver->name, name_size) != 0)
			continue;
		if (blob) {
			blob->length = min_u64(value.length - name_size, DRIVER_BLOB_MAX);
			memcpy(blob->bytes, value.bytes + name_size, blob->length);
		}
		return true;
	}
	return false;
}

const struct driver *terms_socket_driver(const struct setup *setup)
{
	const struct driver *const *driver = setup->drivers;

	while (*driver && !(*driver)->adopt)
		driver++;
	return *driver;
}

void socket_send_at_once(int fd)
{
	const int on = 1;

	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
}

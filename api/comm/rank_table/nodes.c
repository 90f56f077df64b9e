/* Version 1.1: a node_list. */
#include "api/comm/rank_table/forms.h"

enum {
	NO_DEVICE = -1
};

struct node_reader {
	struct roster *roster;
	bool wants_every_field;
	json_t *node_hosts;
	union net_address node_host;
};

static int check_every_field(const struct table_field *rank, int64_t device)
{
	static const char *const keys[] = { "device_id", "rank_ip", "port", "sdid",
					    "bind_device_id" };
	size_t count = ARRAY_SIZE(keys) - (device != NO_DEVICE);

	for (size_t i = 0; i < count; i++) {
		if (!field_exists(rank, keys[i]))
			return field_refuse(rank, keys[i],
					    "a value, as heterog_sub_version is 1.2");
	}
	return 0;
}

static int read_rank(const struct table_field *rank, void *arg)
{
	struct node_reader *reader = arg;
	struct roster_entry entry = { .address = reader->node_host, .port_key = "port" };
	int64_t device = NO_DEVICE;
	int rc = form_rank_id(rank, &entry);

	if (rc == 0)
		rc = field_optional_number(rank, "device_id", NO_DEVICE, INT32_MAX, &device);
	if (rc == 0)
		rc = field_optional_host(rank, "rank_ip", &entry.address);
	if (rc == 0)
		rc = field_optional_number(rank, "port", 0, UINT16_MAX, &entry.port);
	if (rc == 0 && reader->wants_every_field)
		rc = check_every_field(rank, device);
	return rc < 0 ? rc : roster_add(reader->roster, rank, &entry);
}

static int read_node(const struct table_field *node, void *arg)
{
	struct node_reader *reader = arg;
	char host[NET_TEXT_MAX];
	int rc;

	if (!field_exists(node, "node_addr"))
		return field_refuse(node, "node_addr", "an IP address");
	reader->node_host = (union net_address){ 0 };
	rc = field_optional_host(node, "node_addr", &reader->node_host);
	if (rc == 0 && reader->node_host.any.sa_family)
		rc = form_remember_once(reader->node_hosts,
					net_format_host(&reader->node_host, host), node,
					"node_addr");
	return rc < 0 ? rc : field_each(node, "ranks", read_rank, reader);
}

int form_read_nodes(const struct table_field *top, struct roster *roster)
{
	struct node_reader reader = { .roster = roster };
	int rc = field_copy_text(top, "collective_id", roster->name, sizeof(roster->name));

	if (rc < 0)
		return rc;
	roster->says_tcp = field_is_word(top, "mode", "tcp");
	if (field_is_filled(top, "mode") && !roster->says_tcp &&
	    !field_is_word(top, "mode", "rdma"))
		return field_refuse(top, "mode", "\"tcp\" or \"rdma\"");
	reader.wants_every_field = field_is_word(top, "heterog_sub_version", "1.2");
	reader.node_hosts = json_object();
	rc = field_each(top, "node_list", read_node, &reader);
	json_decref(reader.node_hosts);
	roster->has_one_server = rc == 1;
	roster->host_key = "rank_ip";
	roster->server_host_keys = "its node_addr";
	return rc < 0 ? rc : 0;
}

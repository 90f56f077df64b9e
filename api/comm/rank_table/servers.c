/* Versions 1.0 and 1.2: a server_list. */
#include "api/comm/rank_table/forms.h"

struct server_reader {
	struct roster *roster;
	bool has_super_pods;
	json_t *server_ids;
	union net_address server_host;
};

static int check_unused_fields(const struct table_field *device, bool has_super_pods)
{
	union net_address backup;
	int rc = field_number(device, "device_id", 0, INT32_MAX, NULL);

	if (rc == 0 && has_super_pods)
		rc = field_number(device, "super_device_id", 0, UINT32_MAX, NULL);
	if (rc == 0)
		rc = field_optional_host(device, "backup_device_ip", &backup);
	if (rc == 0)
		rc = field_optional_number(device, "backup_device_port", 1, UINT16_MAX, NULL);
	return rc;
}

static int read_port(const struct table_field *device, const char *key, struct roster_entry *entry)
{
	if (!field_is_filled(device, key))
		return 0;
	entry->port_key = key;
	return field_number(device, key, 1, UINT16_MAX, &entry->port);
}

static int read_device(const struct table_field *device, void *arg)
{
	struct server_reader *reader = arg;
	struct roster_entry entry = { 0 };
	int rc = form_rank_id(device, &entry);
	bool has_own_host;

	if (rc == 0)
		rc = check_unused_fields(device, reader->has_super_pods);
	if (rc == 0)
		rc = field_optional_host(device, "device_ip", &entry.address);
	has_own_host = entry.address.any.sa_family != 0;
	if (!has_own_host)
		entry.address = reader->server_host;
	/* The port that belongs to the address comes last, so that it wins. */
	if (rc == 0)
		rc = read_port(device, has_own_host ? "host_port" : "device_port", &entry);
	if (rc == 0)
		rc = read_port(device, has_own_host ? "device_port" : "host_port", &entry);
	return rc < 0 ? rc : roster_add(reader->roster, device, &entry);
}

static int read_server(const struct table_field *server, void *arg)
{
	struct server_reader *reader = arg;
	char id[SERVER_ID_BYTES];
	int rc = form_server_id(server, id);

	if (rc == 0)
		rc = form_remember_once(reader->server_ids, id, server, "server_id");
	if (rc < 0)
		return rc;
	reader->server_host = (union net_address){ 0 };
	field_parse_host(id, &reader->server_host);
	rc = field_optional_host(server, "host_ip", &reader->server_host);
	return rc < 0 ? rc : field_each(server, "device", read_device, reader);
}

static int check_pod_member(const struct table_field *server, void *server_ids)
{
	char id[SERVER_ID_BYTES];
	int rc = form_server_id(server, id);

	if (rc < 0 || json_object_get(server_ids, id))
		return rc;
	return field_refuse(server, "server_id", "the id of a server in the table's server_list");
}

static int check_pod(const struct table_field *pod, void *server_ids)
{
	int rc = field_require_text(pod, "super_pod_id");

	return rc < 0 ? rc : field_each(pod, "server_list", check_pod_member, server_ids);
}

static int check_pods(const struct table_field *top, json_t *server_ids)
{
	const json_t *pods = field_member(top, "super_pod_list").value;

	if (!pods || (json_is_array(pods) && !json_array_size(pods)))
		return 0;
	return field_each(top, "super_pod_list", check_pod, server_ids);
}

int form_read_servers(const struct table_field *top, bool has_super_pods, struct roster *roster)
{
	struct server_reader reader = { .roster = roster,
					.has_super_pods = has_super_pods,
					.server_ids = json_object() };
	int rc = field_each(top, "server_list", read_server, &reader);

	roster->has_one_server = rc == 1;
	roster->host_key = "device_ip";
	roster->server_host_keys = "its server's host_ip or server_id";
	if (rc >= 0 && field_is_filled(top, "server_count"))
		rc = field_count(top, "server_count", (size_t)rc, "servers in server_list");
	if (rc >= 0 && has_super_pods)
		rc = check_pods(top, reader.server_ids);
	json_decref(reader.server_ids);
	return rc < 0 ? rc : 0;
}

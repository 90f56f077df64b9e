/* Tables without a version: a group_list, of a lab or of a cloud. */
#include "api/comm/rank_table/forms.h"

#include <string.h>

struct group_reader {
	struct roster *roster;
	bool is_lab;
	json_t *group_servers;
	const struct table_field *instance;
	struct roster_entry shared; /* what the instance says of all its devices */
};

static int read_device(const struct table_field *device, void *arg)
{
	struct group_reader *reader = arg;
	struct roster_entry entry = reader->shared;
	int rc = field_number(device, "device_id", 0, INT32_MAX, &entry.device);

	if (rc == 0)
		rc = field_optional_host(device, "device_ip", &entry.address);
	if (rc < 0)
		return rc;
	return roster_add(reader->roster, reader->is_lab ? reader->instance : device, &entry);
}

static int read_instance(const struct table_field *instance, void *arg)
{
	struct group_reader *reader = arg;
	struct roster_entry *shared = &reader->shared;
	int rc;

	reader->instance = instance;
	*shared = (struct roster_entry){ 0 };
	rc = reader->is_lab ? form_rank_id(instance, shared)
			    : field_require_text(instance, "pod_name");
	if (rc == 0)
		rc = form_server_id(instance, shared->server);
	if (rc == 0)
		rc = form_remember(reader->group_servers, shared->server, instance);
	if (rc < 0)
		return rc;
	field_parse_host(shared->server, &shared->address);
	rc = field_each(instance, "devices", read_device, reader);
	if (rc > 1 && reader->is_lab)
		return field_refuse(instance, "devices", "just one device for a rank_id, not %d",
				    rc);
	return rc;
}

static int read_group(const struct table_field *group, void *arg)
{
	struct group_reader *reader = arg;
	size_t earlier_devices = reader->roster->count;
	int rc = field_require_text(group, "group_name");

	reader->group_servers = json_object();
	if (rc == 0)
		rc = field_each(group, "instance_list", read_instance, reader);
	if (rc >= 0)
		rc = field_count(group, "instance_count", (size_t)rc, "instances in instance_list");
	if (rc == 0)
		rc = field_count(group, reader->is_lab ? "device_num" : "device_count",
				 reader->roster->count - earlier_devices, "devices in the group");
	if (rc == 0 && reader->is_lab)
		rc = field_count(group, "server_num", json_object_size(reader->group_servers),
				 "servers in the group");
	json_decref(reader->group_servers);
	return rc;
}

static bool has_one_server(const struct roster *roster)
{
	for (size_t i = 1; i < roster->count; i++) {
		if (strcmp(roster->entries[i].server, roster->entries[0].server) != 0)
			return false;
	}
	return true;
}

int form_read_groups(const struct table_field *top, struct roster *roster)
{
	struct group_reader reader = { .roster = roster,
				       .is_lab = field_exists(top, "deploy_mode") };
	int rc;

	if (reader.is_lab && !field_is_word(top, "para_plane_nic_location", "device"))
		return field_refuse(top, "para_plane_nic_location", "\"device\"");
	rc = field_each(top, "group_list", read_group, &reader);
	if (rc >= 0)
		rc = field_count(top, "group_count", (size_t)rc, "groups in group_list");
	if (rc < 0)
		return rc;
	roster->has_one_server = has_one_server(roster);
	roster->host_key = reader.is_lab ? "devices[0].device_ip" : "device_ip";
	roster->server_host_keys = "its server_id";
	return reader.is_lab ? 0 : roster_number_by_device(roster);
}

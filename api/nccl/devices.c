#include "api/nccl/devices.h"

#include "api/nccl/lock.h"
#include "api/nccl/log.h"
#include "api/nccl/survey.h"

#include <stdio.h>
#include <string.h>

enum {
	/* Beyond any real port's number, so that a fusion shares no budget with its first member.
	 */
	FUSED_PORT_BASE = 256,
	SUFFIX_BYTES = 8,
};

/*
 * After its last finalize, NCCL either unloads the plugin and forgets the fusions, or keeps both.
 * The plugin stays in memory either way and cannot tell. So the next init leaves the fusions known
 * but unlisted: an NCCL that has forgotten them counts and fuses anew, and one that has not uses
 * them, which lists them again.
 */
static struct device devices[DEVICES_MAX];
static int physical, listed, known;
static bool may_fuse;

static bool are_the_same(const struct device *found, int count)
{
	for (int i = 0; count == physical && i < count; i++) {
		if (strcmp(found[i].ports, devices[i].ports) != 0)
			return false;
	}
	return count == physical;
}

enum nccl_result devices_survey(struct weft_engine *engine, const struct policy *policy,
				bool is_counted)
{
	static struct device found[PHYSICAL_DEVICES_MAX];
	int count = survey(engine, policy, found), placeless = 0;

	if (count < 0)
		return log_failure(count, "listing the devices");
	if (!are_the_same(found, count))
		physical = known = count;
	listed = is_counted ? physical : known;
	may_fuse = policy->may_fuse;
	for (int i = 0; i < count; i++) {
		struct device *device = &devices[i];

		*device = found[i];
		device->pci_path = *device->pci_text ? device->pci_text : NULL;
		device->member_count = 1;
		device->members[0] = i;
		log_info("version %s, device %d is %s (%s, %d Mbit/s)", weft_version(), i,
			 device->name, device->description, device->speed);
		if (plugin_serves_gpus)
			log_info("GPUDirect on %s is %s", device->name, device->gpu_direct);
		placeless += !device->pci_path;
	}
	/* NCCL would take them for the ports of one NIC, and lose their fusion in its topology. */
	if (placeless > 1)
		environment_forbid_fusing();
	return NCCL_SUCCESS;
}

enum nccl_result devices_count(int *count)
{
	plugin_lock();
	*count = listed;
	plugin_unlock();
	return NCCL_SUCCESS;
}

const struct device *devices_find(int index)
{
	const struct device *device = NULL;

	plugin_lock();
	if (index >= listed && index < known)
		listed = known;
	if (index >= 0 && index < listed)
		device = &devices[index];
	else
		log_warning("there is no device %d: the plugin has %d", index, listed);
	plugin_unlock();
	return device;
}

static enum nccl_result check_members(const int *members, int count, int capacity)
{
	unsigned int seen = 0;

	if (count < 1 || count > capacity)
		return refuse(NCCL_INVALID_ARGUMENT, "1 to %d devices can be fused, not %d",
			      capacity, count);
	for (int i = 0; i < count; i++) {
		if (members[i] < 0 || members[i] >= physical || (seen >> members[i] & 1))
			return refuse(NCCL_INVALID_ARGUMENT,
				      "cannot fuse device %d: it is not physical, or named twice",
				      members[i]);
		seen |= 1U << members[i];
		if (devices[members[i]].medium != devices[members[0]].medium)
			return refuse(NCCL_INVALID_USAGE,
				      "cannot fuse %s and %s: their fabrics differ",
				      devices[members[0]].name, devices[members[i]].name);
	}
	if (count > 1 && !may_fuse) {
		log_info("not fusing devices, since NCCL_IB_MERGE_NICS is 0");
		return NCCL_INVALID_USAGE;
	}
	if (listed == DEVICES_MAX)
		return refuse(NCCL_INVALID_USAGE, "cannot fuse more: there are %d devices already",
			      DEVICES_MAX);
	return NCCL_SUCCESS;
}

static void append(char *text, size_t size, const char *separator, const char *more)
{
	size_t used = strlen(text);

	if (snprintf(text + used, size - used, "%s%s", separator, more) < 0)
		text[used] = '\0';
}

/* NCCL's topology takes devices of one name for the same. */
static void make_name_unique(struct device *fused, int index)
{
	char suffix[2 * SUFFIX_BYTES];

	for (int other = 0; other < index; other++) {
		if (strcmp(devices[other].name, fused->name) == 0) {
			snprintf(suffix, sizeof(suffix), "%d", index);
			append(fused->name, sizeof(fused->name), "#", suffix);
			return;
		}
	}
}

/* As VLANs of one interface do. */
static bool shares_a_wire(const struct device *fused, const struct device *member)
{
	for (int i = 0; i < fused->member_count; i++) {
		const struct device *other = &devices[fused->members[i]];

		if (other->guid == member->guid && other->port == member->port)
			return true;
	}
	return false;
}

static void fuse(const int *members, int count, int index)
{
	struct device fused = devices[members[0]];

	if (count > 1)
		fused.port = FUSED_PORT_BASE + index;
	for (int i = 1; i < count; i++) {
		const struct device *member = &devices[members[i]];

		append(fused.name, sizeof(fused.name) - SUFFIX_BYTES, "+", member->name);
		append(fused.ports, sizeof(fused.ports), ",", member->ports);
		fused.speed += shares_a_wire(&fused, member) ? 0 : member->speed;
		fused.pointer_types &= member->pointer_types;
		fused.members[fused.member_count++] = members[i];
	}
	make_name_unique(&fused, index);
	devices[index] = fused;
	log_info("device %d is %s (%d Mbit/s), %s GPUDirect", index, fused.name, fused.speed,
		 fused.pointer_types == NCCL_POINTER_HOST ? "without" : "with");
}

enum nccl_result devices_fuse(const int *members, int count, int capacity, int *index)
{
	enum nccl_result result;

	plugin_lock();
	result = check_members(members, count, capacity);
	if (result == NCCL_SUCCESS) {
		fuse(members, count, listed);
		*index = listed;
		known = ++listed;
	}
	plugin_unlock();
	return result;
}

#include "api/nccl/survey.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

enum {
	UNKNOWN_SPEED = 10000, /* what NCCL would assume */
	SPEED_MAX = 100000000, /* so that a fusion's sum fits */
};

/* Only the interfaces of the highest rank become devices. */
enum rank {
	RANK_LAST_RESORT,
	RANK_ORDINARY,
	RANK_REACHES_ROOT,
	RANK_INFINIBAND,
};

static int speed_of(uint32_t megabits_per_second)
{
	return megabits_per_second && megabits_per_second <= SPEED_MAX ? (int)megabits_per_second
								       : UNKNOWN_SPEED;
}

/* Returns NULL if NCCL may hand the port GPU memory. */
static const char *why_no_gpu_direct(const struct weft_port_info *port)
{
	if (!plugin_serves_gpus || !HAS_CUDA_DRIVER)
		return "off: weft was built without CUDA";
	if (strcmp(port->driver, "verbs") != 0)
		return "off: it is not an RDMA port";
	if (!port->gpu_direct)
		return "off: it has neither dma-buf nor nvidia-peermem, or verbs.gpu_direct rules "
		       "them out";
	/* NCCL does not always say which receives are LL or LL128. */
	if (!(port->gpu_direct & WEFT_GPU_DIRECT_ORDERED))
		return "off: verbs.ordered_placement does not trust it with the order that LL and "
		       "LL128 need";
	return NULL;
}

static void describe_gpu_direct(struct device *device, const struct weft_port_info *port)
{
	bool has_dma_buf = port->gpu_direct & WEFT_GPU_DIRECT_DMA_BUF;
	bool has_peer_memory = port->gpu_direct & WEFT_GPU_DIRECT_PEER_MEMORY;

	device->pointer_types = NCCL_POINTER_HOST;
	device->gpu_direct = why_no_gpu_direct(port);
	if (device->gpu_direct)
		return;
	device->pointer_types |= (has_dma_buf ? NCCL_POINTER_DMA_BUF : 0) |
				 (has_peer_memory ? NCCL_POINTER_CUDA : 0);
	if (has_dma_buf && has_peer_memory)
		device->gpu_direct = "on, by dma-buf or nvidia-peermem";
	else
		device->gpu_direct = has_dma_buf ? "on, by dma-buf" : "on, by nvidia-peermem";
}

static void describe_port(struct device *device, const struct weft_port_info *port)
{
	/* NCCL_NET_FORCE_MERGE and topology files know a first port by its device's name. */
	const char *suffix = strrchr(port->name, ':');
	int name_length = (int)strlen(port->name) - (suffix && strcmp(suffix, ":1") == 0 ? 2 : 0);

	*device = (struct device){
		.medium = strcmp(port->fabric, "InfiniBand") == 0 ? MEDIUM_INFINIBAND
								  : MEDIUM_ETHERNET,
		.guid = port->guid,
		.port = (int)port->number,
		.speed = speed_of(port->megabits_per_second),
	};
	snprintf(device->name, sizeof(device->name), "%.*s", name_length, port->name);
	snprintf(device->ports, sizeof(device->ports), "%s", port->name);
	snprintf(device->description, sizeof(device->description), "%s, %s", port->fabric,
		 port->address);
	snprintf(device->pci_text, sizeof(device->pci_text), "%s", port->pci_path);
	describe_gpu_direct(device, port);
}

static int survey_ports(struct weft_engine *engine, struct device *found)
{
	int count = 0;

	for (int i = 0; i < weft_engine_ports(engine) && count < PHYSICAL_DEVICES_MAX; i++) {
		struct weft_port_info port = WEFT_PORT_INFO_INIT;

		if (weft_engine_port_info(engine, i, &port) == 0 && port.active)
			describe_port(&found[count++], &port);
	}
	return count;
}

/* NCCL_COMM_ID is "host:port" or "[host]:port". Returns NULL if it is unset or leads nowhere. */
static struct addrinfo *resolve_root(void)
{
	const char *root = environment_get("NCCL_COMM_ID"), *end;
	struct addrinfo *addresses;
	char host[NI_MAXHOST];

	if (!root)
		return NULL;
	end = strchrnul(root, *root == '[' ? ']' : ':');
	root += *root == '[';
	snprintf(host, sizeof(host), "%.*s", (int)(end - root), root);
	return getaddrinfo(host, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM },
			   &addresses) == 0
		       ? addresses
		       : NULL;
}

static bool is_in_subnet(const struct addrinfo *address,
			 const struct weft_interface_info *interface)
{
	const void *socket_address = address->ai_addr;
	const uint8_t *theirs =
		address->ai_family == AF_INET
			? (const uint8_t *)&((const struct sockaddr_in *)socket_address)->sin_addr
			: ((const struct sockaddr_in6 *)socket_address)->sin6_addr.s6_addr;
	uint8_t ours[sizeof(struct in6_addr)];

	if (inet_pton(address->ai_family, interface->address, ours) != 1)
		return false;
	for (uint32_t bit = 0; bit < interface->prefix_bits; bit++) {
		if ((ours[bit / 8] ^ theirs[bit / 8]) & 0x80 >> bit % 8)
			return false;
	}
	return true;
}

static enum rank rank_of(const struct weft_interface_info *interface, const struct policy *policy,
			 const struct addrinfo *root)
{
	if (!policy->chooses_interfaces && !interface->is_last_resort &&
	    strncmp(interface->name, "ib", 2) == 0)
		return RANK_INFINIBAND;
	for (; root; root = root->ai_next) {
		if (is_in_subnet(root, interface))
			return RANK_REACHES_ROOT;
	}
	return interface->is_last_resort ? RANK_LAST_RESORT : RANK_ORDINARY;
}

static void describe_interface(struct device *device, const struct weft_interface_info *interface)
{
	*device = (struct device){ .medium = MEDIUM_KERNEL,
				   .guid = interface->guid,
				   .pointer_types = NCCL_POINTER_HOST,
				   .gpu_direct = "off: it is not an RDMA port",
				   .speed = speed_of(interface->megabits_per_second) };
	snprintf(device->name, sizeof(device->name), "%s", interface->name);
	snprintf(device->ports, sizeof(device->ports), "%s", interface->name);
	snprintf(device->description, sizeof(device->description), "TCP, %s", interface->address);
	snprintf(device->pci_text, sizeof(device->pci_text), "%s", interface->pci_path);
}

static int survey_interfaces(struct weft_engine *engine, const struct policy *policy,
			     struct device *found)
{
	struct addrinfo *root = policy->chooses_interfaces ? NULL : resolve_root();
	enum rank best = RANK_LAST_RESORT;
	int count = 0, rc = 0;

	for (int i = 0; i < PHYSICAL_DEVICES_MAX; i++) {
		struct weft_interface_info interface = WEFT_INTERFACE_INFO_INIT;
		enum rank rank;

		rc = weft_engine_interface_info(engine, i, &interface);
		if (rc < 0)
			break;
		rank = rank_of(&interface, policy, root);
		if (rank > best) {
			best = rank;
			count = 0;
		}
		if (rank == best)
			describe_interface(&found[count++], &interface);
	}
	if (root)
		freeaddrinfo(root);
	return rc == 0 || (rc == -ENOENT && count) ? count : rc;
}

/* Beside the engine's own ports, an interface would only tempt NCCL onto the management network. */
int survey(struct weft_engine *engine, const struct policy *policy,
	   struct device found[PHYSICAL_DEVICES_MAX])
{
	int count = survey_ports(engine, found);

	return count ? count : survey_interfaces(engine, policy, found);
}

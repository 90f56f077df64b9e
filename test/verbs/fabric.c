#include "test/verbs/fabric.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/capability.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define REMEDIES "/run/weft-remedies"
#define MADE_BY_GUEST_RUN "/dev/.guest/stage2"

static char end_of(int rank)
{
	return rank == 0 ? 'a' : 'b';
}

const char *device_of(int rank, int rail)
{
	return text("rxe%d%c", rail, end_of(rank));
}

const char *netdev_of(int rank, int rail)
{
	return text("rail%d%c", rail, end_of(rank));
}

/* The cases take links down and hide libraries, so they must never run on a real host. */
static void require_guest(void)
{
	if (access(MADE_BY_GUEST_RUN, F_OK) != 0)
		fail_at(__FILE__, __LINE__, "this case runs only under test/rig/guest-run");
}

const char *run_in_guest(const char *command)
{
	static char output[4096];
	const char *arguments[] = { "sh", "-ec", text("PATH=/usr/sbin:/usr/bin; %s", command),
				    NULL };
	int fd = memfd_create("output", MFD_CLOEXEC);
	posix_spawn_file_actions_t actions;
	ssize_t length;
	pid_t child;
	int status;

	require_guest();
	CHECK(fd >= 0);
	CHECK_OK(posix_spawn_file_actions_init(&actions));
	CHECK_OK(posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO));
	CHECK_OK(posix_spawn(&child, "/bin/sh", &actions, NULL, (char *const *)arguments, environ));
	CHECK_OK(posix_spawn_file_actions_destroy(&actions));
	CHECK_EQ(waitpid(child, &status, 0), child);
	if (status != 0)
		fail_at(__FILE__, __LINE__, "`%s` ended with wait status %#x", command, status);
	length = pread(fd, output, sizeof(output) - 1, 0);
	CHECK(length >= 0);
	output[length] = '\0';
	close(fd);
	return output;
}

const char *file_text(const char *path)
{
	static char contents[4096];
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, contents, sizeof(contents) - 1);

	if (length < 0)
		fail_at(__FILE__, __LINE__, "cannot read %s", path);
	contents[length] = '\0';
	close(fd);
	return contents;
}

void await_active_ports(void)
{
	glob_t ports;

	CHECK_OK(glob("/sys/class/infiniband/*/ports/1", 0, NULL, &ports));
	for (size_t i = 0; i < ports.gl_pathc; i++) {
		AWAIT(strstr(file_text(text("%s/state", ports.gl_pathv[i])), "ACTIVE"));
		AWAIT(strstr(file_text(text("%s/gids/1", ports.gl_pathv[i])), ":ffff:"));
	}
	globfree(&ports);
}

void mend_fabric(void)
{
	if (access(REMEDIES, F_OK) != 0)
		return;
	run_in_guest(". " REMEDIES);
	CHECK_OK(unlink(REMEDIES));
	await_active_ports();
}

void enter_fabric(void)
{
	require_guest();
	if (my_rank == 0 && !is_announced("the fabric is whole")) {
		mend_fabric();
		announce("the fabric is whole");
	}
	await_announcement("the fabric is whole");
}

void inject(const char *fault, const char *remedy)
{
	FILE *remedies;

	enter_fabric();
	run_in_guest(fault);
	remedies = fopen(REMEDIES, "ae");
	CHECK(remedies != NULL);
	fprintf(remedies, "%s\n", remedy);
	CHECK_OK(fclose(remedies));
}

void take_down(const char *netdev)
{
	inject(text("ip link set %s down", netdev), text("ip link set %s up", netdev));
}

void lose_packets(int rail, int percent)
{
	const char *on_both_ends = text("printf \"qdisc $change\\n\" %s %s | tc -batch -",
					netdev_of(0, rail), netdev_of(1, rail));

	inject(text("change='add dev %%s root netem loss %d'; %s", percent, on_both_ends),
	       text("change='del dev %%s root'; %s", on_both_ends));
}

const char *on_rails(int rails, const char *settings)
{
	enter_fabric();
	return text("verbs.devices=rxe[0-%d]%c %s", rails - 1, end_of(my_rank),
		    settings ? settings : "");
}

struct weft_engine *open_on_rails(int rails, const char *settings)
{
	return open_engine(on_rails(rails, settings));
}

struct route connect_links(struct weft_engine *engine, uint32_t links)
{
	struct route route = connect_route(engine);

	AWAIT(conn_info(route.conn).links == links);
	barrier();
	return route;
}

struct route open_rail_route(int rails, const char *settings)
{
	return connect_links(open_on_rails(rails, settings), rails);
}

int64_t device_counter(const char *device, const char *name)
{
	const char *folder = text("/sys/class/infiniband/%s/ports/1/hw_counters", device);
	FILE *lifespan = fopen(text("%s/lifespan", folder), "we");

	/* Otherwise the kernel answers from a copy that is up to 10 ms old. */
	CHECK(lifespan && fputs("0", lifespan) >= 0 && fclose(lifespan) == 0);
	return strtoll(file_text(text("%s/%s", folder, name)), NULL, 10);
}

int64_t bytes_sent_by(const char *netdev)
{
	return strtoll(file_text(text("/sys/class/net/%s/statistics/tx_bytes", netdev)), NULL, 10);
}

int count_resources(const char *device, const char *kind)
{
	const char *summary = run_in_guest(text("rdma resource show %s", device));
	const char *word = strstr(summary, text(" %s ", kind));

	CHECK(word != NULL);
	return (int)strtol(word + 1 + strlen(kind), NULL, 10);
}

struct weft_port_info port_info(struct weft_engine *engine, int port)
{
	struct weft_port_info info = WEFT_PORT_INFO_INIT;

	CHECK_OK(weft_engine_port_info(engine, port, &info));
	return info;
}

struct weft_port_info port_totals(struct weft_engine *engine)
{
	struct weft_port_info total = WEFT_PORT_INFO_INIT;

	for (int port = 0; port < weft_engine_ports(engine); port++) {
		struct weft_port_info info = port_info(engine, port);

		total.credit_stalls += info.credit_stalls;
		total.rdma_read_bytes += info.rdma_read_bytes;
		total.rdma_written_bytes += info.rdma_written_bytes;
		total.rdma_atomics += info.rdma_atomics;
		total.copied_bytes += info.copied_bytes;
		total.transfer_registrations += info.transfer_registrations;
		total.queue_pair_renewals += info.queue_pair_renewals;
		total.gpu_copied_bytes += info.gpu_copied_bytes;
		total.gpu_flushes += info.gpu_flushes;
	}
	return total;
}

const char *why_unconnectable(struct weft_engine *engine)
{
	struct weft_conn *conn;

	if (my_rank == 0) {
		listen_as("unconnectable", engine, NULL, NULL);
	} else {
		CHECK_OK(weft_connect(engine, look_up("unconnectable"), NULL, &conn));
		CHECK_EQ(weft_conn_wait(conn, PATIENCE_MS), -EPROTONOSUPPORT);
		publish("why unconnectable", weft_last_error());
	}
	return look_up("why unconnectable");
}

const char *why_unopenable(const char *settings)
{
	struct weft_engine *engine;

	CHECK_EQ(try_open_engine(settings, &engine), -ENODEV);
	return text("%s", weft_last_error());
}

int open_tap(const char *netdev)
{
	struct sockaddr_ll address = { .sll_family = AF_PACKET,
				       .sll_protocol = htons(ETH_P_ALL),
				       .sll_ifindex = (int)if_nametoindex(netdev) };
	int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	CHECK(fd >= 0 && address.sll_ifindex != 0);
	/* Refused in a user namespace, where cases send little. */
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ 64 * MIB }, sizeof(int));
	CHECK_OK(bind(fd, (struct sockaddr *)&address, sizeof(address)));
	return fd;
}

void limit_locked_memory(size_t limit)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	enter_fabric();
	CHECK_OK(syscall(SYS_capget, &header, sets));
	sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	CHECK_OK(syscall(SYS_capset, &header, sets));
	set_limit(RLIMIT_MEMLOCK, limit);
}

/* The names sort against the nodes, so that a port's number cannot pass for its node's. */
const char *const device_on[NODES] = { "west", "east" };
const char *const nic_on[NODES] = { "0000:41:00.0", "0000:81:00.0" };

void add_numa_devices(void)
{
	enter_fabric();
	if (my_rank == 0 && access("/sys/class/infiniband/east", F_OK) != 0) {
		run_in_guest("modprobe virtio_net");
		for (int node = 0; node < NODES; node++)
			run_in_guest(text("cd /sys/bus/pci/devices/%s/virtio*/net; set -- *; "
					  "ip address add 10.78.0.%d/24 dev $1; ip link set $1 up; "
					  "rdma link add %s type rxe netdev $1",
					  nic_on[node], node + 1, device_on[node]));
		await_active_ports();
	}
	barrier();
}

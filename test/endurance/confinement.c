/* The limits and oddities of containers. */
#include "test/endurance/campaign.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define BRIDGE_ADDRESS "172.17.0.1"

enum {
	FEW_DESCRIPTORS = 64
};

/* Messages of all sizes, and puts and gets on engine-allocated memory. */
static void check_everything_works(struct weft_engine *engine)
{
	struct route route = connect_route(engine);
	struct pool pool = pool_new(engine, ALLOCATED, workload(8 * MIB, MIB));
	struct weft_key key = expose(&pool);

	exchange((struct traffic){
		.conn = route.conn, .seed = seed_for(0, 0), .messages = repeats(100, 2000) });
	CHECK(round_trips(&route, pool.size, &key, 0, my_rank));
	barrier();
	CHECK(holds_pattern(pool.bytes, pool.size, !my_rank));
	pool_free(&pool);
}

static atomic_bool *has_named_limit;

static void watch_for_advice(enum weft_log_level level, const char *line, void *arg)
{
	if (strstr(line, text("(ulimit -n), which is %d", FEW_DESCRIPTORS)))
		*has_named_limit = true;
}

/* Returns how many connections were made before the limit was named, by an error or a log line. */
static size_t dial_to_the_limit(struct weft_engine *engine, struct weft_conn **conns)
{
	for (size_t count = 0;; count++) {
		int rc;

		CHECK(count < FEW_DESCRIPTORS);
		CHECK_OK(weft_connect(engine, look_up("server"), NULL, &conns[count]));
		AWAIT((rc = weft_conn_wait(conns[count], 1)) != -EINPROGRESS || *has_named_limit);
		if (rc == 0)
			continue;
		watch_for_advice(WEFT_LOG_ERROR, weft_last_error(), NULL);
		CHECK(*has_named_limit);
		weft_conn_close(conns[count], WEFT_CLOSE_FORCE);
		publish_number("connections", (int64_t)count);
		return count;
	}
}

static size_t accept_to_the_limit(struct weft_listener *listener, struct weft_conn **conns)
{
	size_t count = look_up_number("connections");

	for (size_t i = 0; i < count; i++)
		conns[i] = accept_one(listener);
	return count;
}

/* count_descriptors() would need one. */
static bool has_spare_descriptors(void)
{
	int open_now = 0;

	for (int fd = 0; fd < FEW_DESCRIPTORS; fd++)
		open_now += fcntl(fd, F_GETFD) >= 0;
	return open_now < FEW_DESCRIPTORS - 8;
}

static void run_out_of_descriptors(int limited)
{
	const struct rlimit few = { FEW_DESCRIPTORS, FEW_DESCRIPTORS };
	struct weft_conn *conns[FEW_DESCRIPTORS];
	struct weft_listener *listener = NULL;
	struct weft_engine *engine;
	size_t count;

	has_named_limit = open_board(sizeof(*has_named_limit));
	weft_set_log_handler(watch_for_advice, NULL);
	if (my_rank == limited)
		CHECK_OK(setrlimit(RLIMIT_NOFILE, &few));
	engine = open_engine("engine.log=warn");
	if (my_rank == 0) {
		listener = listen_as("server", engine, NULL, NULL);
		/* The first wait takes a descriptor. */
		CHECK_EQ(weft_accept(listener, 1, conns), -EAGAIN);
	}
	barrier();
	count = listener ? accept_to_the_limit(listener, conns) : dial_to_the_limit(engine, conns);
	CHECK_RANGE(count, 8, FEW_DESCRIPTORS);
	for (size_t i = 0; i < count; i++)
		CHECK(still_works(conns[i]));
	for (size_t i = 0; i < count; i++)
		CHECK_OK(weft_conn_close(conns[i], WEFT_CLOSE_GRACEFUL));
	AWAIT(has_spare_descriptors());
	barrier();
	CHECK(still_works(connect_pair(engine)));
}

CASE(a_dialler_recovers_from_a_limit_of_64_descriptors, .ranks = 2, .polls = ADAPTIVE)
{
	run_out_of_descriptors(1);
}

CASE(a_listener_recovers_from_a_limit_of_64_descriptors, .ranks = 2, .polls = ADAPTIVE)
{
	run_out_of_descriptors(0);
}

CASE(a_tiny_and_full_dev_shm_changes_nothing, .ranks = 2, .driver = "shm", .polls = ADAPTIVE)
{
	int fd;

	enter_private_network();
	/* This also gives the rank its own mounts. */
	mount_private_sysfs();
	CHECK_OK(mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=1"));
	fd = open("/dev/shm/ballast", O_CREAT | O_WRONLY | O_CLOEXEC, 0600);
	CHECK_OK(posix_fallocate(fd, 0, sysconf(_SC_PAGESIZE)));
	CHECK_EQ(posix_fallocate(fd, 0, 2 * sysconf(_SC_PAGESIZE)), ENOSPC);
	close(fd);
	check_everything_works(open_engine(NULL));
}

/* The verbs driver does lock memory, and has cases of its own. */
CASE(no_memory_needs_to_be_locked, .ranks = 2, .not_over = "verbs", .polls = ADAPTIVE)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	CHECK_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0, 0 }));
	CHECK_OK(syscall(SYS_capset, &header, none));
	/* A sanitizer's mlock() does nothing. */
	CHECK_EQ(syscall(SYS_mlock, &header, sizeof(header)), -1);
	check_everything_works(open_engine(NULL));
}

static void write_file(const char *path, const char *contents)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	note("writing %s", path);
	CHECK_EQ(write(fd, contents, strlen(contents)), strlen(contents));
	close(fd);
}

static void enter_cpuset(int cpu)
{
	if (my_rank == 0) {
		CHECK_OK(mount("cgroup2", "/sys/fs/cgroup", "cgroup2", 0, NULL));
		write_file("/sys/fs/cgroup/cgroup.subtree_control", "+cpuset");
		CHECK_OK(mkdir("/sys/fs/cgroup/one", 0700));
		write_file("/sys/fs/cgroup/one/cpuset.cpus", text("%d", cpu));
	}
	barrier();
	write_file("/sys/fs/cgroup/one/cgroup.procs", "0");
}

/* A cgroup belongs to the whole machine, so only a guest gets one. Elsewhere affinity stands in. */
CASE(two_processes_and_their_lanes_share_one_cpu, .ranks = 2, .polls = ADAPTIVE)
{
	int cpu = allowed_cpu(1);
	struct weft_engine *engine;
	cpu_set_t cpus;

	if (getenv("TEST_IN_GUEST"))
		enter_cpuset(cpu);
	else
		pin_to_cpu(cpu);
	engine = open_engine(TWO_LANES);
	for (int lane = 0; lane < 2; lane++) {
		cpus = thread_cpus(text("weft-poll-%d", lane));
		CHECK(CPU_COUNT(&cpus) == 1 && CPU_ISSET(cpu, &cpus));
	}
	check_everything_works(engine);
	check_everything_works(open_engine("engine.poll=busy"));
}

/*
 * The hosts' real addresses are in different subnets, so the bridge's looks the nearer. Both listen
 * on the same port, so whoever dials the bridge's address is answered, by itself.
 */
static void meet_despite_bridge(const char *bridge)
{
	struct weft_engine *engine;
	struct weft_listener *listener;
	struct weft_conn *dialled, *accepted;

	enter_joined_networks();
	run_ip("address flush dev " VETH_NAME);
	run_ip(text("address add 10.%d.0.1/24 dev " VETH_NAME, my_rank));
	run_ip("route add default dev " VETH_NAME);
	run_ip(text("link add name %s type veth peer name container", bridge));
	run_ip(text("address add " BRIDGE_ADDRESS "/16 dev %s", bridge));
	run_ip(text("link set dev %s up", bridge));
	run_ip("link set dev container up");
	mount_private_sysfs();
	barrier();

	engine = open_engine("engine.drivers=shm,tcp tcp.interfaces=auto tcp.port_range=40000");
	listener = listen_as(text("host %d", my_rank), engine, NULL, NULL);
	CHECK_CONTAINS(look_up(text("host %d", !my_rank)), BRIDGE_ADDRESS);
	dialled = connect_to(engine, look_up(text("host %d", !my_rank)), NULL);
	accepted = accept_one(listener);
	CHECK_CONTAINS(conn_info(dialled).address, text("10.%d.0.1:", !my_rank));
	CHECK(still_works(my_rank ? dialled : accepted));
	CHECK(still_works(my_rank ? accepted : dialled));
	check_everything_works(engine);
}

CASE(hosts_with_the_same_bridge_address_meet, .ranks = 2, .driver = "tcp", .polls = ADAPTIVE)
{
	meet_despite_bridge("docker0");
}

CASE(hosts_with_the_same_address_on_an_unknown_bridge_meet, .ranks = 2, .driver = "tcp",
     .polls = ADAPTIVE)
{
	meet_despite_bridge("aaa0");
}

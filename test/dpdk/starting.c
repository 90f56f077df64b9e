/* Starting EAL and the port: what goes wrong is said, and the program carries on undisturbed. */
#include "test/dpdk/port.h"
#include "test/harness/memif.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

CASE(starting_eal_leaves_the_caller_as_it_was, .ranks = 1)
{
	cpu_set_t before = allowed_cpus(), after;
	int threads = count_threads("");
	struct weft_engine *engine;

	optind = 5;
	set_eal(text("-l %d %s", allowed_cpu(0), memif_eal_options("")));
	engine = open_engine(NULL);
	after = allowed_cpus();
	CHECK(CPU_EQUAL(&before, &after));
	CHECK_EQ(optind, 5);
	CHECK_CONTAINS(port_info(engine).address, "192.0.2.1");
	close_engine(engine);
	/* EAL's interrupt thread stays. */
	AWAIT(count_threads("") == threads + 1);
}

CASE(without_an_address_dpdk_is_never_started, .ranks = 1)
{
	CHECK_OK(unsetenv("WEFT_DPDK_ADDRESS"));
	CHECK(is_refused_with(NULL, "dpdk.address", "is not set"));
	CHECK_EQ(weft_engine_ports(open_engine("engine.drivers=dpdk,tcp")), 0);
	CHECK_EQ(count_threads("eal-"), 0);
}

CASE(missing_hugepages_are_named_each_time, .ranks = 1)
{
	set_eal("--no-pci --huge-dir /nonexistent --vdev net_null0");
	CHECK(is_refused_with(NULL, "hugepage", "--no-huge"));
	set_eal(memif_eal_options(""));
	CHECK(is_refused_with(NULL, "hugepage", "cannot be tried again"));
}

CASE(a_driver_that_cannot_be_loaded_is_named, .ranks = 1)
{
	set_eal(VIRTUAL_EAL "-d /nonexistent/librte_net_none.so");
	CHECK(is_refused_with(NULL, "librte_net_none.so", "dpdk.eal"));
}

CASE(a_device_that_does_not_come_up_is_named, .ranks = 1)
{
	set_eal(VIRTUAL_EAL "--vdev net_memif0,role=neither");
	CHECK(is_refused_with(NULL, "has no port", "Unknown role"));
}

CASE(a_host_without_a_port_is_told_to_bind_one, .ranks = 1)
{
	set_eal(VIRTUAL_EAL);
	CHECK(is_refused_with(NULL, "has no port", "vfio-pci"));
}

CASE(one_of_several_ports_is_chosen_by_name_or_number, .ranks = 1)
{
	set_eal(VIRTUAL_EAL "--vdev net_ring0 --vdev net_ring1");
	CHECK(is_refused_with(NULL, "net_ring0, net_ring1", "dpdk.port"));
	CHECK(is_refused_with("dpdk.port=net_ring2", "no port net_ring2", "net_ring0, net_ring1"));
	CHECK(is_refused_with("dpdk.port=65536", "no port 65536", "dpdk.port"));
	CHECK_CONTAINS(port_info(open_engine("dpdk.port=1")).name, "net_ring1");
	CHECK_CONTAINS(port_info(open_engine("dpdk.port=net_ring0")).name, "net_ring0");
}

CASE(a_port_that_cannot_be_set_up_can_be_tried_again, .ranks = 2)
{
	set_eal(memif_eal_options(""));
	CHECK(is_refused_with("dpdk.buffers=65536 dpdk.mtu=9000", "MB of DPDK's", "dpdk.buffers"));
	CHECK(still_works(open_pair(NULL)));
}

CASE(limits_of_the_device_are_named, .ranks = 1)
{
	set_eal(VIRTUAL_EAL "--vdev net_memif0,role=client,socket=absent");
	CHECK(is_refused_with("dpdk.mtu=9000", "dpdk.mtu is 9000", "bsize=16384"));
	CHECK(is_refused_with("dpdk.queues=2", "dpdk.queues is 2", "allows only 1"));
}

CASE(a_frame_too_long_for_an_mbuf_is_named, .ranks = 2)
{
	use_af_packet(",framesz=9216,blocksz=36864,framecnt=16");
	CHECK(is_refused_with(NULL, "will not fit in mbuf", "dpdk.mtu"));
}

static void count_warning(enum weft_log_level level, const char *line, void *count)
{
	*(_Atomic int *)count +=
		level == WEFT_LOG_WARN && strstr(line, "dpdk driver is not usable");
}

CASE(a_broken_port_costs_a_warning_and_the_next_driver_serves, .ranks = 2)
{
	static _Atomic int warnings;

	weft_set_log_handler(count_warning, &warnings);
	set_eal(VIRTUAL_EAL "--vdev net_nonesuch0");
	expect_driver("tcp");
	CHECK(still_works(open_pair("engine.drivers=!shm,!verbs engine.log=warn")));
	CHECK_EQ(warnings, 1);
}

CASE(a_child_of_fork_is_refused_the_parents_port, .ranks = 2, .unsanitized = true)
{
	struct weft_conn *conn = open_pair(NULL);
	pid_t child = fork_rank();

	if (child == 0)
		_exit(!is_refused_with("engine.drivers=dpdk", "fork()", "afterwards"));
	CHECK(child_succeeded(child));
	CHECK(still_works(conn));
}

CASE(engines_that_share_a_port_must_agree_on_it, .ranks = 1)
{
	struct weft_engine *engine = open_engine(NULL);

	CHECK(is_refused_with("dpdk.address=192.0.2.9/24", "192.0.2.1/24", "dpdk.address"));
	CHECK(is_refused_with("dpdk.mtu=9000", "already set", "dpdk.mtu = 1500"));
	close_engine(engine);
	CHECK_CONTAINS(port_info(open_engine("dpdk.address=192.0.2.9/24")).address, "192.0.2.9");
}

CASE(two_processes_with_one_address_are_told_so, .ranks = 2)
{
	CHECK(cannot_connect(open_engine("dpdk.address=192.0.2.7/24"),
			     "both sides have 192.0.2.7"));
}

CASE(a_peer_in_another_subnet_needs_a_gateway, .ranks = 2)
{
	struct weft_engine *engine = open_engine(my_rank ? "dpdk.address=198.51.100.1/24" : NULL);

	CHECK(cannot_connect(engine, "no dpdk.gateway"));
}

CASE(a_gateway_that_does_not_answer_is_named, .ranks = 2)
{
	struct weft_engine *engine = open_engine(
		text("engine.peer_timeout=3s dpdk.address=192.0.2.%d/25 dpdk.gateway=192.0.2.%d",
		     1 + 128 * my_rank, 2 + 128 * my_rank));

	CHECK(cannot_connect(engine, "dpdk.gateway, 192.0.2.130, does not answer"));
}

CASE(ports_that_are_not_cabled_together_fall_to_tcp, .ranks = 2)
{
	set_eal(text(VIRTUAL_EAL "--vdev net_memif0,role=client,socket=absent-%d", getpid()));
	CHECK(cannot_connect(open_engine(SHORT_TIMEOUT), "net_memif0 has no link"));
	expect_driver("tcp");
	CHECK(still_works(open_pair(SHORT_TIMEOUT " engine.drivers=dpdk,tcp")));
}

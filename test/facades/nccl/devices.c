/* Which interfaces become devices, and that a connection keeps to its device. */
#include "test/facades/nccl/host/net_case.h"
#include "test/facades/nccl/host/wire.h"

NET_CASE(each_interface_is_a_device_of_its_own, V3 | V12 | NEURON_V6, .ranks = 1, .driver = "tcp")
{
	struct net net;

	enter_unpinned_network();
	add_interface("eth0", "10.1.0.1/24");
	add_interface("eth1", "10.2.0.1/24");
	add_interface("eth2", "fd00:3::1/64");
	add_interface("down0", "10.4.0.1/24");
	run_ip("link set dev down0 down");
	run_ip("address add 10.5.0.1/24 dev eth0");
	net = open_net();
	check_devices("eth0 eth1 eth2");
	for (net.device = 0; net.device < 3; net.device++) {
		struct properties one = properties_of(net.device);
		struct properties next = properties_of((net.device + 1) % 3);

		CHECK(one.guid != next.guid || one.port != next.port);
		CHECK(one.pci_path == NULL);
		CHECK(!table_is(SINCE_V9) || (one.part_count == 1 && one.parts[0] == net.device));
		CHECK(reaches_itself(&net));
	}
}

NET_CASE(a_device_has_its_interfaces_speed, V12, .ranks = 1, .driver = "tcp")
{
	enter_unpinned_network();
	add_interface("fast", "10.1.0.1/24");
	add_interface("unknown", "10.2.0.1/24");
	claim_speed("fast", 200000);
	claim_speed("unknown", -1);
	open_net();
	CHECK_EQ(properties_of(device_named("fast")).speed, 200000);
	CHECK_EQ(properties_of(device_named("unknown")).speed, 10000);
}

NET_CASE(the_default_devices_follow_nccls_preferences, V12, .ranks = 1, .driver = "tcp")
{
	enter_unpinned_network();
	CHECK(lists("", "lo"));
	add_interface("docker0", "172.17.0.1/16");
	CHECK(lists("", "docker0"));
	add_interface("eth0", "10.1.0.1/24");
	add_interface("eth1", "10.2.0.1/24");
	add_interface("eth2", "fd00:3::1/64");
	CHECK(lists("", "eth0 eth1 eth2"));
	CHECK(lists("NCCL_SOCKET_IFNAME=", "eth0 eth1 eth2"));
	CHECK(lists("NCCL_COMM_ID=10.2.0.9:1234", "eth1"));
	CHECK(lists("NCCL_COMM_ID=[fd00:3::9]:1234", "eth2"));
	CHECK(lists("NCCL_COMM_ID=10.9.0.9:1234", "eth0 eth1 eth2"));
	add_interface("ib0", "10.4.0.1/24");
	CHECK(lists("", "ib0"));
	CHECK(lists("NCCL_COMM_ID=10.2.0.9:1234", "ib0"));
	CHECK(lists("NCCL_SOCKET_IFNAME=^docker,lo,eth2", "eth0 eth1 ib0"));
	CHECK(lists("WEFT_TCP_INTERFACES=eth0,ib0", "eth0 ib0"));
}

static void check_no_device(const char *filter)
{
	struct net net = { .traffic_class = NO_TRAFFIC_CLASS };

	CHECK(net_init(&net) != SUCCESS || count_devices() == 0);
	CHECK(has_warned_of(filter));
}

NET_CASE(socket_ifname_and_family_choose_the_devices, V12, .ranks = 1, .driver = "tcp")
{
	static const char *const choices[][2] = {
		{ "NCCL_SOCKET_IFNAME=eth", "eth1 eth10 eth6" },
		{ "NCCL_SOCKET_IFNAME=eth1", "eth1 eth10" },
		{ "NCCL_SOCKET_IFNAME==eth1", "eth1" },
		{ "NCCL_SOCKET_IFNAME=ens,eth6", "ens3 eth6" },
		{ "NCCL_SOCKET_IFNAME==eth1,ens3,eth", "ens3 eth1" },
		{ "NCCL_SOCKET_IFNAME=^eth1", "ens3 eth6" },
		{ "NCCL_SOCKET_IFNAME=^=eth1,ens3", "eth10 eth6" },
		{ "NCCL_SOCKET_IFNAME=^eth1,^ens", "eth6" },
		{ "NCCL_SOCKET_IFNAME==eth1,=ens3", "ens3 eth1" },
		{ "NCCL_SOCKET_IFNAME==a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x,y,z,eth6",
		  "eth6" },
		{ "NCCL_SOCKET_IFNAME=lo", "lo" },
		{ "NCCL_SOCKET_IFNAME=docker,ens", "docker0 ens3" },
		{ "NCCL_SOCKET_FAMILY=AF_INET", "ens3 eth1 eth10" },
		{ "NCCL_SOCKET_FAMILY=AF_INET6", "eth6" },
		{ "NCCL_SOCKET_FAMILY=AF_INET NCCL_SOCKET_IFNAME=eth", "eth1 eth10" },
		{ "NCCL_SOCKET_FAMILY=AF_INET6 NCCL_SOCKET_IFNAME=^eth1", "eth6" },
		{ "NCCL_SOCKET_IFNAME=eth WEFT_TCP_INTERFACES=ens3", "ens3" },
	};

	enter_unpinned_network();
	add_interface("eth1", "10.1.0.1/24");
	add_interface("eth10", "10.2.0.1/24");
	add_interface("ens3", "10.3.0.1/24");
	add_interface("eth6", "fd00:6::1/64");
	add_interface("docker0", "172.17.0.1/16");
	for (size_t i = 0; i < COUNT_OF(choices); i++)
		CHECK(lists(choices[i][0], choices[i][1]));
	CHECK(holds_with("NCCL_SOCKET_IFNAME=wlan", check_no_device, "wlan"));
}

NET_CASE(a_connection_keeps_to_its_devices_interface, V4 | V12, .ranks = 2, .driver = "tcp")
{
	struct net net;

	enter_cabled_networks();
	net = open_net();
	for (int cable = 0; cable < 2; cable++) {
		void *comm;

		net.device = device_named(cables[cable]);
		comm = pair_up_fully(&net);
		check_paths(comm, cables, cable == 0, cable == 1);
		part(comm, NULL);
	}
}

NET_CASE(a_traffic_class_marks_both_directions_of_its_communicator, SINCE_V10, .ranks = 2,
	 .driver = "tcp")
{
	const int classes[] = { 104, NO_TRAFFIC_CLASS, 32 };
	struct net nets[COUNT_OF(classes)];

	enter_cabled_networks();
	for (size_t i = 0; i < COUNT_OF(classes); i++)
		nets[i] = open_marked_net(classes[i]);
	for (size_t i = 0; i < COUNT_OF(classes); i++) {
		struct net *net = &nets[i];
		void *comm;

		/* An earlier connection's heartbeats would be on the same cable. */
		AWAIT(list_tcp_connections((int[DESCRIPTORS_MAX]){ 0 }) == 0);
		barrier();
		net->device = device_named(cables[0]);
		comm = pair_up_fully(net);
		check_marks(comm, cables[0], classes[i] < 0 ? 0 : classes[i]);
		part(comm, NULL);
	}
}

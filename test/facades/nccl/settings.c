/* NCCL's variables, between weft's files and weft's own variables. */
#include "test/facades/nccl/host/net_case.h"
#include "test/facades/nccl/host/wire.h"

#include <sys/socket.h>

static int fds[DESCRIPTORS_MAX];

static void check_links(const char *count)
{
	struct net net = open_net();

	CHECK(loop_works(open_loop(&net)));
	/* Both ends of each are here. */
	AWAIT(list_tcp_connections(fds) == 2 * strtol(count, NULL, 10));
	idle_for(QUIET_MS);
	CHECK_EQ(list_tcp_connections(fds), 2 * strtol(count, NULL, 10));
}

NET_CASE(files_yield_to_nccls_variables_and_those_to_wefts, V4 | V12, .ranks = 1, .driver = "tcp")
{
	static const char *const choices[][2] = {
		{ "", "2" },
		{ "NCCL_SOCKET_NTHREADS= NCCL_NSOCKS_PERTHREAD=-1", "2" },
		{ "NCCL_SOCKET_NTHREADS=3", "3" },
		{ "NCCL_SOCKET_NTHREADS=2 NCCL_NSOCKS_PERTHREAD=3", "6" },
		{ "NCCL_SOCKET_NTHREADS=4 NCCL_NSOCKS_PERTHREAD=4", "8" },
		{ "NCCL_SOCKET_NTHREADS=3 WEFT_TCP_LINKS=4", "4" },
	};

	enter_unpinned_network();
	set_config_file("tcp.links = 2\n");
	for (size_t i = 0; i < COUNT_OF(choices); i++)
		CHECK(holds_with(choices[i][0], check_links, choices[i][1]));
}

static int buffer_size(int fd, int option)
{
	socklen_t length = sizeof(int);
	int size = 0;

	CHECK_OK(getsockopt(fd, SOL_SOCKET, option, &size, &length));
	/* Linux doubles what was asked for. */
	return size / 2;
}

NET_CASE(socket_buffers_take_nccls_sizes, V12, .ranks = 1, .driver = "tcp")
{
	struct net net;

	set_variables("NCCL_SOCKET_SNDBUF=70000 NCCL_SOCKET_RCVBUF=90000");
	net = open_net();
	CHECK(loop_works(open_loop(&net)));
	CHECK_EQ(list_tcp_connections(fds), 2);
	for (int end = 0; end < 2; end++) {
		CHECK_EQ(buffer_size(fds[end], SO_SNDBUF), 70000);
		CHECK_EQ(buffer_size(fds[end], SO_RCVBUF), 90000);
	}
}

static void check_init_fails(const char *variable)
{
	struct net net = { .traffic_class = NO_TRAFFIC_CLASS };

	CHECK(net_init(&net) != SUCCESS);
	CHECK(has_warned_of(variable));
	AWAIT(is_back_at_baseline());

	CHECK_OK(unsetenv(variable));
	open_net();
}

NET_CASE(a_bad_value_fails_init_and_is_named, V4 | V12, .ranks = 1, .driver = "tcp")
{
	static const char *const bad[][2] = {
		{ "NCCL_SOCKET_FAMILY", "AF_UNIX" },
		{ "NCCL_SOCKET_NTHREADS", "many" },
		{ "NCCL_NSOCKS_PERTHREAD", "2x" },
		{ "NCCL_SOCKET_SNDBUF", "large" },
		{ "NCCL_SOCKET_RETRY_CNT", "often" },
		{ "NCCL_IB_DISABLE", "perhaps" },
		{ "NCCL_IB_HCA", "mlx5_0:port" },
		{ "NCCL_IB_GID_INDEX", "256" },
		{ "NCCL_IB_ROCE_VERSION_NUM", "3" },
		{ "NCCL_IB_ADDR_FAMILY", "AF_UNIX" },
		{ "NCCL_IB_ADDR_RANGE", "10.0.0.0/33" },
		{ "NCCL_IB_RETRY_CNT", "-3" },
		{ "NCCL_IB_SL", "16" },
		{ "NCCL_IB_TC", "256" },
		{ "NCCL_IB_QPS_PER_CONNECTION", "99999999999999999999" },
		{ "WEFT_ENGINE_PEER_TIMEOUT", "soon" },
		{ "WEFT_NCCL_ACCEPT_TIMEOUT", "never-ish" },
	};

	enter_unpinned_network();
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		CHECK(holds_with(text("%s=%s", bad[i][0], bad[i][1]), check_init_fails, bad[i][0]));
}

NET_CASE(the_values_that_clusters_set_are_accepted, V12, .ranks = 1, .driver = "tcp")
{
	struct net net;

	set_variables("NCCL_IB_DISABLE=0 NCCL_IB_HCA==mlx5_0:1,mlx5_1 NCCL_IB_GID_INDEX=3 "
		      "NCCL_IB_TIMEOUT=32 NCCL_IB_RETRY_CNT=13 NCCL_IB_SL=-1 NCCL_IB_TC=106 "
		      "NCCL_IB_QPS_PER_CONNECTION=16 NCCL_IB_PCI_RELAXED_ORDERING=2 NCCL_IB_PKEY=0 "
		      "NCCL_IB_ROCE_VERSION_NUM=2 NCCL_IB_ADDR_FAMILY=AF_INET "
		      "NCCL_IB_ADDR_RANGE=10.0.0.0/8 NCCL_IB_ADAPTIVE_ROUTING=1 "
		      "NCCL_GDR_FLUSH_DISABLE=1 NCCL_DEBUG=WARN");
	net = open_net();
	CHECK(loop_works(open_loop(&net)));
	CHECK_EQ(count_warnings(), 0);
}

NET_CASE(manual_polling_counts_as_adaptive_after_a_warning, V4 | V12, .ranks = 2)
{
	struct net net;
	void *comm;

	set_variables("WEFT_ENGINE_POLL=manual");
	net = open_net();
	CHECK(has_warned_of("manual"));
	comm = pair_up_fully(&net);
	CHECK(carries(comm, LARGE));
	AWAIT(count_threads("weft-poll") == 1);
	barrier();
	part(comm, &net);
}

static void check_listen(const char *expected)
{
	struct net net = open_net();
	uint8_t *handle = buffer_new(table->handle_bytes);
	void *listener;

	CHECK_EQ(net_listen(&net, handle, &listener) == SUCCESS, strcmp(expected, "fits") == 0);
	CHECK_EQ(count_warnings() == 0, strcmp(expected, "fits") == 0);
	free_handle(handle);
}

NET_CASE(an_advertised_name_must_fit_the_handle, V4 | V5, .ranks = 1, .driver = "tcp")
{
	const int longest = table_is(TAGGED) ? 75 : 19;
	char name[96];

	enter_unpinned_network();
	for (size_t i = 0; i < sizeof(name); i++)
		name[i] = i % 16 == 7 ? '.' : 'h';
	CHECK(holds_with(text("WEFT_TCP_ADVERTISE=%.*s", longest, name), check_listen, "fits"));
	CHECK(holds_with(text("WEFT_TCP_ADVERTISE=%.*s", longest + 1, name), check_listen,
			 "fails"));
}

/* Devices that fail at reaching the GPU. */
#include "test/verbs/gpu/memory.h"

#define EAGER (16 * KIB)

struct scene {
	struct route route;
	struct gpu_memory memory;
	struct weft_op_options options;
};

static struct scene set_scene(int rails, const char *settings)
{
	struct scene scene;

	start_gpu_direct(NIC_DMA_BUF);
	scene.route = open_rail_route(rails, settings);
	scene.memory = gpu_memory_new(2 * MIB);
	scene.options =
		on_gpu(register_gpu(scene.route.engine, &scene.memory, 0, WEFT_REGION_PINNED));
	return scene;
}

static void pass(const struct scene *scene, size_t length)
{
	pass_message(scene->route.conn, &scene->memory, scene->options, length);
}

static int try_message(const struct scene *scene, size_t length)
{
	struct weft_conn *conn = scene->route.conn;
	struct weft_request *request;

	if (my_rank == 1)
		CHECK_OK(weft_conn_isend(conn, scene->memory.address, length, 0, &scene->options,
					 &request));
	else
		CHECK_OK(weft_conn_irecv(conn, scene->memory.address, length, 0, &scene->options,
					 &request));
	return result_of(request);
}

/* The peer's request ends too: with an error, unless a send was done with its buffer by then. */
static void fail_at_rank(const struct scene *scene, int rank, enum nic_fault fault, size_t length)
{
	int rc;

	note("rank %d fails in way %d, with %zu bytes", rank, fault, length);
	if (my_rank == rank)
		nic_spoil_loopback(NULL, fault, NIC_ALWAYS);
	rc = try_message(scene, length);
	if (my_rank == rank) {
		CHECK_EQ(rc, -EIO);
		CHECK_CONTAINS(weft_last_error(), "cannot reach GPU memory");
	} else {
		CHECK(rc == -ECONNABORTED || (rc == 0 && my_rank == 1));
	}
	nic_spoil_loopback(NULL, fault, 0);
	barrier();
	pass(scene, length);
}

CASE(gpu_loopback_that_fails_ends_the_request_and_is_opened_again, .ranks = 2)
{
	struct scene scene = set_scene(1, "engine.peer_timeout=1m");

	fail_at_rank(&scene, 0, NIC_REJECTS, SMALL);
	fail_at_rank(&scene, 1, NIC_REJECTS, SMALL);
	/* This one lands in place, and only its flush fails. */
	fail_at_rank(&scene, 0, NIC_REJECTS, LARGE);
	fail_at_rank(&scene, 0, NIC_STAYS_SILENT, SMALL);
	CHECK(still_works(scene.route.conn));
}

CASE(gpu_loopback_that_fails_under_a_long_message_over_shm_ends_both_requests, .ranks = 2)
{
	struct scene scene;

	expect_driver("shm");
	scene = set_scene(1, "engine.drivers=shm,verbs");
	fail_at_rank(&scene, 0, NIC_REJECTS, 2 * MIB);
	fail_at_rank(&scene, 1, NIC_REJECTS, 2 * MIB);
	CHECK(still_works(scene.route.conn));
}

CASE(gpu_loopback_that_fails_once_is_replaced_unnoticed, .ranks = 2)
{
	struct scene scene = set_scene(1, NULL);
	int queue_pairs = count_resources(device_of(my_rank, 0), "qp");

	nic_spoil_loopback(NULL, NIC_REJECTS, 1);
	pass(&scene, EAGER);
	CHECK_EQ(port_totals(scene.route.engine).gpu_copied_bytes, EAGER);
	CHECK_EQ(count_resources(device_of(my_rank, 0), "qp"), queue_pairs);
}

CASE(gpu_loopback_that_fails_leaves_its_work_to_another_device, .ranks = 2)
{
	struct scene scene = set_scene(RAILS, NULL);

	pass(&scene, SMALL);
	nic_spoil_loopback(device_of(my_rank, 0), NIC_REJECTS, NIC_ALWAYS);
	pass(&scene, EAGER);
	CHECK_EQ(port_info(scene.route.engine, 0).gpu_copied_bytes, SMALL);
	CHECK_EQ(port_info(scene.route.engine, 1).gpu_copied_bytes, EAGER);
	CHECK_EQ(port_info(scene.route.engine, 1).gpu_flushes, my_rank == 0);
}

CASE(gpu_region_outlives_the_loss_of_a_rail, .ranks = 2)
{
	struct scene scene = set_scene(RAILS, QUICK_TO_FAIL);

	pass(&scene, SMALL);
	pass(&scene, 2 * MIB);
	barrier();
	if (my_rank == 0)
		take_down(netdev_of(0, 0));
	barrier();
	pass(&scene, 2 * MIB);
	pass(&scene, SMALL);
	CHECK_OK(weft_region_flush(scene.options.region));
	CHECK_EQ(conn_info(scene.route.conn).links, 1);
	CHECK_EQ(cuda_stand_in_totals().copies, 0);
}

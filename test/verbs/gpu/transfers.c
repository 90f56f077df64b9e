/* Messages and one-sided operations in GPU memory, over each kind of link. */
#include "test/verbs/gpu/memory.h"

#define PAGE (4 * KIB)
#define PAGES 40
#define LONGEST (2 * MIB + 300 * KIB + 5) /* more than a pipe takes at once */
#define READ_WRITE (WEFT_RIGHT_READ | WEFT_RIGHT_WRITE)

struct scene {
	struct route route;
	struct gpu_memory memory;
	struct weft_region *region;
	struct weft_op_options options;
	struct weft_key key; /* the peer's */
};

static struct scene set_scene(struct route route, enum weft_region_path path)
{
	struct scene scene = { .route = route, .memory = gpu_memory_new(LONGEST) };

	scene.region = register_gpu(route.engine, &scene.memory, READ_WRITE, 0);
	CHECK_EQ(weft_region_path(scene.region), path);
	scene.options = on_gpu(scene.region);
	scene.key = swap_keys(region_key(scene.region));
	return scene;
}

static void pass_messages(const struct scene *scene)
{
	static const size_t lengths[] = {
		0, 1, 8, SMALL, 4 * KIB, 16 * KIB, 32 * KIB + 1, 60000, 64 * KIB, LARGE, LONGEST
	};
	struct gpu_memory host = { .size = LARGE };

	for (size_t i = 0; i < COUNT_OF(lengths); i++)
		pass_message(scene->route.conn, &scene->memory, scene->options, lengths[i]);
	host.address = host.image = buffer_new(LARGE);
	for (int turn = 0; turn < 4; turn++) {
		bool is_on_host = my_rank == turn % 2;

		pass_message(scene->route.conn, is_on_host ? &host : &scene->memory,
			     is_on_host ? (struct weft_op_options)WEFT_OP_OPTIONS_INIT
					: scene->options,
			     turn < 2 ? SMALL : LARGE);
	}
	buffer_free(host.image, LARGE);
}

static void operate(const struct scene *scene, enum operation operation, size_t length,
		    const struct weft_key *key, uint64_t offset)
{
	CHECK_OK(result_of(post_operation(&scene->route, operation, scene->memory.address, length,
					  key, offset, &scene->options)));
}

/* `base` is where the key's range starts in the target's memory. */
static void put_and_get(const struct scene *scene, const struct weft_key *key, size_t base)
{
	static const size_t lengths[] = { 1, 8, SMALL, 20 * KIB, LARGE };
	uint8_t *image = scene->memory.image;

	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		note("%zu bytes at %zu", lengths[i], base);
		if (my_rank == ORIGIN) {
			fill_pattern(image, lengths[i], base + i);
			operate(scene, PUT, lengths[i], key, 8);
			fill_blank(image, lengths[i]);
			operate(scene, GET, lengths[i], key, 8);
		}
		barrier();
		CHECK(holds_pattern(image + (my_rank == TARGET ? base + 8 : 0), lengths[i],
				    base + i));
		barrier();
	}
}

static void put_and_get_pages(const struct scene *scene, size_t length)
{
	struct lists lists = strided_lists(scene->memory.address, PAGES, length, 2 * PAGE);
	uint8_t *image = scene->memory.image, *expected = buffer_new(PAGES * length);

	note("pages of %zu bytes", length);
	fill_blank(image, 2 * PAGES * PAGE);
	fill_pattern(expected, PAGES * length, length);
	barrier();
	if (my_rank == ORIGIN) {
		memcpy(image, expected, PAGES * length);
		CHECK_OK(result_of(
			post_lists(&scene->route, PUT, &lists, &scene->key, &scene->options)));
		fill_blank(image, PAGES * length);
		CHECK_OK(result_of(
			post_lists(&scene->route, GET, &lists, &scene->key, &scene->options)));
		CHECK(holds_pattern(image, PAGES * length, length));
	}
	barrier();
	for (size_t i = 0; my_rank == TARGET && i < PAGES; i++) {
		CHECK_OK(memcmp(image + 2 * PAGE * i, expected + length * i, length));
		CHECK(is_blank(image + 2 * PAGE * i + length, 2 * PAGE - length));
	}
	buffer_free(expected, PAGES * length);
	lists_free(&lists);
}

static void transfer_everything(const struct scene *scene)
{
	struct weft_grant *grant =
		grant_range(&scene->route, scene->region, PAGE + 1, 2 * LARGE, READ_WRITE);
	struct weft_key granted = swap_keys(grant_key(grant));

	pass_messages(scene);
	barrier();
	put_and_get(scene, &scene->key, 0);
	put_and_get(scene, &granted, PAGE + 1);
	put_and_get_pages(scene, PAGE);
	put_and_get_pages(scene, 100);
	CHECK_OK(weft_grant_revoke(grant));
}

static void clear_scene(const struct scene *scene)
{
	barrier();
	CHECK_OK(weft_region_deregister(scene->region));
	AWAIT(nic_state().registrations == 0);
	gpu_memory_free(&scene->memory);
}

static void transfer_without_cuda(const struct scene *scene)
{
	uint64_t calls = cuda_stand_in_totals().calls;

	transfer_everything(scene);
	CHECK_EQ(cuda_stand_in_totals().calls, calls);
}

static void check_in_place(const struct scene *scene)
{
	struct weft_port_info before = port_totals(scene->route.engine), after;
	uint64_t native = conn_info(scene->route.conn).one_sided_native;

	barrier();
	pass_message(scene->route.conn, &scene->memory, scene->options, LONGEST);
	barrier();
	if (my_rank == ORIGIN) {
		stop_rank(TARGET);
		operate(scene, PUT, LARGE, &scene->key, 0);
		operate(scene, PUT, 16, &scene->key, 0);
		operate(scene, GET, 16, &scene->key, 0);
		operate(scene, GET, LARGE, &scene->key, 0);
		resume_rank(TARGET);
		CHECK_EQ(conn_info(scene->route.conn).one_sided_native, native + 4);
	}
	barrier();
	after = port_totals(scene->route.engine);
	CHECK_EQ(after.rdma_read_bytes - before.rdma_read_bytes,
		 my_rank == ORIGIN ? LARGE + 16 : LONGEST);
	CHECK_EQ(after.rdma_written_bytes - before.rdma_written_bytes,
		 my_rank == ORIGIN ? LARGE + 16 : 0);
	CHECK_EQ(after.copied_bytes, before.copied_bytes);
	CHECK_EQ(after.gpu_copied_bytes, before.gpu_copied_bytes);
	CHECK_EQ(after.transfer_registrations, before.transfer_registrations);
}

static void transfer_over_rails(int rails, enum nic_way way, enum weft_region_path path)
{
	struct scene scene;

	start_gpu_direct(way);
	scene = set_scene(open_rail_route(rails, NULL), path);
	transfer_without_cuda(&scene);
	check_in_place(&scene);
	for (int rail = 0; my_rank == TARGET && rail < rails; rail++)
		CHECK(port_info(scene.route.engine, rail).rdma_read_bytes > 0);
	clear_scene(&scene);
}

CASE(gpu_transfers_by_dma_buf_on_one_rail_go_in_place, .ranks = 2)
{
	transfer_over_rails(1, NIC_DMA_BUF, WEFT_PATH_DMA_BUF);
}

CASE(gpu_transfers_by_peer_memory_on_two_rails_go_in_place, .ranks = 2)
{
	transfer_over_rails(RAILS, NIC_PEER_MEMORY, WEFT_PATH_PEER_MEMORY);
}

static void transfer_over(const char *driver)
{
	struct weft_engine *engine;
	struct scene scene;

	start_gpu_direct(NIC_DMA_BUF);
	expect_driver(driver);
	engine = open_on_rails(1, text("engine.drivers=%s,verbs", driver));
	scene = set_scene(connect_route(engine), WEFT_PATH_DMA_BUF);
	CHECK_OK(strcmp(conn_info(scene.route.conn).driver, driver));
	transfer_without_cuda(&scene);
	CHECK(port_totals(engine).gpu_copied_bytes > LONGEST);
	clear_scene(&scene);
}

CASE(gpu_transfers_over_shm_are_copied_by_the_device, .ranks = 2)
{
	transfer_over("shm");
}

CASE(gpu_transfers_over_tcp_are_copied_by_the_device, .ranks = 2)
{
	transfer_over("tcp");
}

CASE(gpu_transfers_without_gpu_direct_are_staged, .ranks = 2)
{
	struct scene scene;

	start_gpu_direct(0);
	scene = set_scene(open_rail_route(RAILS, NULL), WEFT_PATH_STAGED);
	transfer_everything(&scene);
	CHECK(cuda_stand_in_totals().copied_bytes > LONGEST);
	CHECK_EQ(port_totals(scene.route.engine).gpu_copied_bytes, 0);
	clear_scene(&scene);
}

CASE(gpu_transfers_between_a_pinned_and_a_staged_region, .ranks = 2)
{
	struct scene scene;

	start_gpu_direct(my_rank == ORIGIN ? NIC_DMA_BUF : 0);
	scene = set_scene(open_rail_route(1, NULL),
			  my_rank == ORIGIN ? WEFT_PATH_DMA_BUF : WEFT_PATH_STAGED);
	transfer_everything(&scene);
	CHECK_EQ(cuda_stand_in_totals().copies > 0, my_rank == TARGET);
	clear_scene(&scene);
}

CASE(gpu_transfers_on_a_rail_that_lacks_the_region_are_copied_by_the_other, .ranks = 2)
{
	struct weft_region_options options = WEFT_REGION_OPTIONS_INIT;
	struct scene scene;

	start_gpu_direct(NIC_DMA_BUF);
	scene = (struct scene){ .route = open_rail_route(RAILS, NULL),
				.memory = gpu_memory_new(LONGEST) };
	options.memory = WEFT_MEMORY_CUDA;
	options.flags = WEFT_REGION_PINNED;
	options.ports = text("%s:1", device_of(my_rank, my_rank));
	CHECK_OK(weft_region_register(scene.route.engine, scene.memory.address, LONGEST, READ_WRITE,
				      &options, &scene.region));
	scene.options = on_gpu(scene.region);
	scene.key = swap_keys(region_key(scene.region));
	transfer_without_cuda(&scene);
	CHECK(port_info(scene.route.engine, my_rank).gpu_copied_bytes > 0);
	CHECK_EQ(port_info(scene.route.engine, !my_rank).gpu_copied_bytes, 0);
	clear_scene(&scene);
}

static struct route open_ordered_route(const char *settings)
{
	struct route route = { .engine = open_on_rails(1, settings) };

	route.conn = connect_pair_with(route.engine, NULL, WEFT_CONN_ORDERED);
	return route;
}

CASE(gpu_ordered_receives_need_a_device_that_keeps_order, .ranks = 2)
{
	struct weft_request *request;
	struct scene scene;
	int rc;

	start_gpu_direct(NIC_DMA_BUF);
	scene = set_scene(open_ordered_route(TRUSTED_WITH_ORDER), WEFT_PATH_DMA_BUF);
	pass_message(scene.route.conn, &scene.memory, scene.options, SMALL);
	pass_message(scene.route.conn, &scene.memory, scene.options, LARGE);
	CHECK_EQ(port_totals(scene.route.engine).gpu_copied_bytes, SMALL);
	clear_scene(&scene);

	scene = set_scene(open_ordered_route(NULL), WEFT_PATH_DMA_BUF);
	rc = weft_conn_irecv(scene.route.conn, scene.memory.address, SMALL, 0, &scene.options,
			     &request);
	CHECK_EQ(rc < 0 ? rc : result_of(request), -EOPNOTSUPP);
}

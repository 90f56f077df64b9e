/* A thousand iterations, queued with no synchronising, give what a serial run does. */
#include "test/gpu/gds/case.h"
#include "test/gpu/gds/halo.h"

static void check_halo(halo_style style, uint32_t width, int iterations)
{
	struct halo halo;

	join();
	halo = halo_create(width, iterations, stream);
	halo_reset(&halo);
	halo_run(&halo, style);
	EXPECT(halo_is_right(&halo));
	halo_free(&halo);
	leave(0);
}

CASE(halo_by_isend_irecv_and_wait_all)
{
	check_halo(isend_irecv_wait_all, SMALL, 1000);
}

CASE(halo_by_prepare_and_post_all)
{
	check_halo(prepare_post_all, SMALL, 1000);
}

CASE(halo_by_blocking_calls_on_the_stream)
{
	check_halo(blocking_on_stream, SMALL, 1000);
}

CASE(halo_by_host_posted_receives)
{
	check_halo(host_posted_receives, SMALL, 1000);
}

CASE(wide_halos_in_every_style)
{
	static const halo_style styles[] = { isend_irecv_wait_all, prepare_post_all,
					     blocking_on_stream, host_posted_receives };

	for (size_t i = 0; i < LENGTH(styles); i++)
		check_halo(styles[i], 50021, 10);
}

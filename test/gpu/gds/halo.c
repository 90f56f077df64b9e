#include "test/gpu/gds/halo.h"

#include "test/gpu/gds/kernels.h"
#include "test/gpu/gds/world.h"

#include <stdlib.h>
#include <string.h>

enum {
	ROWS = 2,
};

void isend_irecv_wait_all(const struct exchange *x)
{
	ib_status_t statuses[4];

	for (int i = 0; i < 2; i++) {
		ib_irecv_on_stream(x->in[i].words, x->size, x->in[i].peer, x->reg, &statuses[i],
				   x->stream);
		ib_isend_on_stream(x->out[i].words, x->size, x->out[i].peer, x->reg,
				   &statuses[2 + i], x->stream);
	}
	ib_wait_all_on_stream(4, statuses, x->stream);
}

void prepare_post_all(const struct exchange *x)
{
	ib_status_t statuses[4];

	for (int i = 0; i < 2; i++) {
		gds_comms_irecv(x->in[i].words, x->size, x->in[i].peer, x->reg, &statuses[i]);
		ib_isend_prepare(x->out[i].words, x->size, x->out[i].peer, x->reg, &statuses[2 + i],
				 x->stream);
	}
	ib_isend_post_all_on_stream(2, &statuses[2], x->stream);
	ib_wait_all_on_stream(4, statuses, x->stream);
}

/* A send may wait for its receive, so one rank breaks the cycle. */
void blocking_on_stream(const struct exchange *x)
{
	for (int i = 0; i < 2; i++) {
		if (rank == 0)
			ib_recv_on_stream(x->in[i].words, x->size, x->in[i].peer, x->reg, NULL,
					  x->stream);
		ib_send_on_stream(x->out[i].words, x->size, x->out[i].peer, x->reg, NULL,
				  x->stream);
		if (rank != 0)
			ib_recv_on_stream(x->in[i].words, x->size, x->in[i].peer, x->reg, NULL,
					  x->stream);
	}
}

/*
 * Such a receive may land at once. That is safe with two grids: the peer's message depends on ours
 * of the iteration before, which left after the last kernel that read this ghost row.
 */
void host_posted_receives(const struct exchange *x)
{
	ib_status_t receives[2], sends[2];

	for (int i = 0; i < 2; i++)
		gds_comms_irecv(x->in[i].words, x->size, x->in[i].peer, x->reg, &receives[i]);
	for (int i = 0; i < 2; i++)
		ib_isend_on_stream(x->out[i].words, x->size, x->out[i].peer, x->reg, &sends[i],
				   x->stream);
	for (int i = 0; i < 2; i++) {
		ib_wait_on_stream(&receives[i], x->stream);
		ib_wait_on_stream(&sends[i], x->stream);
	}
	ib_progress();
}

static uint32_t seed_of(int owner)
{
	return (uint32_t)owner + 1;
}

static void step_serially(uint32_t *to, const uint32_t *from, size_t rows, size_t width)
{
	for (size_t r = 0; r < rows; r++) {
		const uint32_t *above = from + (r + rows - 1) % rows * width;
		const uint32_t *own = from + r * width, *below = from + (r + 1) % rows * width;

		for (size_t c = 0; c < width; c++)
			to[r * width + c] = stencil_word(above[c], own[c],
							 own[c + 1 < width ? c + 1 : 0], below[c]);
	}
}

static uint32_t *run_serially(size_t width, int iterations)
{
	size_t share = ROWS * width, whole = share * (size_t)size;
	uint32_t *grids = calloc(2 * whole, sizeof(*grids));

	EXPECT(grids);
	for (size_t i = 0; i < whole; i++)
		grids[i] = pattern_word(seed_of((int)(i / share)), (uint32_t)(i % share));
	for (int i = 0; i < iterations; i++)
		step_serially(grids + (i + 1) % 2 * whole, grids + i % 2 * whole,
			      ROWS * (size_t)size, width);
	return memmove(grids, grids + iterations % 2 * whole + rank * share,
		       share * sizeof(*grids));
}

/* Rows 0 and ROWS + 1 are the ghosts. */
static uint32_t *row(const struct halo *halo, int iteration, int index)
{
	return halo->grids.words + (size_t)(iteration % 2 * (ROWS + 2) + index) * halo->width;
}

struct halo halo_create(uint32_t width, int iterations, CUstream stream)
{
	return (struct halo){ buffer_create(ON_DEVICE, 2 * (ROWS + 2) * width, UNTOUCHED), width,
			      iterations, stream, run_serially(width, iterations) };
}

void halo_free(struct halo *halo)
{
	ib_deregister(halo->grids.reg);
	free(halo->expected);
}

void halo_reset(const struct halo *halo)
{
	launch_fill(halo->grids, UNTOUCHED, halo->stream);
	launch((struct work){ WORK_FILL, ROWS * halo->width, row(halo, 0, 1),
			      .seed = seed_of(rank) },
	       halo->stream);
	EXPECT_OK(cuda.cuStreamSynchronize(halo->stream));
}

void halo_run(const struct halo *halo, halo_style style)
{
	for (int i = 0; i < halo->iterations; i++) {
		style(&(struct exchange){
			.out = { { row(halo, i, 1), previous }, { row(halo, i, ROWS), next } },
			.in = { { row(halo, i, ROWS + 1), next }, { row(halo, i, 0), previous } },
			.size = (int)(halo->width * sizeof(uint32_t)),
			.reg = halo->grids.reg,
			.stream = halo->stream,
		});
		launch((struct work){ WORK_STENCIL, ROWS * halo->width, row(halo, i + 1, 1),
				      row(halo, i, 0), .width = halo->width },
		       halo->stream);
	}
}

bool halo_is_right(const struct halo *halo)
{
	size_t count = (size_t)ROWS * halo->width;
	uint32_t *actual = calloc(count, sizeof(*actual));
	bool is_right;

	EXPECT(actual);
	EXPECT_OK(cuda.cuStreamSynchronize(halo->stream));
	copy_words(actual, row(halo, halo->iterations, 1), count);
	is_right = memcmp(actual, halo->expected, count * sizeof(*actual)) == 0;
	free(actual);
	return is_right;
}

/*
 * Gives the same seeded inputs to weft and to MPI, and compares the outputs. Run it under mpirun.
 * weft starts through MPI's all-gather, as in any program that has both.
 */
#include "test/harness/trial.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	RANKS_MAX = 16
};

static struct weft_comm *comm;
static int rank, size, compared;

static void require(bool holds, const char *what, const char *detail)
{
	if (holds)
		return;
	fprintf(stderr, "rank %d: %s: %s\n", rank, what, detail);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

static int gather_by_mpi(const void *own, void *all, size_t length, void *arg)
{
	return MPI_Allgather(own, (int)length, MPI_BYTE, all, (int)length, MPI_BYTE,
			     *(MPI_Comm *)arg);
}

static void call_reduction(const struct trial *trial, const void *input, void *output)
{
	MPI_Datatype types[] = {
		MPI_INT8_T,   MPI_UINT8_T, MPI_INT16_T,	 MPI_UINT16_T, MPI_INT32_T,
		MPI_UINT32_T, MPI_INT64_T, MPI_UINT64_T, MPI_FLOAT,    MPI_DOUBLE
	};
	MPI_Op operations[] = { MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX };
	MPI_Datatype type = types[trial->type - WEFT_INT8];
	MPI_Op operation = operations[trial->reduction - WEFT_SUM];
	int count = (int)trial->count;

	if (trial->kind == TRIAL_REDUCE)
		MPI_Reduce(input, output, count, type, operation, trial->root, MPI_COMM_WORLD);
	else if (trial->kind == TRIAL_ALLREDUCE)
		MPI_Allreduce(input, output, count, type, operation, MPI_COMM_WORLD);
	else
		MPI_Reduce_scatter_block(input, output, count, type, operation, MPI_COMM_WORLD);
}

struct layout {
	int lengths[RANKS_MAX], offsets[RANKS_MAX];
};

static struct layout narrow(const struct side_buffer *buffer)
{
	struct layout layout;

	for (int i = 0; i < size; i++) {
		layout.lengths[i] = (int)buffer->lengths[i];
		layout.offsets[i] = (int)buffer->offsets[i];
	}
	return layout;
}

/* MPI gets a copy of the input, since its rules for working in place are different. */
static void call_mpi(const struct side *side)
{
	struct layout in = narrow(&side->input), out = narrow(&side->output);
	int count = (int)side->trial.count, root = side->trial.root;
	void *input = malloc(side->input.extent + 1), *output = side->output.base;
	enum trial_kind kind = side->trial.kind;
	MPI_Comm world = MPI_COMM_WORLD;

	if (side->input.base)
		memcpy(input, side->input.base, side->input.extent);
	if (kind == TRIAL_BROADCAST)
		MPI_Bcast(output, count, MPI_BYTE, root, world);
	else if (kind == TRIAL_GATHER)
		MPI_Gather(input, count, MPI_BYTE, output, count, MPI_BYTE, root, world);
	else if (kind == TRIAL_SCATTER)
		MPI_Scatter(input, count, MPI_BYTE, output, count, MPI_BYTE, root, world);
	else if (kind == TRIAL_ALLGATHER)
		MPI_Allgather(input, count, MPI_BYTE, output, count, MPI_BYTE, world);
	else if (kind == TRIAL_ALLGATHERV)
		MPI_Allgatherv(input, in.lengths[0], MPI_BYTE, output, out.lengths, out.offsets,
			       MPI_BYTE, world);
	else if (kind == TRIAL_ALLTOALL)
		MPI_Alltoall(input, count, MPI_BYTE, output, count, MPI_BYTE, world);
	else if (kind == TRIAL_ALLTOALLV)
		MPI_Alltoallv(input, in.lengths, in.offsets, MPI_BYTE, output, out.lengths,
			      out.offsets, MPI_BYTE, world);
	else
		call_reduction(&side->trial, input, output);
	free(input);
}

/* MPI has no 16-bit floats, so it reduces the same values as 32-bit ones. */
static void compare(struct trial trial)
{
	struct side ours = side_open(trial, rank), theirs;
	bool is_widened = trial.type > WEFT_DOUBLE, is_equal = true;

	trial.type = is_widened ? WEFT_FLOAT : trial.type;
	theirs = side_open(trial, rank);
	require(side_run(&ours, comm) == 0, trial_describe(&ours.trial), weft_last_error());
	call_mpi(&theirs);
	if (!is_widened)
		is_equal = memcmp(ours.memory, theirs.memory, ours.memory_size) == 0;
	for (size_t i = 0; is_widened && ours.output.base && i < trial.count; i++)
		is_equal &= side_result(&ours, i) == side_result(&theirs, i);
	require(is_equal, trial_describe(&ours.trial), "weft and MPI differ");
	side_close(&ours);
	side_close(&theirs);
	compared++;
}

int main(void)
{
	static const size_t lengths[] = { 0, 1, 77, 3000, 40001, 300007 };
	MPI_Comm world = MPI_COMM_WORLD;
	struct weft_engine *engine;
	uint64_t seed = 1;
	int rc;

	MPI_Init(NULL, NULL);
	MPI_Comm_rank(world, &rank);
	MPI_Comm_size(world, &size);
	require(size <= RANKS_MAX, "starting", "too many ranks");
	rc = weft_engine_open(NULL, &engine);
	if (rc == 0)
		rc = weft_comm_open_allgather(engine, rank, size, gather_by_mpi, &world, NULL,
					      &comm);
	require(rc == 0, "starting", weft_last_error());

	for (enum trial_kind kind = TRIAL_BROADCAST; kind < TRIAL_KINDS; kind++) {
		for (size_t i = 0; i < sizeof(lengths) / sizeof(*lengths); i++)
			compare(trial_draw(kind, size, lengths[i], seed++));
	}
	for (enum weft_type type = WEFT_INT8; type <= WEFT_BFLOAT16; type++) {
		for (enum weft_reduction reduction = WEFT_SUM; reduction <= WEFT_MAX; reduction++) {
			for (enum trial_kind kind = TRIAL_REDUCE; kind < TRIAL_KINDS;
			     kind++, seed++)
				compare((struct trial){ kind, size, (int)seed % size,
							seed % 2 ? 301 : 33001, type, reduction,
							seed });
		}
	}
	if (rank == 0)
		printf("%d collectives are equal\n", compared);
	weft_engine_close(engine);
	MPI_Finalize();
	return 0;
}

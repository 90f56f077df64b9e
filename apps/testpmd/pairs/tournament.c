#include "tournament.h"

#include "bout.h"
#include "tool.h"

#include <endian.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	RANKS_MAX = 1024
};

static volatile sig_atomic_t has_signal;

static void note_signal(int number)
{
	has_signal = true;
}

/* A launcher's library has threads that block no signal. A second one ends the process. */
static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = note_signal,
				    .sa_flags = SA_RESETHAND | SA_RESTART };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

/* The circle method, on an odd number of seats. Returns `size` for a rank that sits one out. */
static int opponent(int rank, int round, int size)
{
	int seats = size - 1 + size % 2, peer = (round - rank + seats) % seats;

	if (rank == seats)
		return round * ((seats + 1) / 2) % seats;
	return peer == rank ? seats : peer;
}

/* No barrier parts the rounds: it would make one broken pair fail them all. */
static void play(struct contestant *self, int size, struct row *row)
{
	gethostname(row->host, sizeof(row->host) - 1);
	if (!*row->host)
		row->host[0] = '?';
	for (int round = 0; round < size - 1 + size % 2; round++) {
		int peer = opponent(self->rank, round, size);

		self->is_interrupted |= has_signal;
		if (peer < size)
			bout_run(self, peer, &row->cells[peer]);
	}
	row->is_interrupted = self->is_interrupted;
}

static size_t row_bytes(int size)
{
	return sizeof(struct row) + (size_t)size * sizeof(struct cell);
}

/* To and from the wire alike. */
static void turn_row(struct row *row, int size)
{
	row->host[sizeof(row->host) - 1] = '\0';
	for (struct cell *cell = row->cells; cell < row->cells + size; cell++) {
		uint64_t *numbers[] = { &cell->latency_ns, &cell->messages, &cell->bytes,
					&cell->nanoseconds, &cell->errors };

		for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
			*numbers[i] = htobe64(*numbers[i]);
		cell->driver[sizeof(cell->driver) - 1] = '\0';
	}
}

static int send_row(struct contestant *self, int size, struct row *row)
{
	bool has_failed = false;

	for (int peer = 0; peer < size; peer++)
		has_failed |= row->cells[peer].errors > 0;
	turn_row(row, size);
	if (weft_send(self->comm, row, row_bytes(size), 0, BOUT_ROW) < 0) {
		complain("rank %d: %s", self->rank, weft_last_error());
		return STATUS_FAILED;
	}
	/* A launcher ends the whole job at the first rank that fails, perhaps before the report. */
	weft_recv(self->comm, NULL, 0, 0, BOUT_ROW, NULL);
	return has_failed ? STATUS_FAILED : STATUS_OK;
}

static int gather_and_print(struct contestant *self, struct matrix *matrix,
			    const struct options *options)
{
	uint64_t errors;

	matrix->interrupted = self->is_interrupted;
	for (int rank = 1; rank < matrix->size; rank++) {
		struct row *row = matrix->rows[rank];

		if (weft_recv(self->comm, row, row_bytes(matrix->size), rank, BOUT_ROW, NULL) < 0) {
			complain("no report from rank %d: %s", rank, weft_last_error());
			memset(row, 0, row_bytes(matrix->size));
		}
		turn_row(row, matrix->size);
		matrix->interrupted |= row->is_interrupted != 0;
	}
	errors = matrix_print(matrix, options);
	fflush(stdout);
	for (int rank = 1; rank < matrix->size; rank++)
		weft_send(self->comm, NULL, 0, rank, BOUT_ROW);
	return errors ? STATUS_FAILED : STATUS_OK;
}

/* Only rank 0 has more than its own row, which is the first. */
static bool allocate_rows(struct matrix *matrix, int count)
{
	matrix->rows = calloc((size_t)matrix->size, sizeof(struct row *));
	for (int i = 0; matrix->rows && i < count; i++) {
		matrix->rows[i] = calloc(1, row_bytes(matrix->size));
		if (!matrix->rows[i])
			return false;
	}
	return matrix->rows;
}

static int take_part(struct contestant *self, const struct options *options)
{
	struct matrix matrix = { .size = weft_comm_size(self->comm) };
	bool reports = weft_comm_rank(self->comm) == 0;
	uint64_t start = now_ns();
	int status = STATUS_FAILED;

	if (matrix.size < 2 || matrix.size > RANKS_MAX)
		return usage_error(
			"--all-pairs takes 2 to %d ranks, and this job has %d; start it as in "
			"'mpirun -n 4 weft-testpmd --all-pairs'",
			RANKS_MAX, matrix.size);
	self->rank = weft_comm_rank(self->comm);
	self->requests = calloc(self->workload.burst, sizeof(struct weft_request *));
	self->statuses = calloc(self->workload.burst, sizeof(*self->statuses));
	if (self->requests && self->statuses && allocate_rows(&matrix, reports ? matrix.size : 1)) {
		catch_signals();
		play(self, matrix.size, matrix.rows[0]);
		matrix.nanoseconds = now_ns() - start;
		status = reports ? gather_and_print(self, &matrix, options)
				 : send_row(self, matrix.size, matrix.rows[0]);
	} else {
		complain("out of memory");
	}
	for (int i = 0; matrix.rows && i < matrix.size; i++)
		free(matrix.rows[i]);
	free(matrix.rows);
	free(self->requests);
	free(self->statuses);
	return status;
}

int tournament_run(const struct options *options, struct weft_config *config)
{
	struct contestant self = { .workload = options_workload(options, options->workload.size),
				   .duration = options->duration };
	uint64_t bytes = larger(self.workload.size * self.workload.burst, 1);
	struct weft_engine *engine;
	void *buffers = NULL;
	int status = STATUS_FAILED, rc = weft_engine_open(config, &engine);

	if (rc < 0) {
		complain("%s", weft_last_error());
		return status_of_engine_error(rc);
	}
	rc = weft_mem_alloc(engine, bytes, NULL, &buffers);
	if (rc == 0)
		rc = weft_comm_open(engine, NULL, &self.comm);
	if (rc == 0) {
		self.buffers = buffers;
		status = take_part(&self, options);
		weft_comm_close(self.comm, WEFT_CLOSE_GRACEFUL);
	} else {
		complain("%s", weft_last_error());
	}
	if (buffers)
		weft_mem_free(buffers);
	weft_engine_close(engine);
	return status;
}

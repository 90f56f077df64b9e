/*
 * One rank of a job under any launcher. It joins twice, runs every collective, and prints its rank,
 * the size, how many ranks are local, and the driver to the next rank.
 *
 * usage: job_rank [FAILING RANK]
 * That rank then exits with an error, while the others wait for ever.
 */
#include "test/harness/trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int check(int rc)
{
	if (rc < 0) {
		fprintf(stderr, "failed: %s\n", weft_last_error());
		exit(1);
	}
	return rc;
}

static void run_trials(struct weft_comm *comm, size_t bytes)
{
	for (enum trial_kind kind = 0; kind < TRIAL_KINDS; kind++) {
		struct side side = side_open(trial_draw(kind, weft_comm_size(comm), bytes, kind),
					     weft_comm_rank(comm));

		check(side_run(&side, comm));
		if (!side_is_right(&side))
			exit(1);
		side_close(&side);
	}
}

int main(int argc, char **argv)
{
	struct weft_peer_info next = WEFT_PEER_INFO_INIT;
	struct weft_comm *world, *second;
	struct weft_engine *engine;
	int rank, size, local;

	check(weft_engine_open(NULL, &engine));
	check(weft_comm_open(engine, NULL, &world));
	check(weft_comm_open(engine, NULL, &second));
	rank = weft_comm_rank(world);
	size = weft_comm_size(world);
	run_trials(world, 100);
	run_trials(second, size <= 8 ? 200000 : 8);
	local = check(weft_comm_local_ranks(world, NULL, 0));
	check(weft_comm_info(world, (rank + 1) % size, &next));
	printf("%d of %d, %d local, %s\n", rank, size, local, size > 1 ? next.driver : "alone");
	if (argc > 1 && strtol(argv[1], NULL, 10) == rank)
		return 3;
	if (argc > 1) {
		for (;;)
			pause();
	}
	check(weft_engine_close(engine));
	return 0;
}

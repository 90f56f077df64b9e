#include "test/facades/gds/joining.h"

struct heard heard;

int gather_by_notices(const void *own, void *all, size_t length, void *arg)
{
	static int round;

	round++;
	publish_bytes(text("round %d of %d", round, my_rank), own, length);
	for (int rank = 0; rank < rank_count; rank++)
		memcpy((char *)all + rank * length, look_up(text("round %d of %d", round, rank)),
		       length);
	return 0;
}

static void hear(int error, int peer, const char *words, void *arg)
{
	CHECK(arg == &heard && error < 0 && *words);
	heard.last_error = error;
	heard.last_peer = peer;
	heard.count++;
}

static void drop_line(enum weft_log_level level, const char *line, void *arg)
{
}

int join_all(void)
{
	int peers[RANKS_MAX];

	for (int rank = 0; rank < rank_count; rank++)
		peers[rank] = rank;
	weft_set_log_handler(drop_line, NULL);
	gds_comms_set_error_callback(hear, &heard);
	return gds_comms_init_allgather(my_rank, rank_count, gather_by_notices, NULL, peers,
					rank_count);
}

int finalize_together(void)
{
	barrier();
	return gds_comms_finalize();
}

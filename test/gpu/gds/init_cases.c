/* gds_comms_init() with this MPI's own handles. */
#include "api/stream/gds/mpich_abi.h"
#include "test/gpu/gds/case.h"

#ifdef MPICH
_Static_assert(MPI_BYTE == MPICH_ABI_BYTE, "");
_Static_assert(MPI_COMM_NULL == MPICH_ABI_COMM_NULL, "");
_Static_assert((MPI_COMM_WORLD & MPICH_ABI_KIND_MASK) == MPI_COMM_NULL, "");
_Static_assert((MPI_BYTE & MPICH_ABI_KIND_MASK) != MPI_COMM_NULL, "");
#endif
_Static_assert(MPI_MAX_LIBRARY_VERSION_STRING <= MPICH_ABI_VERSION_MAX, "");

/* Sends this rank's pattern to `to`, and returns whether the world's rank `sender` was `from`. */
static bool hears_from(int to, int from, int sender)
{
	struct buffer out = buffer_create(ON_DEVICE, SMALL, seed_of(rank, 0));
	struct buffer in = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);

	ib_isend_on_stream(ALL_OF(out, to), NULL, stream);
	ib_recv_on_stream(ALL_OF(in, from), NULL, stream);
	synchronize();
	return holds(in, seed_of(sender, 0));
}

/* Each part has up to three ranks, in reverse. */
CASE(peers_are_ranks_of_the_communicator_that_was_given)
{
	int own, members, peers[2];
	MPI_Comm part;

	EXPECT_OK(MPI_Comm_split(MPI_COMM_WORLD, rank / 3, -rank, &part));
	EXPECT_OK(MPI_Comm_rank(part, &own));
	EXPECT_OK(MPI_Comm_size(part, &members));
	peers[0] = (own + 1) % members;
	peers[1] = (own + members - 1) % members;
	EXPECT_OK(gds_comms_init(part, peers, 2));
	EXPECT_OK(MPI_Comm_free(&part));
	EXPECT(hears_from(peers[0], peers[1], rank + own - peers[1]));
	leave(0);
}

CASE(peers_may_repeat_and_include_the_own_rank)
{
	EXPECT_OK(join_with((int[]){ next, rank, next, previous, rank }, 5));
	EXPECT(hears_from(rank, rank, rank));
	EXPECT(hears_from(next, previous, previous));
	leave(0);
}

CASE(an_unlisted_peer_is_rejected_and_not_left_waiting)
{
	struct buffer buffer;
	ib_status_t status;

	EXPECT_OK(join_with(rank == 1 ? &previous : NULL, rank == 1));
	buffer = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
	if (rank == 1)
		ib_recv_on_stream(ALL_OF(buffer, 0), &status, stream);
	else
		ib_send_on_stream(ALL_OF(buffer, rank == 0 ? 1 : size), &status, stream);
	synchronize();
	EXPECT_EQ(gds_comms_test(&status), rank == 1 ? -ECONNABORTED : -EINVAL);
	leave(status.error);
}

static void expect_blame_on_last(int rc, int own_error, const char *own_words)
{
	char blame[32];

	snprintf(blame, sizeof(blame), "rank %d could not", size - 1);
	EXPECT_EQ(rc, rank == size - 1 ? own_error : -ECONNABORTED);
	EXPECT_EQ(gds_comms_error(), rc);
	EXPECT(strstr(gds_comms_error_text(), rank == size - 1 ? own_words : blame));
}

static void expect_bad_variable(const char *name, const char *words)
{
	if (rank == size - 1)
		EXPECT_OK(setenv(name, "soon", true));
	expect_blame_on_last(join_with(&next, 1), -EINVAL, words);
	EXPECT_OK(unsetenv(name));
}

CASE(init_fails_on_all_ranks_if_it_does_on_one)
{
	bool is_last = rank == size - 1;

	expect_blame_on_last(join_with(is_last ? &size : &next, 1), -EINVAL, "peers[0]");
	expect_blame_on_last(join_with(&next, is_last ? -1 : 1), -EINVAL, "count is -1");
	expect_blame_on_last(join_with(is_last ? NULL : &next, 1), -EINVAL, "NULL");
	expect_bad_variable("WEFT_ENGINE_PEER_TIMEOUT", "soon");
	expect_bad_variable("GDS_COMMS_TIMEOUT_MS", "GDS_COMMS_TIMEOUT_MS");

	if (is_last)
		EXPECT_OK(gds_comms_init(MPI_COMM_SELF, (int[]){ 0 }, 1));
	expect_blame_on_last(join_with(&next, 1), -EALREADY, "gds_comms_finalize()");
	if (is_last) {
		EXPECT(hears_from(0, 0, rank));
		EXPECT_EQ(gds_comms_finalize(), -EALREADY);
	}
	join();
	EXPECT(hears_from(next, previous, previous));
	leave(0);
}

CASE(what_is_no_intracommunicator_is_refused)
{
	MPI_Comm half, both;

	EXPECT_EQ(gds_comms_init(MPI_COMM_NULL, NULL, 0), -EINVAL);
	EXPECT_EQ(gds_comms_init((MPI_Comm)0, NULL, 0), -EINVAL);
	EXPECT_OK(MPI_Comm_split(MPI_COMM_WORLD, rank > 0, rank, &half));
	EXPECT_OK(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank == 0, 0, &both));
	EXPECT_EQ(gds_comms_init(both, NULL, 0), -EINVAL);
	EXPECT(strstr(gds_comms_error_text(), "intracommunicator"));
	EXPECT_OK(MPI_Comm_free(&both));
	EXPECT_OK(MPI_Comm_free(&half));
}

/* Realm's bootstrap plugin, loaded and called as Realm does, with its own account of the handle. */
#include "test/harness/harness.h"

#include <dlfcn.h>

struct handle {
	int rank, size;
	int *shared_ranks;
	int shared_count;
	int (*barrier)(struct handle *);
	int (*bcast)(void *, int, int, struct handle *);
	int (*gather)(const void *, void *, int, int, struct handle *);
	int (*allgather)(const void *, void *, int, struct handle *);
	int (*alltoall)(const void *, void *, int, struct handle *);
	int (*allreduce_ull)(const void *, void *, int, unsigned int, struct handle *);
	int (*allgatherv)(const void *, void *, int *, int *, struct handle *);
	int (*finalize)(struct handle *);
};

static void *plugin;
static char complaint[1024];

static void keep_complaint(enum weft_log_level level, const char *line, void *arg)
{
	snprintf(complaint, sizeof(complaint), "%s", line);
}

/* The original is junk before, and gone after, so only a copy can be called. */
static int load(struct handle *copy)
{
	uint8_t *original = buffer_new(88);
	int (*init)(void *, void *);
	int rc;

	plugin = dlopen(REALM_PLUGIN, RTLD_NOW);
	CHECK(plugin != NULL);
	*(void **)&init = dlsym(plugin, "realm_ucp_bootstrap_plugin_init");
	CHECK(init != NULL);
	rc = init(NULL, original);
	memcpy(copy, original, sizeof(*copy));
	fill_blank(original, 88);
	buffer_free(original, 88);
	return rc;
}

static struct handle join(void)
{
	struct handle handle;

	if (rank_count > 1)
		describe_job(my_rank, rank_count);
	CHECK_OK(load(&handle));
	CHECK_EQ(handle.rank, my_rank);
	CHECK_EQ(handle.size, rank_count);
	return handle;
}

static int call(struct handle *handle, struct side *side)
{
	int count = (int)side->trial.count, sizes[RANKS_MAX], offsets[RANKS_MAX];
	void *input = side->input.base, *output = side->output.base;

	for (int rank = 0; rank < rank_count; rank++) {
		sizes[rank] = (int)side->output.lengths[rank];
		offsets[rank] = (int)side->output.offsets[rank];
	}
	switch (side->trial.kind) {
	case TRIAL_BROADCAST:
		return handle->bcast(output, count, side->trial.root, handle);
	case TRIAL_GATHER:
		return handle->gather(input, output, count, side->trial.root, handle);
	case TRIAL_ALLGATHER:
		return handle->allgather(input, output, count, handle);
	case TRIAL_ALLGATHERV:
		return handle->allgatherv(input, output, sizes, offsets, handle);
	case TRIAL_ALLTOALL:
		return handle->alltoall(input, output, count, handle);
	default:
		return handle->allreduce_ull(input, output, count, 0, handle);
	}
}

static void use_every_function(void)
{
	static const enum trial_kind kinds[] = {
		TRIAL_BROADCAST,  TRIAL_GATHER,	  TRIAL_ALLGATHER,
		TRIAL_ALLGATHERV, TRIAL_ALLTOALL, TRIAL_ALLREDUCE
	};
	static const size_t counts[] = { 0, 1, 300, 50000 };
	int descriptors = count_descriptors();
	struct handle handle = join();

	CHECK_EQ(handle.shared_count, rank_count);
	for (int rank = 0; rank < rank_count; rank++)
		CHECK_EQ(handle.shared_ranks[rank], rank);
	for (size_t i = 0; i < COUNT_OF(kinds) * COUNT_OF(counts); i++) {
		enum trial_kind kind = kinds[i % COUNT_OF(kinds)];
		struct trial trial = { kind,
				       rank_count,
				       (int)i % rank_count,
				       counts[i / COUNT_OF(kinds)],
				       kind == TRIAL_ALLREDUCE ? WEFT_UINT64 : WEFT_UINT8,
				       WEFT_SUM,
				       i };
		struct side side = side_open(trial, my_rank);

		CHECK_OK(call(&handle, &side));
		CHECK(side_is_right(&side));
		side_close(&side);
	}
	if (my_rank == 0) {
		stay_away(QUIET_MS);
		announce("rank 0 has come");
	}
	CHECK_OK(handle.barrier(&handle));
	CHECK(is_announced("rank 0 has come"));
	CHECK_OK(handle.finalize(&handle));
	CHECK_OK(dlclose(plugin));
	AWAIT(count_threads("weft") == 0);
	CHECK_EQ(count_descriptors(), descriptors);
}

CASE(every_function_works_without_a_launcher, .ranks = 1)
{
	use_every_function();
}

CASE(every_function_works_on_five_ranks, .ranks = 5)
{
	use_every_function();
}

CASE(buffers_may_overlap_in_any_way, .ranks = 2)
{
	struct handle handle = join();
	char bytes[8];

	snprintf(bytes, sizeof(bytes), "%s", my_rank ? "-wxyz" : "-abcd");
	CHECK_OK(handle.alltoall(bytes + 1, bytes, 2, &handle));
	CHECK_CONTAINS(bytes, my_rank ? "cdyzz" : "abwxd");
	CHECK_OK(handle.finalize(&handle));
}

CASE(ranks_in_other_networks_share_no_memory, .ranks = 2)
{
	struct handle handle;

	enter_joined_networks();
	add_cable("job", "10.7.7");
	describe_job(my_rank, rank_count);
	CHECK_OK(setenv("WEFT_ROOT", "10.7.7.1:21000", true));
	CHECK_OK(setenv("WEFT_TCP_INTERFACES", "job", true));
	CHECK_OK(setenv("WEFT_ENGINE_DRIVERS", "shm,tcp", true));
	CHECK_OK(load(&handle));
	CHECK(handle.shared_count == 1 && handle.shared_ranks[0] == my_rank);
	CHECK_OK(handle.finalize(&handle));
}

CASE(a_bad_argument_is_refused_and_explained, .ranks = 1)
{
	struct handle handle = join(), second;
	unsigned long long word = 1;

	weft_set_log_handler(keep_complaint, NULL);
	CHECK_EQ(handle.allreduce_ull(&word, &word, 1, 1, &handle), -1);
	CHECK_CONTAINS(complaint, "REDUCTION_SUM");
	CHECK_EQ(handle.allreduce_ull(&word, &word, 1, 0xffffffff, &handle), -1);
	CHECK_EQ(handle.bcast(&word, 8, 1, &handle), -1);
	CHECK_CONTAINS(complaint, "root");
	CHECK_EQ(handle.bcast(&word, -1, 0, &handle), -1);
	CHECK_EQ(handle.gather(&word, NULL, 8, 0, &handle), -1);
	CHECK_EQ(handle.allgather(NULL, &word, 8, &handle), -1);
	CHECK_EQ(handle.alltoall(&word, &word, -8, &handle), -1);
	CHECK_EQ(handle.allgatherv(&word, &word, (int[]){ 8 }, (int[]){ -8 }, &handle), -1);
	CHECK_EQ(load(&second), -1);
	CHECK_OK(handle.barrier(&handle));

	CHECK_OK(handle.finalize(&handle));
	CHECK_OK(dlclose(plugin));
	CHECK_EQ(handle.barrier(&handle), -1);
	CHECK_EQ(handle.finalize(&handle), -1);
}

CASE(a_failed_start_is_explained_and_may_be_retried, .ranks = 1)
{
	struct handle handle;

	weft_set_log_handler(keep_complaint, NULL);
	describe_job(3, 2);
	CHECK_EQ(load(&handle), -1);
	CHECK_CONTAINS(complaint, "WEFT_RANK");
	CHECK_OK(dlclose(plugin));
	AWAIT(count_threads("weft") == 0);
	describe_job(0, 1);
	CHECK_OK(load(&handle));
	CHECK_OK(handle.finalize(&handle));
}

CASE(a_dead_rank_is_an_error_that_names_it, .ranks = 3)
{
	struct handle handle = join();

	weft_set_log_handler(keep_complaint, NULL);
	barrier();
	if (my_rank == 2)
		await_death();
	if (my_rank == 0)
		kill_rank(2);
	CHECK_EQ(handle.barrier(&handle), -1);
	CHECK_CONTAINS(complaint, "rank 2");
	barrier();
	handle.finalize(&handle);
}

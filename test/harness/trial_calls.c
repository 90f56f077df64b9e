/* Makes a trial's call through the public interface. */
#include "test/harness/trial.h"

static const size_t *offsets_of(const struct side_buffer *buffer)
{
	return buffer->is_packed ? NULL : buffer->offsets;
}

/* Without options or a request, it takes the blocking form. */
#define CALL(name, ...)                                                   \
	(options || request ? weft_i##name(__VA_ARGS__, options, request) \
			    : weft_##name(__VA_ARGS__))

int side_post(const struct side *side, struct weft_comm *comm,
	      const struct weft_op_options *options, struct weft_request **request)
{
	const struct trial *t = &side->trial;
	void *input = side->input.base, *output = side->output.base;

	switch (t->kind) {
	case TRIAL_BROADCAST:
		return CALL(broadcast, comm, output, t->count, t->root);
	case TRIAL_GATHER:
		return CALL(gather, comm, input, output, t->count, t->root);
	case TRIAL_SCATTER:
		return CALL(scatter, comm, input, output, t->count, t->root);
	case TRIAL_ALLGATHER:
		return CALL(allgather, comm, input, output, t->count);
	case TRIAL_ALLGATHERV:
		return CALL(allgatherv, comm, input, output, side->output.lengths,
			    offsets_of(&side->output));
	case TRIAL_ALLTOALL:
		return CALL(alltoall, comm, input, output, t->count);
	case TRIAL_ALLTOALLV:
		return CALL(alltoallv, comm, input, side->input.lengths, offsets_of(&side->input),
			    output, side->output.lengths, offsets_of(&side->output));
	case TRIAL_REDUCE:
		return CALL(reduce, comm, input, output, t->count, t->type, t->reduction, t->root);
	case TRIAL_REDUCE_SCATTER:
		return CALL(reduce_scatter, comm, input, output, t->count, t->type, t->reduction);
	case TRIAL_ALLREDUCE:
		return CALL(allreduce, comm, input, output, t->count, t->type, t->reduction);
	default:
		return CALL(barrier, comm);
	}
}

int side_run(const struct side *side, struct weft_comm *comm)
{
	return side_post(side, comm, NULL, NULL);
}

/* The blocking collectives: each posts its namesake, and waits. */
#include "api/core/transfer.h"

int weft_barrier(struct weft_comm *comm)
{
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = weft_ibarrier(comm, NULL, &request);
	return transfer_wait_if_posted(rc, &request, NULL);
}

int weft_broadcast(struct weft_comm *comm, void *buffer, size_t length, int root)
{
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = weft_ibroadcast(comm, buffer, length, root, NULL, &request);
	return transfer_wait_if_posted(rc, &request, NULL);
}

int weft_gather(struct weft_comm *comm, const void *input, void *output, size_t length, int root)
{
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = weft_igather(comm, input, output, length, root, NULL, &request);
	return transfer_wait_if_posted(rc, &request, NULL);
}

int weft_scatter(struct weft_comm *comm, const void *input, void *output, size_t length, int root)
{
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = weft_iscatter(comm, input, output, length, root, NULL, &request);
	return transfer_wait_if_posted(rc, &request, NULL);
}

int weft_allgather(struct weft_comm *comm, const void *input, void *output, size_t length)
{
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = weft_iallgather(comm, input, output, length, NULL, &request);
	return transfer_wait_if_posted(rc, &request, NULL);
}

int weft_allgatherv(struct weft_comm *comm, const void *input, void *output, const size_t *lengths,
		    const size_t *offsets)
{
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = weft_iallgatherv(comm, input, output, lengths, offsets, NULL, &request);
	return transfer_wait_if_posted(rc, &request, NULL);
}

int weft_alltoall(struct weft_comm *comm, const void *input, void *output, size_t length)
{
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = weft_ialltoall(comm, input, output, length, NULL, &request);
	return transfer_wait_if_posted(rc, &request, NULL);
}

int weft_alltoallv(struct weft_comm *comm, const void *input, const size_t *input_lengths,
		   const size_t *input_offsets, void *output, const size_t *output_lengths,
		   const size_t *output_offsets)
{
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = weft_ialltoallv(comm, input, input_lengths, input_offsets, output,
				     output_lengths, output_offsets, NULL, &request);
	return transfer_wait_if_posted(rc, &request, NULL);
}

int weft_reduce(struct weft_comm *comm, const void *input, void *output, size_t count,
		enum weft_type type, enum weft_reduction reduction, int root)
{
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = weft_ireduce(comm, input, output, count, type, reduction, root, NULL,
				  &request);
	return transfer_wait_if_posted(rc, &request, NULL);
}

int weft_reduce_scatter(struct weft_comm *comm, const void *input, void *output, size_t count,
			enum weft_type type, enum weft_reduction reduction)
{
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = weft_ireduce_scatter(comm, input, output, count, type, reduction, NULL,
					  &request);
	return transfer_wait_if_posted(rc, &request, NULL);
}

int weft_allreduce(struct weft_comm *comm, const void *input, void *output, size_t count,
		   enum weft_type type, enum weft_reduction reduction)
{
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = weft_iallreduce(comm, input, output, count, type, reduction, NULL, &request);
	return transfer_wait_if_posted(rc, &request, NULL);
}

/*
 * The collectives, each as a function that writes one rank's plan. They choose by the call's length
 * and the number of ranks, never by a setting, so all ranks choose alike. The thresholds are
 * therefore part of the wire format; docs/collectives.md has them in a table.
 *
 * Apart from large gathers, scatters and all-to-alls, a rank talks only to those at a distance of a
 * power of two. So all of them together need 2 log2(N) connections.
 */
#ifndef API_COMM_ALGORITHMS_ALGORITHMS_H
#define API_COMM_ALGORITHMS_ALGORITHMS_H

#include "engine/progress/request.h"
#include "engine/protocol/plan.h"

/*
 * A call's `length` is in bytes: a whole buffer's, or one rank's block's where there are blocks.
 * Its `layout` has a page for each rank: the output's, and after those any for the input.
 */
void write_barrier(struct plan *plan, const struct collective_call *call);
void write_broadcast(struct plan *plan, const struct collective_call *call);
void write_gather(struct plan *plan, const struct collective_call *call);
void write_scatter(struct plan *plan, const struct collective_call *call);
void write_allgather(struct plan *plan, const struct collective_call *call);
void write_alltoall(struct plan *plan, const struct collective_call *call);
void write_reduce(struct plan *plan, const struct collective_call *call);
void write_reduce_scatter(struct plan *plan, const struct collective_call *call);
void write_allreduce(struct plan *plan, const struct collective_call *call);

#endif

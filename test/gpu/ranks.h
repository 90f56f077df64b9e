/* What the two ranks do with CUDA and NCCL. Each skips the case unless they can share device 0. */
#ifndef TEST_GPU_RANKS_H
#define TEST_GPU_RANKS_H

/* A rank prints this before it makes a communicator. */
#define NEW_COMMUNICATOR "making a communicator"

/* Verified all-reduces, sends and receives of several sizes. */
void use_one_communicator(void);

/* The same again after the first communicator is destroyed. */
void use_two_communicators(void);

/* Rank 1 is killed under rank 0's all-reduce, which must fail and let itself be aborted. */
void abort_after_peer_is_killed(void);

#endif

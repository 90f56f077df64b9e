/*
 * One side of the verbs driver's handshake, on ports whose device gives no queues. That reaches
 * the reading of offers, proposals and answers, and the pairing of ports, but makes no link.
 */
#ifndef TEST_FUZZ_VERBS_BLOBS_H
#define TEST_FUZZ_VERBS_BLOBS_H

#include "test/fuzz/target.h"

/* A byte that is odd for the caller, then blocks. Returns whether the first was answered. */
bool verbs_blobs_run(struct input input);
/* Each seed starts with `first`. */
void verbs_blobs_sow(struct nursery *nursery, uint8_t first);

#endif

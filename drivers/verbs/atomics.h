/*
 * A device's atomics are atomic only with its own. So where peers' devices apply atomics to a word,
 * those that arrive as frames go through the same device's loopback.
 */
#ifndef DRIVERS_VERBS_ATOMICS_H
#define DRIVERS_VERBS_ATOMICS_H

#include "drivers/verbs/fabric.h"

int verbs_apply(struct fabric *base, enum errand_kind kind, void *word, uint64_t operand,
		uint64_t *value);

/* Fills in what is particular to an atomic. */
void verbs_set_atomic(struct ibv_send_wr *request, const struct errand *errand);

#endif

/*
 * Judges each store into a receive buffer by the rule of LL and LL128, with no race to win. The
 * buffer is write-protected, and the CPU is stepped over every store that faults. Bytes that the
 * kernel or a device writes cannot be judged, and so count as a violation.
 */
#ifndef TEST_FACADES_NCCL_HOST_OBSERVER_H
#define TEST_FACADES_NCCL_HOST_OBSERVER_H

#include "test/facades/nccl/host/mirror.h"

#include <stdbool.h>

enum {
	UNIT_BYTES = 128
};

/* Call before the plugin is initialised. It skips the case on a CPU that it cannot step. */
void observer_init(void);

/*
 * Observes every `stride`-th page of a blank mirror, which is to become `expected`. No byte of that
 * may be blank within the message. Only a message that starts a unit has the rule of units.
 */
void observer_start(const struct mirror *mirror, const uint8_t *expected, size_t stride,
		    bool has_units);

/* Holds if stores were seen, and all kept the rule. */
bool observer_finish(void);

/* Returns how the unit `seen` breaks the rule, or NULL. */
const char *find_violation(const uint8_t *seen, const uint8_t *expected, bool has_units);

#endif

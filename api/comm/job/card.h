/* What a rank tells all others through a launcher, or through the program's own all-gather. */
#ifndef API_COMM_JOB_CARD_H
#define API_COMM_JOB_CARD_H

#include "api/comm/job/job.h"

enum {
	CARD_BYTES = 320, /* in every version, since the program's all-gather cannot negotiate */
	CARD_HEAD_BYTES = 12,
};

struct card {
	uint8_t bytes[CARD_BYTES];
};

/* How many leading bytes matter, from its head; at least that, and at most all. The rest are 0. */
size_t card_length(const struct card *card);

#endif

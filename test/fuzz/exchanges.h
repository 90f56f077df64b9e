/* What the targets with moves all start from. */
#ifndef TEST_FUZZ_EXCHANGES_H
#define TEST_FUZZ_EXCHANGES_H

#include "test/fuzz/script.h"

/* Side `from` posts a message and the other its receive. Neither runs yet. */
void draft_message(struct draft *draft, uint8_t from, uint16_t size, uint8_t manner);
/* Sows each kind of honest exchange, after a first byte. */
void sow_exchanges(struct nursery *nursery, uint8_t first);
/* Sows transfers that are interrupted, or met by a forged frame of each type. */
void sow_mishaps(struct nursery *nursery, uint8_t first);
/* A move of each kind up to `kinds`, for the dictionary. */
void sow_moves(struct nursery *nursery, unsigned int kinds);

#endif

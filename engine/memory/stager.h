/*
 * The staging thread, which makes the CUDA calls that lanes may not. A process has one, from its
 * first staged transfer on.
 */
#ifndef ENGINE_MEMORY_STAGER_H
#define ENGINE_MEMORY_STAGER_H

#include "engine/memory/block.h"

/* Any thread, after blocks_open(). It makes no CUDA call, and is quick after the first time. */
int stager_start(void);

/* Has a block copied, and then its work posted to its lane, which must stay open until then. */
void stager_submit(struct block *block);

#endif

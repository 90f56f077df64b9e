/* A lane's progress thread. */
#ifndef ENGINE_PROGRESS_THREAD_H
#define ENGINE_PROGRESS_THREAD_H

#include "engine/progress/lane.h"

int thread_start(struct lane *lane);
/* Waits for the thread to end. Harmless if the lane has none. */
void thread_stop(struct lane *lane);

#endif

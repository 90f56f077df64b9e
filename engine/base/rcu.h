/*
 * All of weft's use of liburcu: read sections, grace periods and the wait-free queue. The library
 * is not built for ThreadSanitizer, so the orderings that it gives are declared here.
 */
#ifndef ENGINE_BASE_RCU_H
#define ENGINE_BASE_RCU_H

#include "engine/base/compiler.h"

#include <stdbool.h>
#include <urcu/wfcqueue.h>

/* A read section holds look-ups and pushes only: no copy, system call or callback. */
void rcu_enter(void);
void rcu_leave(void);

/* Naps for 10 ms or more. Never call it in a read section, or while holding a lane. */
void rcu_wait_for_readers(void);

/* Many producers, one consumer at a time. */
struct inbox {
	_Alignas(CACHE_LINE) struct __cds_wfcq_head head;
	_Alignas(CACHE_LINE) struct cds_wfcq_tail tail;
};

void inbox_init(struct inbox *inbox);

/* Also a full fence. */
void inbox_push(struct inbox *inbox, struct cds_wfcq_node *node);

/* Returns NULL if the inbox is empty, or if the next item's producer is still linking it. */
struct cds_wfcq_node *inbox_pop(struct inbox *inbox);

/* The last item so far, to be compared and not followed. */
static ALWAYS_INLINE const struct cds_wfcq_node *inbox_newest(struct inbox *inbox)
{
	return __atomic_load_n(&inbox->tail.p, __ATOMIC_RELAXED);
}

/* False from the moment that a push begins, even while inbox_pop() cannot reach the item. */
static ALWAYS_INLINE bool inbox_is_empty(struct inbox *inbox)
{
	return inbox_newest(inbox) == &inbox->head.node;
}

#endif

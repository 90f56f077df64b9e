#include "engine/base/rcu.h"

#include <pthread.h>
#include <urcu/urcu-bp.h>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define declare_release(address) __tsan_release(address)
#define declare_acquire(address) __tsan_acquire(address)
#else
#define declare_release(address) ((void)(address))
#define declare_acquire(address) ((void)(address))
#endif

/* Stands for "a read section ended" in the annotations. */
static char readers;

__attribute__((constructor(102))) static void register_fork_hooks(void)
{
	pthread_atfork(urcu_bp_before_fork, urcu_bp_after_fork_parent, urcu_bp_after_fork_child);
}

void rcu_enter(void)
{
	urcu_bp_read_lock();
}

void rcu_leave(void)
{
	declare_release(&readers);
	urcu_bp_read_unlock();
}

void rcu_wait_for_readers(void)
{
	urcu_bp_synchronize_rcu();
	declare_acquire(&readers);
}

void inbox_init(struct inbox *inbox)
{
	__cds_wfcq_init(&inbox->head, &inbox->tail);
}

void inbox_push(struct inbox *inbox, struct cds_wfcq_node *node)
{
	node->next = NULL;
	declare_release(node);
	cds_wfcq_enqueue(&inbox->head, &inbox->tail, node);
}

struct cds_wfcq_node *inbox_pop(struct inbox *inbox)
{
	struct cds_wfcq_node *node = __cds_wfcq_dequeue_nonblocking(&inbox->head, &inbox->tail);

	if (!node || node == CDS_WFCQ_WOULDBLOCK)
		return NULL;
	declare_acquire(node);
	return node;
}

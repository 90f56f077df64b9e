/* One message, whose landing the observer judges while a thread polls its flags like a GPU. */
#ifndef TEST_FACADES_NCCL_HOST_LANDING_H
#define TEST_FACADES_NCCL_HOST_LANDING_H

#include "test/facades/nccl/host/observer.h"
#include "test/facades/nccl/host/posting.h"

struct landing {
	size_t size;
	size_t offset;	  /* of the buffer, from a page boundary */
	size_t stride;	  /* as in observer_start(); 0 leaves the message to the polling thread */
	bool is_optional; /* gives the hint */
	bool is_early;	  /* sent before its receive is posted */
	/* Optional. Runs at the receiver once the message has begun to land. */
	void (*interfere)(void);
};

/* Called by RECEIVER and SENDER. */
void check_landing(void *comm, struct landing landing);

#endif

#include "api/stream/gds/regions.h"

#include "api/stream/gds/errors.h"
#include "api/stream/gds/job.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <weft/gpu.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *registered; /* a search tree of handles */

static int compare(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void deregister(void *region)
{
	weft_region_deregister(region);
}

gds_comms_reg_t *ib_register(void *addr, size_t length)
{
	struct weft_region_options options = WEFT_REGION_OPTIONS_INIT;
	struct weft_region *region;
	struct job job;
	bool is_kept;
	int rc;

	if (job_enter(__func__, &job) < 0)
		return NULL;
	rc = weft_memory_type(addr);
	if (rc >= 0) {
		options.memory = (uint32_t)rc;
		options.flags = WEFT_REGION_STREAMED;
		rc = weft_region_register(job.engine, addr, length, 0, &options, &region);
	}
	if (rc < 0) {
		report_weft(rc, NO_PEER);
		return NULL;
	}
	pthread_mutex_lock(&lock);
	is_kept = tsearch(region, &registered, compare);
	pthread_mutex_unlock(&lock);
	if (is_kept)
		return (gds_comms_reg_t *)region;
	deregister(region);
	report(-ENOMEM, NO_PEER, "no memory for a registration");
	return NULL;
}

void ib_deregister(ib_reg_t *reg)
{
	struct job job;
	bool was_kept;

	if (!reg || job_enter(__func__, &job) < 0)
		return;
	pthread_mutex_lock(&lock);
	was_kept = tdelete(reg, &registered, compare);
	pthread_mutex_unlock(&lock);
	if (was_kept)
		report_weft(weft_region_deregister(region_of(reg)), NO_PEER);
	else
		report(-EBADF, NO_PEER, "the registration has been freed, or never was one");
}

void regions_close(void)
{
	void *left;

	pthread_mutex_lock(&lock);
	left = registered;
	registered = NULL;
	pthread_mutex_unlock(&lock);
	tdestroy(left, deregister);
}

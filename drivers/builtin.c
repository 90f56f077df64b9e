#include "drivers/dpdk/dpdk.h"
#include "drivers/shm/shm.h"
#include "drivers/tcp/tcp.h"
#include "drivers/verbs/verbs.h"

const struct driver *const builtin_drivers[] = {
	&shm_driver,
#ifdef HAVE_VERBS
	&verbs_driver,
#endif
#ifdef HAVE_DPDK
	&dpdk_driver,
#endif
	&tcp_driver,   NULL,
};

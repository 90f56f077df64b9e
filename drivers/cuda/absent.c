/* Stands in for the driver in a build that has no cuda.h. */
#include "engine/base/log.h"
#include "engine/driver_gpu.h"

#include <errno.h>

static int load(void)
{
	return fail(-EOPNOTSUPP, "GPU memory and streams need the CUDA driver, which this build "
				 "lacks; build weft with -Dcuda=enabled");
}

static bool is_in_use(void)
{
	return false;
}

const struct gpu_driver gpu_driver = {
	.load = load,
	.is_in_use = is_in_use,
};

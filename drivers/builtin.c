#include "drivers/shm/shm.h"
#include "drivers/tcp/tcp.h"

const struct driver *const builtin_drivers[] = { &shm_driver, &tcp_driver, NULL };

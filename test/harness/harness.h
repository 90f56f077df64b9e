/*
 * What a black-box case needs. A case is a function that every rank runs, each in a process of its
 * own; see case.h. The driver, poll mode and other settings come from WEFT_<SECTION>_<KEY>.
 */
#ifndef TEST_HARNESS_HARNESS_H
#define TEST_HARNESS_HARNESS_H

#include "test/harness/accesses.h"
#include "test/harness/buffer.h"
#include "test/harness/case.h"
#include "test/harness/check.h"
#include "test/harness/fixture.h"
#include "test/harness/handles.h"
#include "test/harness/job.h"
#include "test/harness/outages.h"
#include "test/harness/pace.h"
#include "test/harness/pool.h"
#include "test/harness/process.h"
#include "test/harness/route.h"
#include "test/harness/sandbox.h"
#include "test/harness/sockets.h"
#include "test/harness/traffic.h"
#include "test/harness/transfer.h"
#include "test/harness/trial.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/weft.h>

#endif

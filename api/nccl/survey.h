/* Which of an engine's ports or interfaces NCCL gets to see. */
#ifndef API_NCCL_SURVEY_H
#define API_NCCL_SURVEY_H

#include "api/nccl/devices.h"

/* Fills all but `pci_path` and the members. Returns how many, at least 1; or weft's error. */
int survey(struct weft_engine *engine, const struct policy *policy,
	   struct device found[PHYSICAL_DEVICES_MAX]);

#endif

/* Registrations. Each is the handle of one of weft's regions. */
#ifndef API_STREAM_GDS_REGIONS_H
#define API_STREAM_GDS_REGIONS_H

#include <gds_comms.h>
#include <weft/types.h>

static inline struct weft_region *region_of(gds_comms_reg_t *reg)
{
	return (struct weft_region *)reg;
}

/* Frees what the program has not. The engine is shared, so closing it might not. */
void regions_close(void);

#endif

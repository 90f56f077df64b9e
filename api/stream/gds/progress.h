/*
 * ib_progress(). A message for GPU memory is copied there by whoever first waits for it or tests
 * it, so the receives that nothing has waited for yet are listed here, to be tested.
 */
#ifndef API_STREAM_GDS_PROGRESS_H
#define API_STREAM_GDS_PROGRESS_H

#include <gds_comms.h>

/* Sets the status's `place`. Reports its errors. */
void progress_watch(gds_comms_status_t *status);

/* Does nothing for a status that is not listed. */
void progress_forget(const gds_comms_status_t *status);

void progress_close(void);

#endif

/* One socket and one thread for the process, for as long as any engine wants to be seen. */
#ifndef ENGINE_TELEMETRY_TELEMETRY_H
#define ENGINE_TELEMETRY_TELEMETRY_H

#include "engine/base/list.h"
#include "engine/base/settings.h"

#include <stdatomic.h>

/* An engine's part. All zeroes until it joins. */
struct telemetry_member {
	struct list node;
	bool has_joined;
	atomic_bool is_asked[LANES_MAX]; /* a form of the census is in that lane's inbox */
};

/* The engine is complete. A failure is only logged: nothing depends on being seen. */
void telemetry_join(struct telemetry_member *member);
/* Before its lanes close. Waits for a reading that is under way. Harmless if it never joined. */
void telemetry_leave(struct telemetry_member *member);

#endif

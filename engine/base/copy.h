/* Copies of message payloads, whose source or target is often in another CPU's cache. */
#ifndef ENGINE_BASE_COPY_H
#define ENGINE_BASE_COPY_H

#include "engine/base/compiler.h"

#include <stdbool.h>
#include <string.h>

void copy_long(void *to, const void *from, size_t length);

static ALWAYS_INLINE bool copy_is_short(size_t length)
{
	return length - 8 <= 8;
}

/* memcpy() that makes no call if it is short, and accepts NULL for no bytes. */
static ALWAYS_INLINE void copy_bytes(void *to, const void *from, size_t length)
{
	if (copy_is_short(length)) {
		memcpy(to, from, 8);
		memcpy((char *)to + length - 8, (const char *)from + length - 8, 8);
	} else if (length) {
		copy_long(to, from, length);
	}
}

#ifdef __x86_64__
#define COPY_CAN_BYPASS_CACHE true
#else
#define COPY_CAN_BYPASS_CACHE false
#endif

/*
 * Writes whole lines to memory and not to this CPU's cache, where it can. Such stores are in no
 * order with later ones until copy_order_bypassed().
 */
void copy_bypassing_cache(void *to, const void *from, size_t length);
void copy_order_bypassed(void);

#endif

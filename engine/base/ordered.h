/* Copies into memory that somebody reads meanwhile, trusting whatever lies before a flag. */
#ifndef ENGINE_BASE_ORDERED_H
#define ENGINE_BASE_ORDERED_H

#include <stddef.h>

enum {
	ORDERED_UNIT = 128
};

/*
 * The last word of each aligned unit shows after the rest of that unit, and the bytes of an aligned
 * word together or in rising order. So does a range that is copied in pieces, from its start on.
 */
void copy_in_order(void *to, const void *from, size_t length);

#endif

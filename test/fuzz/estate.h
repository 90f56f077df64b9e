/* The memory that each side lets the other reach, amid memory that must never change. */
#ifndef TEST_FUZZ_ESTATE_H
#define TEST_FUZZ_ESTATE_H

#include <weft/weft.h>

enum door {
	DOOR_REGION,	 /* with all rights */
	DOOR_PATTERN,	 /* a region for reading only */
	DOOR_GRANT,	 /* two pages of a region whose own key nobody has */
	DOOR_GRANT_ONCE, /* one more */
	DOORS,
};

/* Opens the door on first use. Returns NULL if that side has no connection to grant it to. */
const struct weft_key *estate_key(int side, enum door door);
/* The key stays, and is stale. */
void estate_withdraw(int side, enum door door);
/* Engine-allocated memory that holds the pattern. */
const void *estate_allocation(int side);
/* Withdraws the rest, and checks that nothing was written but through an open door. */
void estate_close(int side);

#endif

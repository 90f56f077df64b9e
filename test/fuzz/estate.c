#include "test/fuzz/estate.h"

#include "test/fuzz/pair.h"
#include "test/fuzz/payload.h"

#include <stdlib.h>

enum {
	ESTATE_BYTES = 160000,
	GRANTED_FROM = 100000,
	READ_WRITE = WEFT_RIGHT_READ | WEFT_RIGHT_WRITE,
	ALL_RIGHTS = READ_WRITE | WEFT_RIGHT_ATOMIC,
};

/* What each door lets the peer write. A grant's pages count from GRANTED_FROM. */
static const struct weft_page rooms[DOORS][2] = {
	[DOOR_REGION] = { { 64, 96 << 10 } },
	[DOOR_GRANT] = { { 10000, 40000 }, { 1000, 3000 } },
	[DOOR_GRANT_ONCE] = { { 55000, 104 } },
};

static struct estate {
	uint8_t *memory;
	void *allocation;
	struct weft_region *granted;
	struct entrance {
		bool has_key;
		struct weft_key key;
		struct weft_region *region;
		struct weft_grant *grant;
	} entrances[DOORS];
} estates[2];

static struct weft_region *open_region(int side, const void *base, size_t length,
				       unsigned int rights)
{
	struct weft_region *region;

	REQUIRE(weft_region_register(pair.sides[side].engine, (void *)base, length, rights, NULL,
				     &region) == 0);
	return region;
}

static bool open_grant(int side, enum door door)
{
	unsigned int rights = door == DOOR_GRANT ? ALL_RIGHTS : READ_WRITE | WEFT_RIGHT_ONCE;
	size_t count = door == DOOR_GRANT ? 2 : 1;
	const struct side *own = &pair.sides[side];
	struct estate *estate = &estates[side];
	struct weft_grant **grant = &estate->entrances[door].grant;

	if (!estate->granted)
		estate->granted = open_region(side, estate->memory + GRANTED_FROM,
					      ESTATE_BYTES - GRANTED_FROM, ALL_RIGHTS);
	if (own->comm)
		weft_comm_grant(own->comm, !side, estate->granted, rooms[door], count, rights,
				grant);
	else
		weft_conn_grant(own->conn, estate->granted, rooms[door], count, rights, grant);
	return *grant && weft_grant_key(*grant, &estate->entrances[door].key) > 0;
}

static bool open_door(int side, enum door door)
{
	struct estate *estate = &estates[side];
	struct entrance *entrance = &estate->entrances[door];

	if (!estate->memory) {
		estate->memory = malloc(ESTATE_BYTES);
		REQUIRE(estate->memory != NULL);
		memset(estate->memory, GUARD_BYTE, ESTATE_BYTES);
	}
	if (door >= DOOR_GRANT)
		return open_grant(side, door);
	entrance->region = door == DOOR_PATTERN
				   ? open_region(side, pattern(), PATTERN_BYTES, WEFT_RIGHT_READ)
				   : open_region(side, estate->memory + rooms[door]->offset,
						 rooms[door]->length, ALL_RIGHTS);
	return weft_region_key(entrance->region, &entrance->key) > 0;
}

const struct weft_key *estate_key(int side, enum door door)
{
	struct entrance *entrance = &estates[side].entrances[door];

	if (!entrance->has_key)
		entrance->has_key = open_door(side, door);
	return entrance->has_key ? &entrance->key : NULL;
}

void estate_withdraw(int side, enum door door)
{
	struct entrance *entrance = &estates[side].entrances[door];

	if (!entrance->region && !entrance->grant)
		return;
	REQUIRE((entrance->region ? weft_region_deregister(entrance->region)
				  : weft_grant_revoke(entrance->grant)) == 0);
	for (const struct weft_page *room = rooms[door]; room < rooms[door] + 2; room++)
		memset(estates[side].memory + (entrance->grant ? GRANTED_FROM : 0) + room->offset,
		       GUARD_BYTE, room->length);
	entrance->region = NULL;
	entrance->grant = NULL;
}

const void *estate_allocation(int side)
{
	void **allocation = &estates[side].allocation;

	if (!*allocation) {
		REQUIRE(weft_mem_alloc(pair.sides[side].engine, SIZE_LIMIT, NULL, allocation) == 0);
		memcpy(*allocation, pattern(), SIZE_LIMIT);
	}
	return *allocation;
}

void estate_close(int side)
{
	struct estate *estate = &estates[side];

	for (enum door door = 0; door < DOORS; door++)
		estate_withdraw(side, door);
	REQUIRE(!estate->granted || weft_region_deregister(estate->granted) == 0);
	REQUIRE(!estate->allocation || weft_mem_free(estate->allocation) == 0);
	REQUIRE(!estate->memory || is_untouched(estate->memory, ESTATE_BYTES));
	free(estate->memory);
	*estate = (struct estate){ 0 };
}

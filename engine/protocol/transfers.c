#include "engine/protocol/transfers.h"

#include "engine/protocol/frame.h"

#include <errno.h>
#include <stdlib.h>

enum {
	SMALLEST_CAPACITY = 16,
	KEPT_CAPACITY = 256
};

static bool reach(struct transfers *table, uint32_t index)
{
	if (index >= table->capacity) {
		uint32_t capacity =
			min_u64(TRANSFERS_MAX, max_u64(SMALLEST_CAPACITY, 2ULL * index));
		struct transfer *grown = realloc(table->entries, capacity * sizeof(*grown));

		if (!grown)
			return false;
		table->entries = grown;
		table->capacity = capacity;
	}
	for (; table->used <= index; table->used++)
		table->entries[table->used] = (struct transfer){ 0 };
	return true;
}

uint64_t transfers_open(struct transfers *table, struct request *request)
{
	uint32_t index = table->first_free ? table->first_free - 1 : table->used;
	struct transfer *transfer;

	if (!reach(table, index))
		return 0;
	transfer = &table->entries[index];
	table->first_free = transfer->next_free;
	table->serial = table->serial % UINT32_MAX + 1;
	table->count++;
	*transfer = (struct transfer){ .id = (uint64_t)table->serial << 32 | index,
				       .request = request };
	return transfer->id;
}

void transfers_close(struct transfers *table, struct transfer *transfer)
{
	transfers_forget(table, transfer);
	transfer->next_free = table->first_free;
	table->first_free = (uint32_t)(transfer - table->entries) + 1;
}

int transfers_learn(struct transfers *table, uint64_t id, struct transfer **transfer)
{
	uint32_t index = (uint32_t)id;

	if (!id || index >= TRANSFERS_MAX)
		return -EPROTO;
	if (!reach(table, index))
		return -ENOMEM;
	if (table->entries[index].id)
		return -EPROTO;
	*transfer = &table->entries[index];
	(*transfer)->id = id;
	table->count++;
	return 0;
}

void transfers_forget(struct transfers *table, struct transfer *transfer)
{
	*transfer = (struct transfer){ 0 };
	table->count--;
}

void transfers_free(struct transfers *table)
{
	free(table->entries);
	*table = (struct transfers){ .serial = table->serial };
}

void transfers_trim(struct transfers *table)
{
	if (!table->count && table->capacity > KEPT_CAPACITY)
		transfers_free(table);
}

#include "api/hccl/tiling.h"

#include <string.h>

enum {
	FIRST_VERSION_WITH_ENTRIES = 2,
	CONSECUTIVE_ENTRIES_AT = 24, /* in that version; later ones list offsets */
	COUNT_AT = 4,
	OFFSETS_AT = 8,
	OFFSETS_END = OFFSETS_AT + 8 * 4,
};

struct entry {
	unsigned char options[16];
	char group[128];
	char algorithm[128];
	uint32_t operation, reduction;
};
_Static_assert(sizeof(struct entry) == 280, "the layout is HCCL's");

static uint32_t word_at(const char *data, size_t offset)
{
	uint32_t word;

	memcpy(&word, data + offset, sizeof(word));
	return word;
}

static HcclResult read_entry(const char *data, size_t index, struct entry *entry)
{
	size_t offset = CONSECUTIVE_ENTRIES_AT + index * sizeof(*entry);

	if (word_at(data, 0) > FIRST_VERSION_WITH_ENTRIES) {
		offset = word_at(data, OFFSETS_AT + index * sizeof(uint32_t));
		if (offset < OFFSETS_END)
			return refuse(HCCL_E_PARA,
				      "the tiling's entry %zu is at %zu, inside its head", index,
				      offset);
	}
	memcpy(entry, data + offset, sizeof(*entry));
	if (!memchr(entry->group, 0, sizeof(entry->group)) ||
	    !memchr(entry->algorithm, 0, sizeof(entry->algorithm)))
		return refuse(HCCL_E_PARA,
			      "the groupName or algConfig of the tiling's entry %zu has no end",
			      index);
	return HCCL_SUCCESS;
}

HcclResult tiling_read(struct tiling *tiling, const void *data, const char *group)
{
	uint32_t count;

	*tiling = (struct tiling){ 0 };
	if (word_at(data, 0) < FIRST_VERSION_WITH_ENTRIES)
		return HCCL_SUCCESS;
	count = word_at(data, COUNT_AT);
	if (count < 1 || count > TILING_ENTRIES_MAX)
		return refuse(HCCL_E_PARA, "the tiling has %u entries, not 1 to %d", count,
			      TILING_ENTRIES_MAX);
	for (uint32_t i = 0; i < count; i++) {
		HcclWeftOp *op = &tiling->ops[tiling->count];
		struct entry entry;
		HcclResult result = read_entry(data, i, &entry);

		if (result != HCCL_SUCCESS)
			return result;
		if (strcmp(entry.group, group) != 0)
			continue;
		op->opType = entry.operation;
		op->reduceType = entry.reduction;
		memcpy(op->algConfig, entry.algorithm, strlen(entry.algorithm));
		tiling->count++;
	}
	return HCCL_SUCCESS;
}

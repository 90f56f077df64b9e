#include "test/facades/nccl/host/properties.h"

#define FIELD(name) #name, offsetof(struct properties, name), sizeof((struct properties){ 0 }.name)

enum {
	LAYOUTS = 8,
	LISTED_MAX = 16,
};

static const enum table_set layouts[LAYOUTS] = {
	V3 | V4 | NEURON_V4, V5 | V6, V7, V8, V9 | V10, V11, V12, ONE_SIDED,
};

/* Every layout starts with the name. Elsewhere an offset of 0 means that it lacks the field. */
static const struct field {
	const char *name;
	size_t decoded_at, size;
	uint8_t offsets[LAYOUTS];
} fields[] = {
	{ FIELD(name), { 0 } },
	{ FIELD(pci_path), { 8, 8, 8, 8, 8, 8, 8, 8 } },
	{ FIELD(guid), { 16, 16, 16, 16, 16, 16, 16, 16 } },
	{ FIELD(pointer_types), { 24, 24, 24, 24, 24, 24, 24, 24 } },
	{ FIELD(registration_is_global), { 0, 0, 0, 28, 28, 28, 28, 28 } },
	{ FIELD(force_flush), { 0, 0, 0, 0, 32, 32, 32 } },
	{ FIELD(speed), { 28, 28, 28, 32, 36, 36, 36, 32 } },
	{ FIELD(port), { 32, 32, 32, 36, 40, 40, 40, 36 } },
	{ FIELD(latency), { 0, 36, 36, 40, 44, 44, 44, 40 } },
	{ FIELD(max_comms), { 36, 40, 40, 44, 48, 48, 48, 44 } },
	{ FIELD(max_receives), { 0, 44, 44, 48, 52, 52, 52, 48 } },
	{ FIELD(device_type), { 0, 0, 48, 52, 56, 56, 56 } },
	{ FIELD(device_version), { 0, 0, 52, 56, 60, 60, 60 } },
	{ FIELD(part_count), { 0, 0, 0, 0, 64, 64, 64 } },
	{ FIELD(parts[0]), { 0, 0, 0, 0, 68, 68, 68 } },
	{ FIELD(parts[1]), { 0, 0, 0, 0, 72, 72, 72 } },
	{ FIELD(parts[2]), { 0, 0, 0, 0, 76, 76, 76 } },
	{ FIELD(parts[3]), { 0, 0, 0, 0, 80, 80, 80 } },
	{ FIELD(parts[4]), { 0, 0, 0, 0, 0, 0, 84 } },
	{ FIELD(parts[5]), { 0, 0, 0, 0, 0, 0, 88 } },
	{ FIELD(parts[6]), { 0, 0, 0, 0, 0, 0, 92 } },
	{ FIELD(parts[7]), { 0, 0, 0, 0, 0, 0, 96 } },
	{ FIELD(max_p2p_bytes), { 0, 0, 0, 0, 88, 88, 104 } },
	{ FIELD(max_collective_bytes), { 0, 0, 0, 0, 96, 96, 112 } },
	{ FIELD(max_multi_request_size), { 0, 0, 0, 0, 0, 104, 120 } },
	{ FIELD(rail), { 0, 0, 0, 0, 0, 0, 124 } },
	{ FIELD(plane), { 0, 0, 0, 0, 0, 0, 126 } },
	{ FIELD(max_inline_bytes), { 0, 0, 0, 0, 0, 0, 0, 56 } },
	{ FIELD(max_key_bytes), { 0, 0, 0, 0, 0, 0, 0, 64 } },
	{ FIELD(rma_supported), { 0, 0, 0, 0, 0, 0, 0, 72 } },
};

static void decode(const uint8_t *bytes, struct properties *properties)
{
	const uint64_t blank = BLANK_WORD;
	size_t layout = 0;

	while (!table_is(layouts[layout]))
		layout++;
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		const uint8_t *value = bytes + fields[i].offsets[layout];

		if (i > 0 && value == bytes)
			continue;
		if (memcmp(value, &blank, fields[i].size) == 0)
			fail_at(__FILE__, __LINE__, "%s was not written", fields[i].name);
		memcpy((char *)properties + fields[i].decoded_at, value, fields[i].size);
	}
}

int net_properties(int device, struct properties *properties)
{
	uint8_t *bytes = buffer_new(table->properties_bytes);
	int result = ((int (*)(int, void *))member_of(GET_PROPERTIES))(device, bytes);

	*properties = (struct properties){ 0 };
	if (result == SUCCESS)
		decode(bytes, properties);
	buffer_free(bytes, table->properties_bytes);
	return result;
}

struct properties properties_of(int device)
{
	struct properties properties;

	CHECK_OK(net_properties(device, &properties));
	CHECK(properties.name != NULL);
	return properties;
}

int count_devices(void)
{
	int count;

	CHECK_OK(net_devices(&count));
	return count;
}

int device_named(const char *name)
{
	for (int device = 0; device < count_devices(); device++) {
		if (strcmp(properties_of(device).name, name) == 0)
			return device;
	}
	fail_at(__FILE__, __LINE__, "there is no device %s", name);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void check_devices(const char *names)
{
	const char *found[LISTED_MAX], *joined = "";
	int count = count_devices();

	CHECK_RANGE(count, 0, LISTED_MAX);
	for (int device = 0; device < count; device++)
		found[device] = properties_of(device).name;
	qsort(found, count, sizeof(*found), compare_names);
	for (int i = 0; i < count; i++)
		joined = text("%s%s%s", joined, i ? " " : "", found[i]);
	if (strcmp(joined, names) != 0)
		fail_at(__FILE__, __LINE__, "the devices are \"%s\", not \"%s\"", joined, names);
}

int fuse(int first, int second)
{
	int index;

	CHECK_OK(net_make_v_device((int[]){ first, second }, 2, &index));
	return index;
}

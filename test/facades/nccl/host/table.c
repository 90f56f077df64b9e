#include "test/facades/nccl/host/table.h"

#include <dlfcn.h>

const struct table tables[TABLES] = {
	{ "v2", NCCL_PLUGIN, "ncclNetPlugin_v2", V2, 2, 136, 0, 64 },
	{ "v3", NCCL_PLUGIN, "ncclNetPlugin_v3", V3, 3, 128, 40, 64 },
	{ "v4", NCCL_PLUGIN, "ncclNetPlugin_v4", V4, 4, 128, 40, 64 },
	{ "v5", NCCL_PLUGIN, "ncclNetPlugin_v5", V5, 5, 128, 48, 128 },
	{ "v6", NCCL_PLUGIN, "ncclNetPlugin_v6", V6, 6, 136, 48, 128 },
	{ "v7", NCCL_PLUGIN, "ncclNetPlugin_v7", V7, 7, 152, 56, 128 },
	{ "v8", NCCL_PLUGIN, "ncclNetPlugin_v8", V8, 8, 152, 64, 128 },
	{ "v9", NCCL_PLUGIN, "ncclNetPlugin_v9", V9, 9, 160, 104, 128 },
	{ "v10", NCCL_PLUGIN, "ncclNetPlugin_v10", V10, 10, 160, 104, 128 },
	{ "v11", NCCL_PLUGIN, "ncclNetPlugin_v11", V11, 11, 176, 112, 128 },
	{ "v12", NCCL_PLUGIN, "ncclNetPlugin_v12", V12, 12, 176, 128, 128 },
	{ "neuron4", NEURON_PLUGIN, "ncclNetPlugin_v4", NEURON_V4, 4, 128, 40, 64 },
	{ "neuron5", NEURON_PLUGIN, "ncclNetPlugin_v5", NEURON_V5, 6, 168, 80, 128 },
	{ "neuron6", NEURON_PLUGIN, "ncclNetPlugin_v6", NEURON_V6, 6, 176, 80, 128 },
};

/* The members that are not listed are in every table. */
static const enum table_set only_in[MEMBERS] = {
	[FINI] = NEURON_V6,
	[PCI_PATH] = V2,
	[PTR_SUPPORT] = V2,
	[GET_PROPERTIES] = EVERY_TABLE & ~V2,
	[REG_MR_DMA_BUF] = TAGGED & ~V5,
	[GET_DEVICE_MR] = SINCE_V7,
	[IRECV_CONSUMED] = SINCE_V7,
	[MAKE_V_DEVICE] = SINCE_V9,
	[FINALIZE] = SINCE_V11,
	[SET_NET_ATTR] = SINCE_V11,
	[GET_MR_KEY] = ONE_SIDED,
	[IWRITE] = ONE_SIDED,
	[IWRITE_INLINE] = ONE_SIDED,
	[IREAD] = ONE_SIDED,
};

const struct table *table;

static void *library;
static void *members[MEMBERS];

const struct table *find_table(enum table_set id)
{
	return &tables[__builtin_ctz(id)];
}

bool table_is(enum table_set set)
{
	return table->id & set;
}

bool has_member(enum member member)
{
	return !only_in[member] || table_is(only_in[member]);
}

void *member_of(enum member member)
{
	CHECK(has_member(member));
	return members[member];
}

void load_plugin(const struct table *which)
{
	void *const *exported;
	size_t count = 0;

	table = which;
	library = dlopen(table->library, RTLD_NOW | RTLD_LOCAL);
	exported = library ? dlsym(library, table->symbol) : NULL;
	if (!exported)
		fail_at(__FILE__, __LINE__, "%s", dlerror());
	for (enum member member = 0; member < MEMBERS; member++)
		members[member] = has_member(member) ? exported[count++] : NULL;
	CHECK_EQ(count * sizeof(*exported), table->bytes);
}

void unload_plugin(void)
{
	CHECK_OK(dlclose(library));
}

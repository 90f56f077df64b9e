/*
 * NCCL's and Neuron's plugin tables, as their callers see them. Nothing here comes from the
 * plugin's headers, so that a wrong layout there fails.
 */
#ifndef TEST_FACADES_NCCL_HOST_TABLE_H
#define TEST_FACADES_NCCL_HOST_TABLE_H

#include "test/harness/harness.h"

enum table_set {
	V2 = 1 << 0,
	V3 = 1 << 1,
	V4 = 1 << 2,
	V5 = 1 << 3,
	V6 = 1 << 4,
	V7 = 1 << 5,
	V8 = 1 << 6,
	V9 = 1 << 7,
	V10 = 1 << 8,
	V11 = 1 << 9,
	V12 = 1 << 10,
	NEURON_V4 = 1 << 11,
	NEURON_V5 = 1 << 12,
	NEURON_V6 = 1 << 13,

	SINCE_V11 = V11 | V12,
	SINCE_V10 = V10 | SINCE_V11,
	SINCE_V9 = V9 | SINCE_V10,
	SINCE_V7 = V7 | V8 | SINCE_V9,
	ONE_SIDED = NEURON_V5 | NEURON_V6,
	/* These have tags and groups, and their connect and accept may say "not yet". */
	TAGGED = V5 | V6 | SINCE_V7 | ONE_SIDED,
	EVERY_TABLE = V2 | V3 | V4 | NEURON_V4 | TAGGED,
	/* For slow cases: blocking set-up, no remote error, no finalize, and the newest. */
	EACH_ERA = V4 | V5 | V10 | V12,
};

/* Every table has some of these, in this order. */
enum member {
	NAME,
	INIT,
	FINI,
	DEVICES,
	PCI_PATH,
	PTR_SUPPORT,
	GET_PROPERTIES,
	LISTEN,
	CONNECT,
	ACCEPT,
	REG_MR,
	REG_MR_DMA_BUF,
	DEREG_MR,
	ISEND,
	IRECV,
	FLUSH,
	TEST,
	CLOSE_SEND,
	CLOSE_RECV,
	CLOSE_LISTEN,
	GET_DEVICE_MR,
	IRECV_CONSUMED,
	MAKE_V_DEVICE,
	FINALIZE,
	SET_NET_ATTR,
	GET_MR_KEY,
	IWRITE,
	IWRITE_INLINE,
	IREAD,
	MEMBERS,
};

struct table {
	const char *label;
	const char *library;
	const char *symbol;
	enum table_set id;
	int signatures; /* the version of NVIDIA's whose arguments it takes */
	size_t bytes;
	size_t properties_bytes;
	size_t handle_bytes;
};

enum {
	TABLES = 14
};

extern const struct table tables[TABLES];

/* The one that the running case calls through. */
extern const struct table *table;

const struct table *find_table(enum table_set id);
bool table_is(enum table_set set);
bool has_member(enum member member);

/* The member must exist in this table, but may be NULL. */
void *member_of(enum member member);

void load_plugin(const struct table *which);
void unload_plugin(void);

#endif

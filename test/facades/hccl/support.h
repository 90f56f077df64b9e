/* Communicators, connections and waits, through hccl_ex.h alone. Waits give up in PATIENCE_MS. */
#ifndef TEST_FACADES_HCCL_SUPPORT_H
#define TEST_FACADES_HCCL_SUPPORT_H

#include "test/harness/harness.h"

#include <hccl/hccl_weft.h>

#define INT8 HCCL_DATA_TYPE_INT8

enum {
	TAG = 5,
	SERVER = 0,
	CLIENT = 1,
};

/* The case's ranks, on the reserved ports from `first_port`. `fields` go into the top level. */
const char *table_with(const char *fields, int first_port);
#define NAMED(name) "\"collective_id\": \"" name "\""

/* Called by every rank. Both return once all listen. */
HcclComm init_comm(WorkMode mode);
HcclComm init_comm_from(const char *table, WorkMode mode);

/* Once every rank has got here. */
void finalize_together(HcclComm comm);

HcclAddr address_at(const char *host, int port);

HcclConn open_bound(const char *host, int port);
HcclConn open_listener(int port);
HcclConn await_client(HcclConn listener, HcclAddr *from);
/* Calls HcclRawConnect() until it returns something else than HCCL_E_AGAIN. */
HcclResult await_connected(HcclConn conn, int port);

/* Called by SERVER and CLIENT. */
HcclConn connect_raw(void);

/* Either interface's way to one peer. */
struct way {
	HcclComm comm;
	HcclConn conn; /* NULL on a communicator */
};

/* Runs the body once on a communicator of two, and once on a raw connection. */
#define WAY_CASE(id, ...)                                                \
	static void id(struct way way);                                  \
	CASE(id##_between_ranks, .ranks = 2, __VA_ARGS__)                \
	{                                                                \
		id((struct way){ .comm = init_comm(HCCL_MODE_NORMAL) }); \
	}                                                                \
	CASE(id##_when_raw, .ranks = 2, __VA_ARGS__)                     \
	{                                                                \
		id((struct way){ .conn = connect_raw() });               \
	}                                                                \
	static void id(struct way way)

int way_isend(struct way way, void *buffer, int count, HcclDataType type, HcclRequest *request);
int way_improbe(struct way way, int *flag, HcclMessage *message, HcclStatus *status);
int way_imrecv(struct way way, void *buffer, int count, HcclDataType type, HcclMessage *message,
	       HcclRequest *request);
int way_get_count(struct way way, const HcclStatus *status, int *count);
int way_test_some(struct way way, int count, HcclRequest *requests, int *listed, int *indices,
		  HcclStatus *statuses);
int way_close(struct way way);

HcclMessage await_probe(struct way way, HcclStatus *status);
HcclMessage await_probe_of(HcclComm comm, int rank, int tag, HcclStatus *status);
bool is_unfinished(struct way way, HcclRequest request);
/* Tests until it is listed, and returns that call's result. `status` may be NULL. */
int await_request(struct way way, HcclRequest *request, HcclStatus *status);

/* Whole messages, with the pattern of `seed`. */
void send_pattern(struct way way, size_t length, uint64_t seed);
void receive_pattern(struct way way, size_t length, uint64_t seed);

/* The one that the facade has opened. */
struct weft_engine *shared_engine(void);

/* Looks through what has been logged since the last call. */
bool has_logged(const char *part);

#endif

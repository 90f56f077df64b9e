#include "api/hccl/comm.h"

#include "api/hccl/messages.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	TOPOLOGY_LEVELS = 2,
	TOPOLOGY_MESH = 1,
};

/* Runs once nobody is inside, so after any wait that was using the buffer. */
static void release_comm(struct object *object)
{
	struct comm *comm = comm_of(object);

	if (comm->table)
		weft_rank_table_free(comm->table);
	weft_mem_free(comm->buffer);
	groups_forget(&comm->asked);
	pthread_mutex_destroy(&comm->context_lock);
	free(comm->context);
}

static HcclResult start(struct comm *comm, int group)
{
	struct weft_comm_options options = WEFT_COMM_OPTIONS_INIT;
	int rc;

	if (comm->native)
		return HCCL_SUCCESS;
	if (group != NO_GROUP)
		options.lane = WEFT_ON_LANE((uint32_t)(group % weft_engine_lanes(comm->engine)));
	rc = weft_comm_open_table(comm->engine, comm->table, comm->rank, &options, &comm->native);
	if (rc < 0)
		return translate(rc);
	weft_rank_table_free(comm->table);
	comm->table = NULL;
	return HCCL_SUCCESS;
}

/* Takes over the table, if it succeeds. The new communicator has been entered. */
static HcclResult new_comm(struct weft_rank_table *table, uint32_t rank, WorkMode mode,
			   struct comm **made)
{
	struct weft_rank_table_info info = WEFT_RANK_TABLE_INFO_INIT;
	struct weft_engine *engine;
	struct comm *comm;
	HcclResult result;

	weft_rank_table_describe(table, &info);
	if (rank >= (uint32_t)info.ranks)
		return refuse(HCCL_E_INTERNAL, "there is no rank %u in a table of %d", rank,
			      info.ranks);
	result = runtime_engine(&engine);
	if (result != HCCL_SUCCESS)
		return result;
	*made = comm = malloc(sizeof(*comm));
	if (!comm)
		return refuse_memory();
	*comm = (struct comm){ .engine = engine,
			       .rank = (int)rank,
			       .size = info.ranks,
			       .has_wildcards = mode == HCCL_MODE_ANY,
			       .ignores_registration = info.flags & WEFT_RANK_TABLE_TCP,
			       .table = table,
			       .context_lock = PTHREAD_MUTEX_INITIALIZER };
	snprintf(comm->name, sizeof(comm->name), "%s",
		 info.name[0] ? info.name : "hccl_world_group");
	list_init(&comm->windows);
	result = owner_open(&comm->owner, KIND_COMM, comm->size, release_comm);
	if (result != HCCL_SUCCESS)
		free(comm);
	return result;
}

HcclResult HcclInitComm(const char *rankTableM, uint32_t rank, const CommAttr *attr, HcclComm *comm)
{
	struct weft_rank_table *table;
	struct comm *made;
	HcclResult result;

	BEGIN_CALL();
	if (!rankTableM || !attr || !comm)
		return refuse_null("rankTableM, attr or comm");
	*comm = NULL;
	if ((unsigned int)attr->mode > HCCL_MODE_SCHED_OS)
		return refuse(HCCL_E_PARA, "%d is not a work mode", (int)attr->mode);
	result = runtime_may_lock();
	if (result == HCCL_SUCCESS)
		result = translate(weft_rank_table_parse(
			rankTableM, strnlen(rankTableM, WEFT_RANK_TABLE_MAX + 1), &table));
	if (result != HCCL_SUCCESS)
		return result;
	result = new_comm(table, rank, attr->mode, &made);
	if (result != HCCL_SUCCESS) {
		weft_rank_table_free(table);
		return result;
	}
	/* A communicator cannot change lanes, so it waits if the callback has one to choose. */
	if (!groups_have_callback() || weft_engine_lanes(made->engine) == 1)
		result = start(made, NO_GROUP);
	if (result == HCCL_SUCCESS)
		*comm = made->owner.object.handle;
	else
		owner_close(&made->owner);
	owner_leave(&made->owner);
	return result;
}

HcclResult HcclFinalizeComm(HcclComm comm)
{
	struct weft_comm *native;
	struct comm *found;
	HcclResult result;

	BEGIN_CALL();
	if (!comm)
		return HCCL_SUCCESS;
	result = object_enter(comm, KIND_COMM, &found);
	if (result != HCCL_SUCCESS)
		return result;
	native = found->native;
	owner_close(&found->owner);
	registry_clear(&found->registry);
	owner_leave(&found->owner);
	/* No send is left to wait for. This delivers the receipts that are owed. */
	if (native)
		weft_comm_close(native, WEFT_CLOSE_GRACEFUL);
	return HCCL_SUCCESS;
}

HcclResult comm_enter_started(HcclComm handle, struct comm **comm)
{
	HcclResult result = object_enter(handle, KIND_COMM, comm);

	if (result != HCCL_SUCCESS)
		return result;
	result = start(*comm, NO_GROUP);
	if (result != HCCL_SUCCESS)
		owner_leave(&(*comm)->owner);
	return result;
}

static bool has_name(const struct object *object, const void *name)
{
	return strcmp(comm_of(object)->name, name) == 0;
}

HcclResult comm_by_name(const char *name, HcclComm *handle)
{
	int count;

	if (!name)
		return refuse_null("commName");
	count = objects_search(KIND_COMM, has_name, name, handle);
	if (count == 0)
		return refuse(HCCL_E_NOT_FOUND, "no communicator is named '%.128s'", name);
	if (count > 1)
		return refuse(HCCL_E_PARA,
			      "%d communicators are named '%s'; give each table a collective_id",
			      count, name);
	return HCCL_SUCCESS;
}

HcclResult comm_check_rank(const struct comm *comm, int64_t rank)
{
	if (rank >= 0 && rank < comm->size)
		return HCCL_SUCCESS;
	return refuse(HCCL_E_PARA, "there is no rank %" PRId64 " in a communicator of %d", rank,
		      comm->size);
}

static HcclResult use_tag(struct comm *comm, int tag)
{
	HcclResult result = HCCL_SUCCESS;
	int group = NO_GROUP;

	/* Until it has started, an earlier answer may have come to nothing, or be on its way. */
	if (groups_should_ask(&comm->asked, tag) || !comm->native) {
		owner_pause(&comm->owner);
		group = groups_ask(tag);
		result = owner_resume(&comm->owner);
	}
	return result == HCCL_SUCCESS ? start(comm, group) : result;
}

static HcclResult enter_peer(HcclComm handle, int rank, int tag, bool is_probe, struct peer *peer)
{
	struct comm *comm;
	HcclResult result = object_enter(handle, KIND_COMM, &comm);
	bool any_rank, any_tag;

	if (result != HCCL_SUCCESS)
		return result;
	any_rank = comm->has_wildcards && is_probe && rank == WEFT_ANY_SOURCE;
	any_tag = comm->has_wildcards && tag == HCCL_TAG_ANY;
	if (any_tag && !is_probe)
		result = refuse(HCCL_E_PARA, "in HCCL_MODE_ANY, a send cannot have HCCL_TAG_ANY");
	else if (!any_rank)
		result = comm_check_rank(comm, rank);
	if (result == HCCL_SUCCESS)
		result = use_tag(comm, tag);
	*peer = (struct peer){ .owner = &comm->owner,
			       .comm = comm->native,
			       .rank = rank,
			       .own_rank = comm->rank,
			       .tag = any_tag ? WEFT_ANY_TAG : (unsigned int)tag };
	if (result != HCCL_SUCCESS)
		owner_leave(&comm->owner);
	return result;
}

int HcclIsend(void *buffer, int count, HcclDataType dataType, int dstRank, int tag, HcclComm comm,
	      HcclRequest *request)
{
	const struct outgoing outgoing = { buffer, count, dataType, request };
	struct peer peer;
	HcclResult result;

	BEGIN_CALL();
	result = outgoing_check(&outgoing);
	if (result == HCCL_SUCCESS)
		result = enter_peer(comm, dstRank, tag, false, &peer);
	if (result != HCCL_SUCCESS)
		return (int)result;
	result = message_send(&peer, &outgoing);
	owner_leave(peer.owner);
	return (int)result;
}

int HcclImprobe(int srcRank, int tag, HcclComm comm, int *flag, HcclMessage *msg,
		HcclStatus *status)
{
	const struct findings findings = { flag, msg, status };
	struct peer peer;
	HcclResult result;

	BEGIN_CALL();
	result = findings_clear(&findings);
	if (result == HCCL_SUCCESS)
		result = enter_peer(comm, srcRank, tag, true, &peer);
	if (result != HCCL_SUCCESS)
		return (int)result;
	result = message_probe(&peer, &findings);
	owner_leave(peer.owner);
	return (int)result;
}

HcclResult HcclRegisterMemory(HcclComm comm, void *buffer, uint64_t size)
{
	struct comm *found;
	HcclResult result;

	BEGIN_CALL();
	result = buffer ? object_enter(comm, KIND_COMM, &found) : refuse_null("buffer");
	if (result != HCCL_SUCCESS)
		return result;
	if (!found->ignores_registration)
		result = registry_add(&found->registry, buffer, size);
	owner_leave(&found->owner);
	return result;
}

HcclResult HcclUnregisterMemory(HcclComm comm, void *buffer)
{
	struct comm *found;
	HcclResult result;

	BEGIN_CALL();
	result = buffer ? object_enter(comm, KIND_COMM, &found) : refuse_null("buffer");
	if (result != HCCL_SUCCESS)
		return result;
	if (!found->ignores_registration)
		result = registry_remove(&found->registry, buffer);
	owner_leave(&found->owner);
	return result;
}

HcclResult HcclGetTopoDesc(HcclComm comm, HcclTopoDescs *topoDescs, uint32_t topoSize)
{
	struct comm *found;
	HcclResult result;

	BEGIN_CALL();
	if (!topoDescs)
		return refuse_null("topoDescs");
	if (topoSize < TOPOLOGY_LEVELS)
		return refuse(HCCL_E_PARA, "there is room for %u entries, and %d are needed",
			      topoSize, TOPOLOGY_LEVELS);
	result = object_enter(comm, KIND_COMM, &found);
	if (result != HCCL_SUCCESS)
		return result;
	topoDescs[0] = (HcclTopoDescs){ TOPOLOGY_MESH, (uint32_t)found->size };
	topoDescs[1] = (HcclTopoDescs){ 0, 0 };
	owner_leave(&found->owner);
	return HCCL_SUCCESS;
}

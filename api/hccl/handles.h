/*
 * The facade's handles. Each names an object of an owner, which is a communicator or a raw
 * connection, and whose lock guards all its objects. A stale or foreign one is never dereferenced.
 */
#ifndef API_HCCL_HANDLES_H
#define API_HCCL_HANDLES_H

#include "api/hccl/runtime.h"
#include "engine/base/list.h"

#include <pthread.h>
#include <stdatomic.h>

enum kind {
	KIND_COMM,
	KIND_CONN,
	KIND_REQUEST,
	KIND_MESSAGE,
	KIND_WINDOW,
	KIND_STREAM,
	KIND_NOTIFY,
};

/* The first member of whatever has a handle. All are from malloc(). */
struct object {
	void *handle;
	enum kind kind;
	struct owner *owner;
	struct list node;
	/* Optional. Gives up what the object holds, under the owner's lock. */
	void (*release)(struct object *object);
};

struct owner {
	struct object object; /* its `release` runs without the lock, when nobody is left inside */
	pthread_mutex_t lock;
	atomic_uint references;
	bool is_closed;
	struct list objects; /* oldest first */
	int peers;
	bool *loss_was_logged; /* for each peer, and last for a wildcard */
};

/* Gives a new owner its handle, and enters it. Without memory, it is still the caller's to free. */
HcclResult owner_open(struct owner *owner, enum kind kind, int peers,
		      void (*release)(struct object *object));

/* Ends the handles of an entered owner, and frees its objects. The caller then leaves it. */
void owner_close(struct owner *owner);

/* Finds an object, and enters its owner: takes a reference and the lock. Logs a failure. */
HcclResult object_enter(const void *handle, enum kind kind, void *object_out);
/* Checks, as that would, all that are not NULL, and enters none. */
HcclResult objects_check(void *const handles[], int count, enum kind kind);
/* Enters after that check, in silence. Returns the object or NULL. */
void *object_try_enter(const void *handle, enum kind kind);
void owner_leave(struct owner *owner);

/* For a wait: gives up the lock but not the reference. Any of its objects may go meanwhile. */
void owner_pause(struct owner *owner);
/* Takes the lock again, whatever the result, which says whether it has been closed. */
HcclResult owner_resume(struct owner *owner);

/* These need the owner's lock. */

/* Returns a zeroed object of `size` bytes that has a handle, or NULL without memory. */
void *object_new(struct owner *owner, enum kind kind, size_t size,
		 void (*release)(struct object *object));
void object_free(struct object *object);
/* Returns NULL unless the handle names one of this owner's. */
void *object_find(const struct owner *owner, const void *handle, enum kind kind);

/* Logs weft_last_error(), once for each peer: every request and probe fails in the same way. */
void owner_log_loss(struct owner *owner, int peer, int rc);

/* Counts the objects that `fits`, which runs without their lock, and stores the last's handle. */
int objects_search(enum kind kind, bool (*fits)(const struct object *object, const void *arg),
		   const void *arg, void **handle);

#endif

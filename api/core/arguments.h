/* What the native interfaces share: turning public handles, structs and codes into the engine's. */
#ifndef API_CORE_ARGUMENTS_H
#define API_CORE_ARGUMENTS_H

#include "engine/progress/request.h"
#include "engine/setup/party.h"

#include <errno.h>
#include <weft/weft.h>

static ALWAYS_INLINE uint64_t to_handle(const void *opaque)
{
	return (uintptr_t)opaque;
}

static ALWAYS_INLINE void *to_opaque(uint64_t handle)
{
	return (void *)(uintptr_t)handle;
}

/* Explains that an argument is NULL, and returns -EINVAL. */
static inline int refuse_null(const char *name)
{
	return fail(-EINVAL, "%s is NULL", name);
}

/*
 * Copies the caller's options, which may be NULL or from another release, into ours of `size`
 * bytes. Members that the caller lacks are zero, and members that we lack must be.
 */
int options_read(void *ours, size_t size, const void *theirs);
/* Copies as much of ours as the caller's info struct has room for. */
int info_write(void *theirs, const void *ours, size_t size);

static inline struct party_options party_options(const char *token, struct weft_cq *cq,
						 void *user_data, uint32_t lane)
{
	return (struct party_options){ .lane = (int)(lane - 1),
				       .queue = to_handle(cq),
				       .user_data = user_data,
				       .secret = token };
}

/* The last three are the options of these names. */
int steering_read(struct steering *steering, const struct setup *setup, const char *ports,
		  uint32_t flags, uint32_t traffic_class);

static ALWAYS_INLINE void status_fill(struct weft_status *status, const struct request *request)
{
	*status = (struct weft_status){ .error = request->error,
					.peer = request->peer,
					.tag = request->tag,
					.length = request->length,
					.message_length = request->message_length,
					.user_data = request->user_data };
}

#endif

#include "api/comm/agree.h"
#include "api/core/transfer.h"
#include "engine/protocol/query.h"

#include <stdlib.h>

/* What each rank tells the others ahead of its key. */
struct part {
	uint64_t length;
	uint64_t key_length;
};

/* It never changes once it has a handle. */
struct window {
	struct weft_comm *comm;
	struct weft_region *region;
	int size;
	struct part *parts;
	size_t *key_offsets;
	unsigned char *keys; /* packed, since most of a struct weft_key is unused */
};

static void free_window(void *object)
{
	struct window *window = object;

	if (!window)
		return;
	free(window->parts);
	free(window->key_offsets);
	free(window->keys);
	free(window);
}

/* All memory is got first, so that no rank drops out between two collectives. */
static struct window *new_window(struct weft_comm *comm, int size)
{
	const size_t key_bytes = (size_t)size * sizeof(struct weft_key);
	struct window *window = calloc(1, sizeof(*window));

	if (!window)
		return NULL;
	*window = (struct window){ .comm = comm,
				   .size = size,
				   .parts = calloc((size_t)size, sizeof(struct part)),
				   /* The second half has their lengths. */
				   .key_offsets = calloc(2 * (size_t)size, sizeof(size_t)),
				   .keys = malloc(key_bytes) };
	if (window->parts && window->key_offsets && window->keys)
		return window;
	free_window(window);
	return NULL;
}

static int trade_keys(struct window *window, struct part own, const struct weft_key *key)
{
	size_t *lengths = window->key_offsets + window->size, total = 0;
	int rc = weft_allgather(window->comm, &own, window->parts, sizeof(own));

	for (int rank = 0; rc == 0 && rank < window->size; rank++) {
		window->key_offsets[rank] = total;
		lengths[rank] = window->parts[rank].key_length;
		total += lengths[rank];
		if (lengths[rank] > sizeof(*key))
			rc = fail(-EPROTO, "rank %d has a key that is too long", rank);
	}
	return rc < 0 ? rc : weft_allgatherv(window->comm, key, window->keys, lengths, NULL);
}

/* Keeps the explanation of what went wrong. */
static void undo_open(struct window *window, uint64_t handle)
{
	char text[LOG_LINE_MAX];

	failure_save(text);
	if (window && window->region)
		weft_region_deregister(window->region);
	if (handle && handle_revoke(handle, HANDLE_WINDOW))
		handle_put(handle);
	else
		free_window(window);
	failure_set("%s", text);
}

int weft_window_open(struct weft_comm *comm, void *base, size_t length, unsigned int rights,
		     const struct weft_region_options *options, struct weft_window **window)
{
	struct membership member;
	struct window *made;
	struct weft_key key;
	int key_length = 0, rc;
	uint64_t handle;

	if (!window)
		return refuse_null("window");
	*window = NULL;
	rc = query_membership(to_handle(comm), &member);
	if (rc == 0)
		rc = transfer_may_block();
	if (rc < 0)
		return rc;
	made = new_window(comm, member.size);
	handle = made ? handle_create(HANDLE_WINDOW, made, NULL, free_window) : 0;
	rc = handle ? weft_region_register(to_opaque(member.engine), base, length, rights, options,
					   &made->region)
		    : fail(-ENOMEM, "no memory for the keys of %d ranks", member.size);
	if (rc == 0)
		rc = key_length = weft_region_key(made->region, &key);
	rc = comm_agree(comm, rc, "register its part of the window");
	if (rc == 0 && made)
		rc = trade_keys(made, (struct part){ length, (uint64_t)key_length }, &key);
	if (rc == 0)
		*window = to_opaque(handle);
	else
		undo_open(made, handle);
	return rc;
}

int weft_window_key(struct weft_window *window, int rank, struct weft_key *key, size_t *length)
{
	const struct window *found = handle_get(to_handle(window), HANDLE_WINDOW);
	int rc;

	if (!found)
		return handle_refuse(HANDLE_WINDOW);
	rc = rank >= 0 && rank < found->size
		     ? (int)found->parts[rank].key_length
		     : fail(-EINVAL, "there is no rank %d in a window of %d", rank, found->size);
	if (rc >= 0 && key) {
		*key = (struct weft_key){ 0 };
		memcpy(key->bytes, found->keys + found->key_offsets[rank], (size_t)rc);
	}
	if (rc >= 0 && length)
		*length = found->parts[rank].length;
	handle_put(to_handle(window));
	return rc;
}

int weft_window_fence(struct weft_window *window)
{
	const struct window *found = handle_get(to_handle(window), HANDLE_WINDOW);
	char text[LOG_LINE_MAX];
	struct weft_comm *comm;
	int rc;

	if (!found)
		return handle_refuse(HANDLE_WINDOW);
	comm = found->comm;
	handle_put(to_handle(window));
	rc = weft_flush_all(comm);
	if (rc == 0)
		return weft_barrier(comm);
	failure_save(text);
	weft_barrier(comm);
	return fail(rc, "%s", text);
}

int weft_window_close(struct weft_window *window)
{
	const struct window *found;
	int rc = transfer_may_block();

	if (rc < 0)
		return rc;
	found = handle_revoke(to_handle(window), HANDLE_WINDOW);
	if (!found)
		return handle_refuse(HANDLE_WINDOW);
	rc = weft_region_deregister(found->region);
	handle_put(to_handle(window));
	return rc == -EBADF ? 0 : rc; /* an engine that has closed took the region with it */
}

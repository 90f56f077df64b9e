/**
 * Windows: a region from every rank of a communicator, with all their keys. Reach a rank's memory
 * by passing its key to weft_put(), weft_get() and the atomics of comm.h, under region.h's rules.
 */
#ifndef WEFT_WINDOW_H
#define WEFT_WINDOW_H

#include <weft/region.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Register memory as weft_region_register() does, and trade keys with every rank. It is a
 * collective (collective.h). Ranks may differ in length, which may be 0, and in rights.
 *
 * @retval -EREMOTEIO Another rank could not register its memory; weft_last_error() names it.
 *                    No rank has a window then, and the communicator is unharmed.
 */
WEFT_API int weft_window_open(struct weft_comm *comm, void *base, size_t length,
			      unsigned int rights, const struct weft_region_options *options,
			      struct weft_window **window);

/**
 * Fill `key` and `length` for a rank's part of the window. Either may be NULL. Returns how many of
 * the key's leading bytes matter.
 */
WEFT_API int weft_window_key(struct weft_window *window, int rank, struct weft_key *key,
			     size_t *length);

/**
 * A collective: weft_flush_all() on the window's communicator, then a barrier. On return, what any
 * rank had posted before its own call has taken effect. A rank whose flush fails still joins the
 * barrier, and returns the flush's error.
 */
WEFT_API int weft_window_fence(struct weft_window *window);

/**
 * Deregister this rank's memory and free the handle, also after the communicator or engine has
 * closed. It is not a collective: peers' later operations get -ESTALE, so fence first.
 */
WEFT_API int weft_window_close(struct weft_window *window);

#ifdef __cplusplus
}
#endif

#endif

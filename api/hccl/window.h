/* Windows: memory that peers may reach, with the keys to the windows that it is linked with. */
#ifndef API_HCCL_WINDOW_H
#define API_HCCL_WINDOW_H

#include "api/hccl/comm.h"

/* What ranks tell each other of a window. It has this form on the wire. */
struct card {
	unsigned char size[8]; /* little-endian; 0 from a rank that has none to offer */
	struct weft_key key;
};

struct window {
	struct object object;
	struct list node;
	void *base;
	struct weft_region *region;
	struct card own;
	struct card **links;	  /* by rank; NULL for one that it is not linked with */
	HcclWeftContext *context; /* if it is that one's window */
};

uint64_t card_size(const struct card *card);

/* These need the communicator's lock. */

HcclResult window_new(struct comm *comm, void *base, uint64_t size, struct window **window);
HcclResult window_link(struct window *window, int rank, const struct card *card);
/* Refuses a rank that it is not linked with. */
HcclResult window_card(const struct window *window, int rank, const struct card **card);

#endif

/* What an engine's ports did between two moments. */
#ifndef TESTPMD_PORTS_H
#define TESTPMD_PORTS_H

#include <weft/weft.h>

#include <stdbool.h>
#include <stdint.h>

enum {
	PORTS_MAX = 16,
	PORT_COUNTERS = 27,
	PORT_NAME_BYTES = sizeof(((struct weft_port_info *)NULL)->name),
	/* On the wire: its name, then the first and last reading of each counter. */
	PORT_WORDS = PORT_NAME_BYTES / sizeof(uint64_t) + PORT_COUNTERS + PORT_COUNTERS,
};

struct port_counter {
	const char *name, *label;
	size_t offset; /* in struct weft_port_info */
};

/* In the order in which they travel between hosts. */
extern const struct port_counter port_counters[PORT_COUNTERS];

/*
 * A counter covers the whole engine, so the differences of runs that overlap cannot be added.
 * Both readings are kept instead.
 */
struct port {
	char name[PORT_NAME_BYTES]; /* printable ASCII */
	uint64_t first[PORT_COUNTERS], last[PORT_COUNTERS];
};

/* All zeros is empty. */
struct ports {
	size_t count;
	struct port ports[PORTS_MAX];
};

/* The first call takes both readings, and later ones the last. */
void ports_read(struct ports *ports, struct weft_engine *engine);

/* Widens `total` to cover `more`, which is of the same engine. */
void ports_merge(struct ports *total, const struct ports *more);

uint64_t port_difference(const struct port *port, size_t counter);
bool port_was_used(const struct port *port);

/* Both take PORT_WORDS words. Decoding trusts none of them. */
void port_encode(const struct port *port, uint64_t *words);
void port_decode(const uint64_t *words, struct port *port);

#endif

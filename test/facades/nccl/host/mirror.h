/* Memory that is mapped twice, so that a case can look at it while the plugin's view faults. */
#ifndef TEST_FACADES_NCCL_HOST_MIRROR_H
#define TEST_FACADES_NCCL_HOST_MIRROR_H

#include <stddef.h>
#include <stdint.h>

struct mirror {
	uint8_t *bytes; /* for the plugin */
	uint8_t *image;
	size_t size;
};

/* It starts blank, at a page boundary. */
struct mirror mirror_new(size_t size);

/* Unmaps the plugin's view, keeps its addresses from being used again, and blanks the memory. */
void mirror_withdraw(const struct mirror *mirror);

void mirror_free(const struct mirror *mirror);

#endif

#include "api/core/arguments.h"

#include "engine/base/ordered.h"
#include "engine/setup/address.h"

/* Anything larger is a `size` that was never set. */
enum {
	STRUCT_SIZE_MAX = 4096
};

/* NOLINTNEXTLINE(misc-redundant-expression): that they are the same is the point */
_Static_assert(WEFT_ANY_SOURCE == ANY_PEER && WEFT_ANY_TAG == ANY_TAG, "wildcards");
_Static_assert(WEFT_PENDING_SENDS_MAX == PENDING_SENDS_MAX, "the limit on sends");
_Static_assert(WEFT_ADDRESS_MAX == ADDRESS_TEXT_MAX, "the longest address");
_Static_assert(WEFT_ORDERED_UNIT == ORDERED_UNIT, "the unit of ordered placement");
_Static_assert((int)WEFT_MEMORY_CUDA == MEMORY_CUDA, "memory types");
_Static_assert((int)WEFT_CLOSE_NOWAIT == CLOSE_NOWAIT && (int)WEFT_CLOSE_FORCE == CLOSE_FORCE,
	       "close modes");
_Static_assert((int)WEFT_LOG_ERROR == LOG_ERROR && (int)WEFT_LOG_DEBUG == LOG_DEBUG, "log levels");
_Static_assert(sizeof(struct weft_status) == 64 && sizeof(struct weft_event) == 96,
	       "these sizes are part of the binary interface");

static int read_size(const void *theirs, size_t *size)
{
	memcpy(size, theirs, sizeof(*size));
	if (*size >= sizeof(*size) && *size <= STRUCT_SIZE_MAX)
		return 0;
	return fail(-EINVAL, "the struct's size member is %zu; start from its _INIT macro", *size);
}

int options_read(void *ours, size_t size, const void *theirs)
{
	size_t their_size = 0;
	int rc = theirs ? read_size(theirs, &their_size) : 0;

	memset(ours, 0, size);
	if (rc < 0 || !theirs)
		return rc;
	for (size_t i = size; i < their_size; i++) {
		if (((const char *)theirs)[i])
			return fail(-EOPNOTSUPP, "an option is newer than weft %s", weft_version());
	}
	memcpy(ours, theirs, min_u64(size, their_size));
	return 0;
}

int steering_read(struct steering *steering, const struct setup *setup, const char *ports,
		  uint32_t flags, uint32_t traffic_class)
{
	if (flags & ~(uint32_t)WEFT_CONN_ORDERED)
		return fail(-EOPNOTSUPP, "weft %s lacks the flags %#x", weft_version(), flags);
	if (traffic_class > WEFT_TRAFFIC_CLASS(UINT8_MAX))
		return fail(-EINVAL, "a traffic class is from 0 to 255, not %u", traffic_class - 1);
	*steering = (struct steering){ .has_traffic_class = traffic_class,
				       .traffic_class = (uint8_t)(traffic_class - 1),
				       .is_ordered = flags & WEFT_CONN_ORDERED };
	return steering_set_names(steering, setup, ports);
}

int info_write(void *theirs, const void *ours, size_t size)
{
	size_t their_size;
	int rc = theirs ? read_size(theirs, &their_size) : refuse_null("info");

	if (rc < 0)
		return rc;
	memset(theirs, 0, their_size);
	memcpy(theirs, ours, min_u64(size, their_size));
	memcpy(theirs, &their_size, sizeof(their_size));
	return 0;
}

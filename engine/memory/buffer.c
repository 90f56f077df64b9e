#include "engine/memory/buffer.h"

#include "engine/base/log.h"

#include <errno.h>
#include <stdlib.h>

enum {
	KEPT_SEGMENTS_MAX = 64
};

int memory_type_check(unsigned int type)
{
	if (type == MEMORY_HOST)
		return 0;
	if (type >= MEMORY_TYPES)
		return fail(-EOPNOTSUPP, "this release knows no memory type %u", type);
	return fail(-EOPNOTSUPP, "no driver in this build serves CUDA memory; pass host memory");
}

static int make_room(struct buffer *buffer, size_t count)
{
	if (count <= buffer->kept_capacity)
		return 0;
	free(buffer->segments);
	buffer->segments = malloc(count * sizeof(*buffer->segments));
	buffer->kept_capacity = buffer->segments && count <= KEPT_SEGMENTS_MAX ? count : 0;
	return buffer->segments ? 0 : fail(-ENOMEM, "no memory for a list of %zu segments", count);
}

int buffer_set_list(struct buffer *buffer, const struct iovec *list, size_t count)
{
	const char *previous_end = NULL;
	uint64_t total = 0;
	uint32_t used = 0;
	int rc = make_room(buffer, count);

	if (rc < 0)
		return rc;
	for (size_t i = 0; i < count; i++) {
		char *base = list[i].iov_base;
		uint64_t length = list[i].iov_len;

		if (!span_is_valid(base, length) || length > INT64_MAX - total)
			return fail(-EINVAL, "segment %zu is NULL or impossibly long", i);
		if (!length)
			continue;
		if (!used || base != previous_end)
			buffer->segments[used++].base = base;
		total += length;
		buffer->segments[used - 1].end = total;
		previous_end = base + length;
	}
	buffer_set(buffer, used ? buffer->segments[0].base : NULL, total);
	buffer->count = used > 1 ? used : 0;
	return 0;
}

void buffer_reset(struct buffer *buffer)
{
	buffer_set(buffer, NULL, 0);
	if (!buffer->kept_capacity) {
		free(buffer->segments);
		buffer->segments = NULL;
	}
}

static const struct segment *segment_at(const struct buffer *buffer, uint64_t offset)
{
	uint32_t low = 0, high = buffer->count - 1;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (buffer->segments[middle].end <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return &buffer->segments[low];
}

/* The part of `segment` from buffer offset `from`, ending at `to` at the latest. */
static struct iovec span_of(const struct buffer *buffer, const struct segment *segment,
			    uint64_t from, uint64_t to)
{
	uint64_t start = segment == buffer->segments ? 0 : segment[-1].end;

	return (struct iovec){ segment->base + (from - start), min_u64(segment->end, to) - from };
}

int buffer_spans(const struct buffer *buffer, uint64_t offset, uint64_t *length,
		 struct iovec *spans, int capacity)
{
	const struct segment *segment;
	uint64_t at = offset, end = offset + *length;
	int used = 0;

	if (!buffer->count) {
		spans[0] = (struct iovec){ buffer->base + offset, *length };
		return 1;
	}
	for (segment = segment_at(buffer, offset); at < end && used < capacity; segment++) {
		spans[used] = span_of(buffer, segment, at, end);
		at += spans[used++].iov_len;
	}
	*length = at - offset;
	return used;
}

void buffer_gather(const struct buffer *buffer, void *to, uint64_t length)
{
	const struct segment *segment = buffer->segments;

	for (uint64_t at = 0; at < length; segment++) {
		struct iovec span = span_of(buffer, segment, at, length);

		copy_long((char *)to + at, span.iov_base, span.iov_len);
		at += span.iov_len;
	}
}

void buffer_scatter(const struct buffer *buffer, uint64_t offset, const void *from, uint64_t length)
{
	const struct segment *segment = segment_at(buffer, offset);

	for (uint64_t done = 0; done < length; segment++) {
		struct iovec span = span_of(buffer, segment, offset + done, offset + length);

		copy_long(span.iov_base, (const char *)from + done, span.iov_len);
		done += span.iov_len;
	}
}

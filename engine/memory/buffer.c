#include "engine/memory/buffer.h"

#include "engine/base/log.h"

#include <errno.h>

int buffer_start_list(struct buffer *buffer, size_t count)
{
	buffer_set(buffer, NULL, 0);
	if (count <= buffer->kept_capacity)
		return 0;
	segments_free(buffer->segments);
	buffer->segments = segments_new(count);
	buffer->kept_capacity = buffer->segments && count <= KEPT_SEGMENTS_MAX ? count : 0;
	return buffer->segments ? 0 : fail(-ENOMEM, "no memory for a list of %zu segments", count);
}

/* While a list is being built, `base` is where its last segment ends. */
bool buffer_append(struct buffer *buffer, char *base, uint64_t length)
{
	if (length > INT64_MAX - buffer->length)
		return false;
	if (!buffer->count || base != buffer->base)
		buffer->segments[buffer->count++].base = base;
	buffer->length += length;
	buffer->segments[buffer->count - 1].end = buffer->length;
	buffer->base = base + length;
	return true;
}

void buffer_end_list(struct buffer *buffer)
{
	buffer->base = buffer->count ? buffer->segments[0].base : NULL;
	if (buffer->count == 1)
		buffer->count = 0;
}

int buffer_set_list(struct buffer *buffer, const struct iovec *list, size_t count)
{
	int rc = buffer_start_list(buffer, count);

	for (size_t i = 0; rc == 0 && i < count; i++) {
		struct iovec span = list[i];

		if (!span_is_valid(span.iov_base, span.iov_len) ||
		    (span.iov_len && !buffer_append(buffer, span.iov_base, span.iov_len)))
			return fail(-EINVAL, "segment %zu is NULL or impossibly long", i);
	}
	buffer_end_list(buffer);
	return rc;
}

void buffer_reset(struct buffer *buffer)
{
	buffer_set(buffer, NULL, 0);
	if (!buffer->kept_capacity) {
		segments_free(buffer->segments);
		buffer->segments = NULL;
	}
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
	for (segment = segment_at(buffer->segments, buffer->count, offset);
	     at < end && used < capacity; segment++) {
		spans[used] = span_of(buffer, segment, at, end);
		at += spans[used++].iov_len;
	}
	*length = at - offset;
	return used;
}

bool buffer_is_inside(const struct buffer *buffer, const struct buffer *memory)
{
	for (uint32_t i = 0, count = buffer->count ? buffer->count : 1; buffer->length && i < count;
	     i++) {
		struct iovec span = { buffer->base, buffer->length };
		uint64_t offset;

		if (buffer->count)
			span = span_of(buffer, &buffer->segments[i],
				       i ? buffer->segments[i - 1].end : 0, buffer->length);
		offset = (uintptr_t)span.iov_base - (uintptr_t)memory->base;
		if (offset > memory->length || span.iov_len > memory->length - offset)
			return false;
	}
	return true;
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

void buffer_scatter(const struct buffer *buffer, const void *from, uint64_t length)
{
	const struct segment *segment = buffer->segments;

	for (uint64_t at = 0; at < length; segment++) {
		struct iovec span = span_of(buffer, segment, at, length);

		copy_long(span.iov_base, (const char *)from + at, span.iov_len);
		at += span.iov_len;
	}
}

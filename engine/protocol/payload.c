#include "engine/protocol/payload.h"

#include "engine/base/spans.h"
#include "engine/memory/region.h"
#include "engine/protocol/staging.h"

enum {
	/* A longer payload would only push itself, and all else, out of the cache. */
	CACHED_BYTES_MAX = 16 << 20,
};

struct request *payload_source(struct conn *conn, uint64_t id)
{
	struct request *request;

	if (!(id & TRANSFER_REVERSED)) {
		request = transfers_request(&conn->outbound, id);
		return request && !request->is_native ? request : NULL;
	}
	request = transfers_request(&conn->inbound, id ^ TRANSFER_REVERSED);
	return request && request->operation == OP_SERVE_GET ? request : NULL;
}

struct request *payload_sink(struct conn *conn, uint64_t id)
{
	struct request *request;

	if (id & TRANSFER_REVERSED) {
		request = transfers_request(&conn->outbound, id ^ TRANSFER_REVERSED);
		return request && request->operation == OP_GET && !request->is_native ? request
										      : NULL;
	}
	request = transfers_request(&conn->inbound, id);
	return request && request->operation != OP_SERVE_GET ? request : NULL;
}

int payload_spans(const struct request *request, uint64_t offset, uint64_t *length,
		  struct iovec *spans, int capacity)
{
	if (!request_is_served(request))
		return buffer_spans(&request->buffer, offset, length, spans, capacity);
	return pages_spans(&request->access->pages, &request->access->served.region->memory, offset,
			   length, spans, capacity);
}

static void copy(const struct request *request, uint64_t offset, uint64_t length,
		 const struct iovec *list, bool writing)
{
	bool bypassing = writing && request->transfer.wanted > CACHED_BYTES_MAX;
	struct span_cursor other = { list, 0 };

	while (length) {
		struct iovec spans[LINK_SPANS_MAX];
		struct span_cursor own = { spans, 0 };
		uint64_t batch = length;

		payload_spans(request, offset, &batch, spans, LINK_SPANS_MAX);
		spans_copy(writing ? &own : &other, writing ? &other : &own, batch, bypassing);
		offset += batch;
		length -= batch;
	}
}

void payload_read(const struct request *request, uint64_t offset, void *to, uint64_t length)
{
	copy(request, offset, length, &(struct iovec){ to, length }, false);
}

void payload_write(const struct request *request, uint64_t offset, const void *from,
		   uint64_t length)
{
	if (request_is_on_gpu(request))
		staging_write(request, offset, from, length);
	else if (payload_is_watched(request))
		copy_in_order(request->buffer.base + offset, from, length);
	else
		copy(request, offset, length, &(struct iovec){ (void *)from, length }, true);
}

void payload_write_spans(const struct request *request, uint64_t offset, const struct iovec *from,
			 uint64_t length)
{
	if (!request_is_on_gpu(request)) {
		copy(request, offset, length, from, true);
		return;
	}
	for (uint64_t end = offset + length; offset < end; offset += from++->iov_len)
		staging_write(request, offset, from->iov_base, from->iov_len);
}

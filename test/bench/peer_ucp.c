/* UCX's own tag interface as the peer, single-threaded: its fastest mode. Forks its second rank. */
#include "peer_ucp.h"

static const ucp_request_param_t plain_bytes;
static ucs_status_ptr_t requests[PEER_SLOTS];
ucp_context_h context;
ucp_worker_h worker;
ucp_ep_h endpoint;

int open_with(uint64_t features)
{
	int rank = pair_fork("UCX_NET_DEVICES");

	ucp_params_t params = { .field_mask = UCP_PARAM_FIELD_FEATURES, .features = features };
	ucp_worker_params_t worker_params = { .field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
					      .thread_mode = UCS_THREAD_MODE_SINGLE };
	require(ucp_init(&params, NULL, &context) == UCS_OK, "ucp_init");
	require(ucp_worker_create(context, &worker_params, &worker) == UCS_OK, "ucp_worker_create");

	static char remote[1 << 16];
	ucp_address_t *local;
	size_t length;
	require(ucp_worker_get_address(worker, &local, &length) == UCS_OK,
		"ucp_worker_get_address");
	pair_swap(local, length, remote, sizeof remote);
	ucp_ep_params_t endpoint_params = { .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
					    .address = (ucp_address_t *)remote };
	require(ucp_ep_create(worker, &endpoint_params, &endpoint) == UCS_OK, "ucp_ep_create");
	return rank;
}

int peer_open(void)
{
	return open_with(UCP_FEATURE_TAG);
}

void peer_close(void)
{
	char done = 0;
	pair_swap(&done, 1, &done, 1);
	pair_join();
}

void peer_send(int slot, const void *buf, int bytes, int tag)
{
	requests[slot] = ucp_tag_send_nbx(endpoint, buf, bytes, tag, &plain_bytes);
}

void peer_recv(int slot, void *buf, int bytes, int tag)
{
	requests[slot] = ucp_tag_recv_nbx(worker, buf, bytes, tag, ~(ucp_tag_t)0, &plain_bytes);
}

void finish(ucs_status_ptr_t request)
{
	if (!request)
		return;
	require(!UCS_PTR_IS_ERR(request), "starting a transfer");
	ucs_status_t status;
	while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS)
		ucp_worker_progress(worker);
	require(status == UCS_OK, "a transfer");
	ucp_request_free(request);
}

void peer_wait(int count)
{
	for (int i = 0; i < count; i++)
		finish(requests[i]);
}

bool peer_device_work(struct device_work *work)
{
	return false;
}

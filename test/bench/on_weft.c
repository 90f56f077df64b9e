#include "on_weft.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct weft_request *requests[PEER_SLOTS];
struct weft_engine *engine;

int check(int rc)
{
	if (rc < 0) {
		fprintf(stderr, "weft: %s\n", weft_last_error());
		exit(1);
	}
	return rc;
}

void peer_wait(int count)
{
	check(weft_waitall(count, requests, WEFT_FOREVER, NULL));
}

bool count_device_work(const struct weft_peer_info *peer, struct device_work *work)
{
	struct weft_port_info port = WEFT_PORT_INFO_INIT;

	*work = (struct device_work){ 0 };
	for (int i = 0; i < check(weft_engine_ports(engine)); i++) {
		check(weft_engine_port_info(engine, i, &port));
		work->doorbells += (double)port.doorbells;
		work->send_completions += (double)port.send_completions;
		work->copied_bytes += (double)port.copied_bytes;
	}
	return strcmp(peer->driver, "verbs") == 0;
}

/*
 * usage: PROGRAM [ROW PATTERN]...
 *
 * Messages as NCCL sends them: between registered buffers, and large ones in steps of 512 KiB,
 * eight at a time. Prints "name value unit" lines.
 */
#include "messages.h"

static const struct row rows[] = {
	{ "latency_8B", latency, 8 },
	{ "bandwidth_512KiB", bandwidth, MIB / 2 },
};

int main(int argc, char **argv)
{
	select_rows(argv + 1);
	open_messages();
	peer_register(out, in, BUFFER_BYTES);
	run_rows(rows, sizeof rows / sizeof *rows);
	return 0;
}

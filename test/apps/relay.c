/*
 * Passes messages between one connector and a listener, and changes one of them on the way.
 *
 *   relay LISTENER up|down INDEX none|flip:OFFSET|shorten|lengthen|repeat
 *
 * "up" is toward the listener, and INDEX counts the messages that go that way, from 0.
 */
#include <weft/weft.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	MESSAGE_MAX = 4096,
	ACCEPT_MS = 60000,
};

struct direction {
	struct weft_conn *from, *to;
	const char *change; /* NULL for none */
	unsigned long changed_index, index;
	unsigned char previous[MESSAGE_MAX];
};

static int check(int rc)
{
	if (rc < 0) {
		fprintf(stderr, "relay: %s\n", weft_last_error());
		exit(1);
	}
	return rc;
}

/* Returns the new length. */
static size_t apply_change(const struct direction *way, unsigned char *message, size_t length)
{
	static const char flip[] = "flip:";

	if (strncmp(way->change, flip, strlen(flip)) == 0)
		message[strtoul(way->change + strlen(flip), NULL, 10) % MESSAGE_MAX] ^= 0xff;
	else if (strcmp(way->change, "repeat") == 0)
		memcpy(message, way->previous, length);
	else if (strcmp(way->change, "shorten") == 0)
		return length - 1;
	else if (strcmp(way->change, "lengthen") == 0)
		return length + 1;
	return length;
}

/* Returns how many messages it passed on, or the error with which either side has gone. */
static int pass_on(struct direction *way)
{
	unsigned char message[MESSAGE_MAX + 1] = { 0 };
	struct weft_message *claimed;
	struct weft_status status;
	size_t length;
	int rc = weft_conn_iprobe(way->from, WEFT_ANY_TAG, &claimed, &status);

	if (rc <= 0)
		return rc;
	check(weft_mrecv(&claimed, message, MESSAGE_MAX, &status));
	length = status.length;
	if (way->change && way->index++ == way->changed_index)
		length = apply_change(way, message, length);
	memcpy(way->previous, message, MESSAGE_MAX);
	rc = weft_conn_send(way->to, message, length, status.tag);
	return rc < 0 ? rc : 1;
}

int main(int argc, char **argv)
{
	static struct direction up, down;
	struct direction *changed;
	struct weft_listener *listener;
	struct weft_engine *engine;

	if (argc != 5)
		return 2;
	changed = strcmp(argv[2], "up") == 0 ? &up : &down;
	changed->changed_index = strtoul(argv[3], NULL, 10);
	changed->change = argv[4];
	check(weft_engine_open(NULL, &engine));
	check(weft_listen(engine, "127.0.0.1:0", NULL, &listener));
	fprintf(stderr, "relaying from 127.0.0.1:%d\n", check(weft_listener_port(listener)));
	check(weft_accept(listener, ACCEPT_MS, &up.from));
	check(weft_connect(engine, argv[1], NULL, &up.to));
	down.from = up.to;
	down.to = up.from;
	while (pass_on(&down) >= 0 && pass_on(&up) >= 0)
		usleep(100);
	return check(weft_engine_close(engine));
}

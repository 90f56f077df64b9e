#include "engine/telemetry/telemetry.h"

#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "engine/base/log.h"
#include "engine/base/placement.h"
#include "engine/telemetry/commands.h"
#include "engine/telemetry/socket.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* Out of descriptors, the listener stays readable. */
#define ACCEPT_PAUSE (100 * MILLISECOND)

enum {
	CLIENTS_MAX = 10,
	FIRST_CLIENT = 2, /* among the polled descriptors */
	REQUEST_BYTES_MAX = 1024,
};

struct client {
	int fd; /* -1 while the place is free */
	uint64_t heard_at;
	struct reading reading;
};

/* Held to start and stop the thread, which never takes it. It comes before `members_lock`. */
static pthread_mutex_t life_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t thread;
static int listener = -1, stop_fd = -1;
static struct sockaddr_un address;
static atomic_bool has_name; /* whoever clears it removes the socket's name */

/* The thread holds it while it reads, which keeps the members open. No lane takes it. */
static pthread_mutex_t members_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list members = { &members, &members };

/* The child's descriptors have been closed, and the socket's name is the parent's. */
static void forget_in_child(void)
{
	pthread_mutex_init(&life_lock, NULL);
	pthread_mutex_init(&members_lock, NULL);
	list_init(&members);
	listener = stop_fd = -1;
	atomic_store(&has_name, false);
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

/* At exit it runs after the engines' lingering. */
__attribute__((destructor(101))) static void remove_name(void)
{
	if (atomic_exchange(&has_name, false))
		telemetry_socket_remove(&address);
}

static void drop(struct client *client)
{
	fd_close(&client->fd);
	reading_end(&client->reading);
}

/* Takes the reply. A client that reads none, or for whom memory is short, is dropped. */
static void send_reply(struct client *client, json_t *reply)
{
	char *bytes = reply ? malloc(REPLY_BYTES_MAX) : NULL;
	size_t length = bytes ? json_dumpb(reply, bytes, REPLY_BYTES_MAX, JSON_COMPACT) : 0;

	if (!length || length > REPLY_BYTES_MAX ||
	    send(client->fd, bytes, length, MSG_NOSIGNAL) < 0)
		drop(client);
	free(bytes);
	json_decref(reply);
	client->heard_at = clock_now();
}

static void answer(struct client *client)
{
	char request[REQUEST_BYTES_MAX + 1];
	ssize_t length = recv(client->fd, request, REQUEST_BYTES_MAX, 0);
	json_t *reply;

	if (length <= 0) {
		if (length == 0 || errno != EAGAIN)
			drop(client);
		return;
	}
	request[length] = '\0';
	pthread_mutex_lock(&members_lock);
	reply = commands_answer(request, &client->reading, &members);
	pthread_mutex_unlock(&members_lock);
	send_reply(client, reply);
}

static bool is_owner(int fd)
{
	struct ucred peer;

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0 &&
	       peer.uid == geteuid();
}

/* Forgotten prompts must not lock out the one who is looking for a hang. */
static struct client *find_place(struct client *clients)
{
	struct client *place = clients;

	for (int i = 1; i < CLIENTS_MAX && place->fd >= 0; i++) {
		if (clients[i].fd < 0 || clients[i].heard_at < place->heard_at)
			place = &clients[i];
	}
	drop(place);
	return place;
}

static void admit(struct client *clients)
{
	int fd = fd_accept(listener, &(struct sockaddr_storage){ 0 });

	if (fd < 0) {
		fd_sleep(-1, -1, clock_now() + ACCEPT_PAUSE);
	} else if (is_owner(fd)) {
		struct client *client = find_place(clients);

		client->fd = fd;
		send_reply(client, commands_greet());
	} else {
		fd_close(&fd);
	}
}

/* Returns false once the thread must end. */
static bool serve(struct client *clients)
{
	struct pollfd fds[FIRST_CLIENT + CLIENTS_MAX] = { { listener, POLLIN, 0 },
							  { stop_fd, POLLIN, 0 } };
	struct client *polled[FIRST_CLIENT + CLIENTS_MAX];
	nfds_t count = FIRST_CLIENT;

	/* poll() counts unused places too against the limit on descriptors. */
	for (int i = 0; i < CLIENTS_MAX; i++) {
		if (clients[i].fd >= 0) {
			polled[count] = &clients[i];
			fds[count++] = (struct pollfd){ clients[i].fd, POLLIN, 0 };
		}
	}
	if (poll(fds, count, -1) < 0) {
		fd_sleep(-1, -1, clock_now() + ACCEPT_PAUSE);
		return atomic_load(&has_name);
	}
	if (fds[1].revents || (fds[0].revents & ~POLLIN))
		return false;
	for (nfds_t i = FIRST_CLIENT; i < count; i++) {
		if (fds[i].revents)
			answer(polled[i]);
	}
	if (fds[0].revents)
		admit(clients);
	return true;
}

static void *run(void *arg)
{
	struct client clients[CLIENTS_MAX];

	for (int i = 0; i < CLIENTS_MAX; i++)
		clients[i] = (struct client){ .fd = -1 };
	while (serve(clients))
		continue;
	for (int i = 0; i < CLIENTS_MAX; i++)
		drop(&clients[i]);
	return NULL;
}

static void close_descriptors(void)
{
	fd_close(&listener);
	fd_close(&stop_fd);
}

static int start(void)
{
	int rc = telemetry_socket_open(&address);

	if (rc < 0)
		return rc;
	listener = rc;
	atomic_store(&has_name, true);
	stop_fd = fd_event();
	rc = stop_fd < 0 ? fail_errno("opening an eventfd")
			 : placement_start_thread(NULL, "weft-telemetry", run, NULL, &thread);
	if (rc < 0) {
		remove_name();
		close_descriptors();
	}
	return rc;
}

static void stop(void)
{
	remove_name();
	fd_signal(stop_fd);
	pthread_join(thread, NULL);
	close_descriptors();
}

void telemetry_join(struct telemetry_member *member)
{
	pthread_mutex_lock(&life_lock);
	member->has_joined = listener >= 0 || start() == 0;
	if (member->has_joined) {
		pthread_mutex_lock(&members_lock);
		list_append(&members, &member->node);
		pthread_mutex_unlock(&members_lock);
	} else {
		log_write(LOG_INFO,
			  "no telemetry: %s; RUNTIME_DIRECTORY names another place for it",
			  failure_text());
	}
	pthread_mutex_unlock(&life_lock);
}

void telemetry_leave(struct telemetry_member *member)
{
	if (!member->has_joined)
		return;
	pthread_mutex_lock(&life_lock);
	pthread_mutex_lock(&members_lock);
	list_remove(&member->node);
	pthread_mutex_unlock(&members_lock);
	if (list_is_empty(&members))
		stop();
	pthread_mutex_unlock(&life_lock);
}

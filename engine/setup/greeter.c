/* An accepted socket, until it has proved who it is; and its letters from then on. */
#include "engine/setup/greeter.h"

#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "engine/setup/greeter_parts.h"
#include "engine/setup/terms.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

#define PROOF_GRACE SECOND

/* An honest peer writes at once, and tries again if it is dropped. */
enum {
	STRANGERS_MAX = 128
};

static void stop_being_strange(struct greeter *greeter)
{
	greeter->job.setup->stranger_count -= list_is_linked(&greeter->stranger_node);
	list_remove(&greeter->stranger_node);
}

static void destroy(struct job *job)
{
	struct greeter *greeter = container_of(job, struct greeter, job);

	for (unsigned int i = 0; i < DRIVERS_MAX; i++) {
		if (greeter->offers[i])
			job->setup->drivers[i]->discard(greeter->offers[i]);
	}
	greeter_end_parley(greeter);
	if (greeter->lane)
		job->setup->lane_load[greeter->lane->index]--;
	if (greeter->contact)
		greeter->contact->accepting = false;
	stop_being_strange(greeter);
	job_end(job);
	fd_close(&greeter->fd);
	free(greeter);
}

bool greeter_reject(struct greeter *greeter, enum rejection code, const char *format, ...)
{
	char text[LOG_LINE_MAX];
	struct letter letter;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	log_write(code == REJECT_CROSSED ? LOG_DEBUG : LOG_INFO, "refused %s: %s",
		  greeter->terms.address, text);

	letter_start(&letter, LETTER_REJECT);
	letter_add_number(&letter, FIELD_CODE, code);
	letter_add_text(&letter, FIELD_TEXT, text);
	letter_send(&letter, greeter->fd);
	return false;
}

void greeter_let_in(struct greeter *greeter, const void *owner, struct letter *welcome)
{
	stop_being_strange(greeter);
	greeter->job.owner = owner;
	letter_start(welcome, LETTER_WELCOME);
	if (greeter->is_challenged)
		proof_add(welcome, &greeter->bound, PROVER_LISTENER);
}

static bool on_opening(struct greeter *greeter)
{
	struct token nonce = { 0 };
	struct letter challenge;
	struct secret secret;

	greeter->opening = greeter->in;
	if (!greeter_find_secret(greeter, &secret))
		return false;
	greeter->is_challenged = secret_is_set(&secret);
	if (greeter->is_challenged && token_random(&nonce) < 0)
		return greeter_reject(greeter, REJECT_OTHER, "%s", failure_text());
	greeter->bound = proof_bind(&secret, &greeter->opening, &nonce);
	if (!greeter->is_challenged)
		return greeter_admit(greeter);
	greeter->challenged_at = clock_now();
	letter_start(&challenge, LETTER_CHALLENGE);
	letter_add(&challenge, FIELD_NONCE, &nonce, TOKEN_BYTES);
	return letter_send(&challenge, greeter->fd) == 0;
}

static bool on_proof(struct greeter *greeter)
{
	if (proof_holds(&greeter->in, &greeter->bound, PROVER_CALLER))
		return greeter_admit(greeter);
	return greeter_reject(
		greeter, REJECT_KEY,
		"the caller did not prove that it has the key; give both sides the same "
		"security.key_file");
}

static bool on_letter(struct greeter *greeter)
{
	enum letter_type type = letter_type(&greeter->in);

	if (greeter->listener || greeter->session)
		return type == LETTER_CHOICE && greeter_on_choice(greeter);
	if (greeter->is_challenged)
		return type == LETTER_PROOF && on_proof(greeter);
	return (type == LETTER_HELLO || type == LETTER_JOIN) && on_opening(greeter);
}

static void ready(struct job *job)
{
	struct greeter *greeter = container_of(job, struct greeter, job);
	int rc = letter_read(&greeter->in, greeter->fd);

	if (rc == 0)
		return;
	if (rc < 0)
		log_write(LOG_DEBUG, "dropped %s: %s", greeter->terms.address, error_name(rc));
	if (rc > 0 && on_letter(greeter))
		greeter->in.length = 0;
	else
		destroy(job);
}

static const struct job_ops greeter_ops = { ready, destroy, destroy };

static struct greeter *stranger_of(struct list *node)
{
	return container_of(node, struct greeter, stranger_node);
}

static bool is_proving(const struct greeter *greeter, uint64_t now)
{
	return greeter->is_challenged && now - greeter->challenged_at < PROOF_GRACE;
}

/* One that has just been challenged goes last, so that a flood of silent sockets drops no caller.
 */
bool greeter_evict(struct setup *setup)
{
	struct list *node = setup->strangers.next;
	uint64_t now = clock_now();

	if (!setup->stranger_count)
		return false;
	while (node != &setup->strangers && is_proving(stranger_of(node), now))
		node = node->next;
	destroy(&stranger_of(node == &setup->strangers ? node->next : node)->job);
	return true;
}

void greeter_start(struct port *port, int fd, const struct sockaddr_storage *peer)
{
	struct greeter *greeter = calloc(1, sizeof(*greeter));
	struct setup *setup = port->setup;
	union net_address address;

	if (!greeter) {
		fd_close(&fd);
		return;
	}
	if (setup->stranger_count == STRANGERS_MAX)
		greeter_evict(setup);
	greeter->port = port;
	greeter->fd = fd;
	net_from_socket(&address, peer);
	terms_set_addresses(&greeter->terms, fd, &address);
	list_append(&setup->strangers, &greeter->stranger_node);
	setup->stranger_count++;
	socket_send_at_once(fd);

	job_start(&greeter->job, setup, &greeter_ops, port);
	job_set_deadline(&greeter->job, clock_now() + setup->settings->engine.peer_timeout);
	if (job_watch(&greeter->job, fd, EPOLLIN) < 0)
		destroy(&greeter->job);
	else
		ready(&greeter->job);
}

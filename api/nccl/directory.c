/* A question is a key, and an answer its entry or nothing. */
#include "api/nccl/directory.h"

#include "api/nccl/log.h"

#include <endian.h>
#include <errno.h>
#include <search.h>
#include <stdlib.h>

enum {
	/* Nobody tells us of keys that are withdrawn, so all are forgotten at this many. */
	ANSWERS_MAX = 4096
};

struct answer {
	struct key_entry entry;
	bool is_found;
};

struct directory {
	struct weft_conn *conn;
	void *answers; /* a tree of tsearch() */
	unsigned int answer_count;

	/* One question at a time. */
	bool is_asking;
	uint64_t question;
	struct key_entry reply;
	struct weft_request *sending, *receiving;
};

/* It takes a question, sends the answer, and starts over. The first failure frees it. */
struct responder {
	struct weft_conn *conn;
	uint64_t question;
	struct key_entry reply;
};

static void on_question(const struct weft_status *status);

static struct weft_op_options then(weft_callback callback, struct responder *responder)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;

	options.callback = callback;
	options.user_data = responder;
	return options;
}

static int await_question(struct responder *responder)
{
	struct weft_op_options options = then(on_question, responder);

	return weft_conn_irecv(responder->conn, &responder->question, sizeof(responder->question),
			       TAG_QUESTION, &options, NULL);
}

/* A peer whose questions went unanswered would wait for ever. */
static void stop_responding(struct responder *responder, int error)
{
	if (error == -ENOMEM || error == -EMSGSIZE)
		weft_conn_close(responder->conn, WEFT_CLOSE_FORCE);
	free(responder);
}

static void on_answer_sent(const struct weft_status *status)
{
	int rc = status->error ? status->error : await_question(status->user_data);

	if (rc < 0)
		stop_responding(status->user_data, rc);
}

static void on_question(const struct weft_status *status)
{
	struct responder *responder = status->user_data;
	struct weft_op_options options = then(on_answer_sent, responder);
	struct key_entry *reply = &responder->reply;
	int rc = status->error;

	if (rc == 0) {
		bool is_found = memory_find_key(le64toh(responder->question), reply);

		reply->key = responder->question;
		reply->base = htole64(reply->base);
		rc = weft_conn_isend(responder->conn, reply, is_found ? sizeof(*reply) : 0,
				     TAG_ANSWER, &options, NULL);
	}
	if (rc < 0)
		stop_responding(responder, rc);
}

enum nccl_result directory_open(struct weft_conn *conn, struct directory **opened)
{
	struct responder *responder = calloc(1, sizeof(*responder));
	int rc;

	*opened = calloc(1, sizeof(**opened));
	if (!*opened || !responder) {
		free(responder);
		return refuse_memory();
	}
	(*opened)->conn = responder->conn = conn;
	rc = await_question(responder);
	if (rc == 0)
		return NCCL_SUCCESS;
	free(responder);
	return log_failure(rc, "preparing for one-sided access");
}

static void forget_answers(struct directory *directory)
{
	tdestroy(directory->answers, free);
	directory->answers = NULL;
	directory->answer_count = 0;
}

static void abandon(struct weft_request **request)
{
	if (*request)
		weft_cancel(*request);
	weft_test(request, NULL);
}

void directory_free(struct directory *directory)
{
	if (!directory)
		return;
	abandon(&directory->sending);
	abandon(&directory->receiving);
	forget_answers(directory);
	free(directory);
}

static int ask(struct directory *directory, uint64_t key)
{
	int rc = 0;

	abandon(&directory->sending); /* it has been answered, or the connection has failed */
	directory->question = htole64(key);
	if (!directory->receiving)
		rc = weft_conn_irecv(directory->conn, &directory->reply, sizeof(directory->reply),
				     TAG_ANSWER, NULL, &directory->receiving);
	if (rc == 0)
		rc = weft_conn_isend(directory->conn, &directory->question,
				     sizeof(directory->question), TAG_QUESTION, NULL,
				     &directory->sending);
	directory->is_asking = rc == 0;
	return rc < 0 ? rc : LOOKUP_PENDING;
}

static int remember(struct directory *directory, bool is_found)
{
	struct answer *answer = malloc(sizeof(*answer));

	if (directory->answer_count == ANSWERS_MAX)
		forget_answers(directory);
	if (answer) {
		*answer = (struct answer){ directory->reply, is_found };
		answer->entry.key = le64toh(directory->question);
		answer->entry.base = le64toh(directory->reply.base);
	}
	if (!answer || !tsearch(answer, &directory->answers, key_compare)) {
		free(answer);
		return -ENOMEM;
	}
	directory->answer_count++;
	return 0;
}

static int take_answer(struct directory *directory)
{
	struct weft_status status;
	int rc = weft_test(&directory->receiving, &status);

	directory->is_asking = rc == 0;
	return rc > 0 ? remember(directory, status.length == sizeof(directory->reply)) : rc;
}

int directory_look_up(struct directory *directory, uint64_t key, const struct key_entry **entry)
{
	struct answer **found = tfind(&key, &directory->answers, key_compare);

	if (!found && directory->is_asking) {
		int rc = take_answer(directory);

		if (rc < 0)
			return rc;
		found = tfind(&key, &directory->answers, key_compare);
	}
	if (!found)
		return directory->is_asking ? LOOKUP_PENDING : ask(directory, key);
	*entry = &(*found)->entry;
	return (*found)->is_found ? LOOKUP_FOUND : LOOKUP_UNKNOWN;
}

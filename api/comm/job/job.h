/* Job start-up: who this process is, and where the other ranks listen. */
#ifndef API_COMM_JOB_JOB_H
#define API_COMM_JOB_JOB_H

#include "engine/engine.h"
#include "engine/setup/address.h"

#include <weft/weft.h>

struct card;

struct job_spec {
	struct engine *engine;
	uint64_t timeout;  /* nanoseconds */
	const char *token; /* the user's, or NULL */

	int rank, size;
	const char *listen_at; /* for the communicator; NULL for the shared port */

	/* Where ranks trade cards through a launcher or the program. `all` is zeroed. */
	int (*trade)(const struct job_spec *job, const struct card *own, struct card *all);
	weft_allgather_function allgather;
	void *allgather_arg;

	/* Otherwise they meet at rank 0. */
	char root[ADDRESS_TEXT_MAX];
	char root_binding[ADDRESS_TEXT_MAX]; /* what rank 0 itself listens at */
	struct token launch;		     /* tells this launch from others; optional */
	const char *rank_source, *size_source;
};

struct address_table {
	char *text;
	const char **addresses; /* one per rank, pointing into `text` */
};

/* Fills in the job from its launcher. The first three fields are set. */
int job_detect(struct job_spec *job);

/* For job_detect(). These set the rank, the size and `trade`. */
int pmi_join(struct job_spec *job);
int pmix_join(struct job_spec *job);

/* Both fill `table`, whose array of addresses is there already. */
int job_meet_at_root(const struct job_spec *job, const char *own_address,
		     struct address_table *table);
/* A rank that has failed passes NULL, so that the others fail too, and do not wait for it. */
int job_trade_cards(const struct job_spec *job, const char *own_address,
		    struct address_table *table);

#endif

/* Job start-up without a launcher: who this process is, and where the other ranks listen. */
#ifndef API_COMM_JOB_H
#define API_COMM_JOB_H

#include <weft/weft.h>

struct job_spec {
	int rank, size;
	const char *root;      /* where rank 0 listens during start-up */
	const char *listen_at; /* for the communicator; NULL for the shared port */
	const char *token;
	uint64_t timeout; /* nanoseconds */
};

struct address_table {
	char *text;
	const char **addresses; /* one per rank, pointing into `text` */
};

/* Sets the fields up to `listen_at`, from WEFT_RANK, WEFT_SIZE and WEFT_ROOT. */
int job_from_environment(struct job_spec *job);

/* Every rank sends its address to rank 0, and gets everyone's. Free the table in any case. */
int job_exchange_addresses(struct weft_engine *engine, const struct job_spec *job,
			   const char *own_address, struct address_table *table);
void address_table_free(struct address_table *table);

#endif

/**
 * Rank tables: the JSON files in which Ascend clusters say where each rank of a job listens.
 * docs/rank-tables.md lists the forms, and how a rank's address is chosen.
 *
 * Reading a table opens no socket and resolves no name. A table never changes once it is read.
 */
#ifndef WEFT_RANK_TABLE_H
#define WEFT_RANK_TABLE_H

#include <weft/comm.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The longest table, in bytes. */
#define WEFT_RANK_TABLE_MAX (32 << 20)

/**
 * Read a table from `length` bytes of text.
 *
 * @retval -EINVAL     It is wrong; weft_last_error() names the field, or the line and column.
 * @retval -EAGAIN     Its status is "initializing": whoever writes it has not finished.
 * @retval -EOPNOTSUPP It has a form that weft does not read.
 * @retval -EFBIG      It is longer than WEFT_RANK_TABLE_MAX.
 */
WEFT_API int weft_rank_table_parse(const char *text, size_t length, struct weft_rank_table **table);

/** The same from a file. It may also return the errors of open() and read(). */
WEFT_API int weft_rank_table_load(const char *path, struct weft_rank_table **table);

/** Free a table. Communicators that were opened from it live on. */
WEFT_API int weft_rank_table_free(struct weft_rank_table *table);

enum weft_rank_table_flags {
	/** Its `mode` is "tcp". That does not choose weft's driver. */
	WEFT_RANK_TABLE_TCP = 1 << 0,
};

struct weft_rank_table_info {
	size_t size;
	int32_t ranks;
	uint32_t flags; /**< enum weft_rank_table_flags */
	char name[128]; /**< its `collective_id`, or empty */
};
#define WEFT_RANK_TABLE_INFO_INIT WEFT_OPTIONS_INIT(weft_rank_table_info)

WEFT_API int weft_rank_table_describe(struct weft_rank_table *table,
				      struct weft_rank_table_info *info);

/**
 * Write where `rank` listens, as "host:port".
 *
 * @return The text's length, or -ERANGE if it does not fit; WEFT_ADDRESS_MAX always does.
 */
WEFT_API int weft_rank_table_address(struct weft_rank_table *table, int rank, char *address,
				     size_t size);

/**
 * weft_comm_open_list() with a table's addresses. Two ranks whose tables differ in name, size or
 * any address refuse each other, as if their tokens differed: with -EACCES. A table's ranks
 * are often separate services, so `start_timeout` runs from when each is first needed.
 */
WEFT_API int weft_comm_open_table(struct weft_engine *engine, struct weft_rank_table *table,
				  int rank, const struct weft_comm_options *options,
				  struct weft_comm **comm);

#ifdef __cplusplus
}
#endif

#endif

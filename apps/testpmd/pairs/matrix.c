#include "matrix.h"

#include "csv.h"
#include "members.h"
#include "outliers.h"
#include "render.h"
#include "text.h"

#include <inttypes.h>
#include <string.h>

enum {
	TABLE_RANKS_MAX = 32
};

static const char *const pair_columns[] = { "from",   "to",	    "from_host",	"to_host",
					    "driver", "latency_ns", "bytes_per_second", "errors",
					    NULL };

struct sums {
	uint64_t messages, bytes, errors;
	char drivers[NAMES_MAX];
};

/* A rank that did not report counts as one error. */
static struct sums add_up(const struct matrix *matrix)
{
	struct sums sums = { 0 };

	for (int from = 0; from < matrix->size; from++) {
		sums.errors += !*matrix->rows[from]->host;
		for (int to = 0; to < matrix->size; to++) {
			const struct cell *cell = matrix_cell(matrix, from, to);

			sums.messages += cell->messages;
			sums.bytes += cell->bytes;
			sums.errors += cell->errors;
			names_add(sums.drivers, cell->driver);
		}
	}
	return sums;
}

static json_t *json_of_latency(const struct cell *cell)
{
	return cell->latency_ns ? json_integer((json_int_t)cell->latency_ns) : json_null();
}

static json_t *json_of_bandwidth(const struct cell *cell)
{
	return cell->nanoseconds ? json_real(cell_bandwidth(cell)) : json_null();
}

static json_t *json_of_cells(const struct matrix *matrix, json_t *(*convert)(const struct cell *))
{
	json_t *rows = json_array();

	for (int from = 0; from < matrix->size; from++) {
		json_t *row = json_array();

		for (int to = 0; to < matrix->size; to++)
			json_array_append_new(row, convert(matrix_cell(matrix, from, to)));
		json_array_append_new(rows, row);
	}
	return rows;
}

static void print_as_json(const struct matrix *matrix, const struct sums *sums, json_t *found)
{
	json_t *hosts = json_array(), *object;

	for (int rank = 0; rank < matrix->size; rank++)
		json_array_append_new(hosts, *matrix->rows[rank]->host
						     ? text_to_json(matrix->rows[rank]->host)
						     : json_null());
	object = json_pack(
		"{so sI sI sI sf sb so so so}", "driver",
		text_to_json(names_or_none(sums->drivers)), "messages", (json_int_t)sums->messages,
		"bytes", (json_int_t)sums->bytes, "errors", (json_int_t)sums->errors, "seconds",
		(double)matrix->nanoseconds / (double)SECOND, "interrupted", matrix->interrupted,
		"hosts", hosts, "latency_ns", json_of_cells(matrix, json_of_latency),
		"bytes_per_second", json_of_cells(matrix, json_of_bandwidth));
	json_object_update(object, found);
	print_json(object);
}

static void print_csv_row(const struct matrix *matrix, int from, int to)
{
	const struct cell *cell = matrix_cell(matrix, from, to);
	json_t *pair = json_pack("{si si so so so so so sI}", "from", from, "to", to, "from_host",
				 text_to_json(matrix->rows[from]->host), "to_host",
				 text_to_json(matrix->rows[to]->host), "driver",
				 text_to_json(cell->driver), "latency_ns", json_of_latency(cell),
				 "bytes_per_second", json_of_bandwidth(cell), "errors",
				 (json_int_t)cell->errors);

	csv_print_row(pair_columns, pair);
	json_decref(pair);
}

static void print_as_csv(const struct matrix *matrix)
{
	csv_print_header(pair_columns);
	for (int from = 0; from < matrix->size; from++) {
		for (int to = 0; to < matrix->size; to++) {
			if (from != to)
				print_csv_row(matrix, from, to);
		}
	}
}

static void print_table(const struct matrix *matrix, bool is_latency)
{
	printf("%4s", "");
	for (int to = 0; to < matrix->size; to++)
		printf(" %8d", to);
	for (int from = 0; from < matrix->size; from++) {
		printf("\n%4d", from);
		for (int to = 0; to < matrix->size; to++) {
			const struct cell *cell = matrix_cell(matrix, from, to);
			double value = is_latency ? (double)cell->latency_ns / 1e3
						  : cell_bandwidth(cell) / 1e9;

			if (cell->errors || value <= 0)
				printf(" %8s", cell->errors ? "failed" : "-");
			else
				printf(" %8.2f", value);
		}
	}
	puts("\n");
}

static const char *host_of(const struct matrix *matrix, json_int_t rank)
{
	return *matrix->rows[rank]->host ? matrix->rows[rank]->host : "no report";
}

static void print_outlier(const struct matrix *matrix, const json_t *outlier)
{
	bool is_latency = strcmp(text_of(outlier, "metric"), "latency_ns") == 0;
	json_int_t from = number_of(outlier, "from"), to = number_of(outlier, "to");
	double scale = is_latency ? 1e3 : 1e9;

	print_line("Outlier: rank %lld (%s) to rank %lld (%s) over %s: %.2f %s, against a median "
		   "of %.2f",
		   from, host_of(matrix, from), to, host_of(matrix, to), text_of(outlier, "driver"),
		   json_real_value(json_object_get(outlier, "value")) / scale,
		   is_latency ? "us" : "GB/s",
		   json_real_value(json_object_get(outlier, "median")) / scale);
}

static void print_findings(const struct matrix *matrix, const json_t *found)
{
	const json_t *item;
	size_t i;

	for (int from = 0; from < matrix->size; from++) {
		for (int to = 0; to < matrix->size; to++) {
			if (matrix_cell(matrix, from, to)->errors)
				print_line("Failed: rank %d (%s) to rank %d (%s)", from,
					   host_of(matrix, from), to, host_of(matrix, to));
		}
	}
	json_array_foreach(json_object_get(found, "outliers"), i, item)
		print_outlier(matrix, item);
	if (!i)
		puts("No outliers");
	json_array_foreach(json_object_get(found, "suspects"), i, item)
		print_line("Suspect: rank %lld (%s) is in %lld outliers, of its %lld pairs",
			   number_of(item, "rank"), host_of(matrix, number_of(item, "rank")),
			   number_of(item, "outliers"), number_of(item, "pairs"));
}

static void print_as_text(const struct matrix *matrix, const struct sums *sums, const json_t *found,
			  uint64_t size)
{
	print_line("%d ranks over %s, %" PRIu64 " errors%s", matrix->size,
		   names_or_none(sums->drivers), sums->errors,
		   matrix->interrupted ? " (interrupted)" : "");
	if (matrix->size > TABLE_RANKS_MAX) {
		puts("That is too many for a table; --csv and --json have every pair");
	} else {
		for (int rank = 0; rank < matrix->size; rank++)
			print_line("%4d %s", rank, host_of(matrix, rank));
		puts("\nLatency of 8 B in us, as half the median round trip");
		print_table(matrix, true);
		printf("Bandwidth of %" PRIu64 " B in GB/s, from row to column\n", size);
		print_table(matrix, false);
	}
	print_findings(matrix, found);
}

uint64_t matrix_print(const struct matrix *matrix, const struct options *options)
{
	struct sums sums = add_up(matrix);
	json_t *found = outliers_find(matrix);

	if (!found) {
		complain("out of memory");
		return sums.errors + 1;
	}
	if (options->format == FORMAT_JSON)
		print_as_json(matrix, &sums, found);
	else if (options->format == FORMAT_CSV)
		print_as_csv(matrix);
	else
		print_as_text(matrix, &sums, found, options->workload.size);
	json_decref(found);
	return sums.errors;
}

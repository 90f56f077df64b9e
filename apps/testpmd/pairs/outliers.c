#include "outliers.h"

#include "text.h"

#include <stdlib.h>
#include <string.h>

enum {
	WORSE_BY = 2,
	SUSPECT_PAIRS_MIN = 2,
};

struct metric {
	const char *name;
	double (*value_of)(const struct cell *cell); /* 0 if it was not measured */
	bool is_latency; /* lower is better, and both directions have the same */
};

struct search {
	const struct matrix *matrix;
	bool is_shared_memory; /* the pairs that are being compared */
	double *values;
	bool *stands_out; /* for each pair of ranks, both ways round */
	json_t *outliers, *suspects;
};

static double latency_of(const struct cell *cell)
{
	return (double)cell->latency_ns;
}

static const struct metric metrics[] = {
	{ "latency_ns", latency_of, true },
	{ "bytes_per_second", cell_bandwidth, false },
};

/* The other drivers are compared with each other, so that a pair which fell back to tcp shows. */
static bool is_compared(const struct search *search, const struct cell *cell)
{
	return cell->latency_ns && (strcmp(cell->driver, "shm") == 0) == search->is_shared_memory;
}

static double value_at(const struct search *search, const struct metric *metric, int from, int to)
{
	const struct cell *cell = matrix_cell(search->matrix, from, to);

	return is_compared(search, cell) && (from < to || !metric->is_latency)
		       ? metric->value_of(cell)
		       : 0;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* Of two middle values it takes the better: one slow rank of four spoils half the pairs. */
static double median_of(const struct search *search, const struct metric *metric)
{
	size_t count = 0;

	for (int from = 0; from < search->matrix->size; from++) {
		for (int to = 0; to < search->matrix->size; to++) {
			search->values[count] = value_at(search, metric, from, to);
			count += search->values[count] > 0;
		}
	}
	if (!count)
		return 0;
	qsort(search->values, count, sizeof(*search->values), compare);
	return search->values[(count - metric->is_latency) / 2];
}

static void find_pairs(struct search *search, const struct metric *metric)
{
	double median = median_of(search, metric);
	int size = search->matrix->size;

	for (int from = 0; from < size; from++) {
		for (int to = 0; to < size; to++) {
			double value = value_at(search, metric, from, to);

			if (value <= 0 ||
			    (metric->is_latency ? value / median : median / value) <= WORSE_BY)
				continue;
			search->stands_out[from * size + to] =
				search->stands_out[to * size + from] = true;
			json_array_append_new(
				search->outliers,
				json_pack(
					"{si si so ss sf sf}", "from", from, "to", to, "driver",
					text_to_json(matrix_cell(search->matrix, from, to)->driver),
					"metric", metric->name, "value", value, "median", median));
		}
	}
}

static void find_ranks(struct search *search)
{
	int size = search->matrix->size;

	for (int rank = 0; rank < size; rank++) {
		int pairs = 0, bad = 0;

		for (int peer = 0; peer < size; peer++) {
			bool counts = is_compared(search, matrix_cell(search->matrix, rank, peer));

			pairs += counts;
			bad += counts && search->stands_out[rank * size + peer];
		}
		if (bad >= SUSPECT_PAIRS_MIN && 2 * bad > pairs)
			json_array_append_new(search->suspects,
					      json_pack("{si si si}", "rank", rank, "outliers", bad,
							"pairs", pairs));
	}
}

json_t *outliers_find(const struct matrix *matrix)
{
	size_t cells = (size_t)matrix->size * (size_t)matrix->size;
	struct search search = { .matrix = matrix,
				 .values = calloc(cells + 1, sizeof(*search.values)),
				 .stands_out = calloc(cells, sizeof(*search.stands_out)) };
	json_t *found = NULL;

	if (search.values && search.stands_out) {
		search.outliers = json_array();
		search.suspects = json_array();
		for (int group = 0; group < 2; group++) {
			search.is_shared_memory = group;
			find_pairs(&search, &metrics[0]);
			find_pairs(&search, &metrics[1]);
			find_ranks(&search);
		}
		found = json_pack("{so so}", "outliers", search.outliers, "suspects",
				  search.suspects);
	}
	free(search.values);
	free(search.stands_out);
	return found;
}

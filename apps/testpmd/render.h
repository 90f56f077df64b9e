/* The ways to print a report. */
#ifndef TESTPMD_RENDER_H
#define TESTPMD_RENDER_H

#include "report.h"

/* In the format that the options ask for. */
void render_report(const struct report *report, const struct options *options);

/* Adds one run of a series to its totals. */
void render_keep_run(struct report *totals, const struct report *run,
		     const struct options *options);

void render_text(const struct report *report, const struct options *options);
void render_sweep_row(const struct report *report, const struct options *options, bool is_first);

/* The caller owns the object. */
json_t *render_json(const struct report *report, const struct options *options);

/* Prints the object on one line, and frees it. */
void print_json(json_t *object);

#endif

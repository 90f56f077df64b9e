/* Finds the pairs that stand out, and the ranks that they point to. */
#ifndef TESTPMD_PAIRS_OUTLIERS_H
#define TESTPMD_PAIRS_OUTLIERS_H

#include "matrix.h"

/*
 * Returns an object with the arrays "outliers" and "suspects" of docs/testpmd.md, or NULL without
 * memory.
 */
json_t *outliers_find(const struct matrix *matrix);

#endif

/* 95% intervals: of two engines' scores on the same questions, and of one share. */
#ifndef VB_QUALITY_PAIRED_H
#define VB_QUALITY_PAIRED_H

#include <jansson.h>

/* Scores lie in [0, 1], and a question with NaN on either side is left out. Returns
 * {"difference", "low", "high", "pairs", "better", "worse"}: the mean of `scores` less `reference`
 * with its 95% interval, and counts of questions. Null if there is no pair. */
json_t *vb_paired_difference(const double *scores, const double *reference, size_t count);

/* The lower end of Wilson's interval for a `side` of -1, and the upper for 1. */
double vb_wilson_end(double successes, double tasks, int side);

#endif

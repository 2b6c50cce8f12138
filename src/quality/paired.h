/* Two engines' scores on the same questions. */
#ifndef VB_QUALITY_PAIRED_H
#define VB_QUALITY_PAIRED_H

#include <jansson.h>

/* Scores lie in [0, 1], and a question with NaN on either side is left out. Returns
 * {"difference", "low", "high", "pairs", "better", "worse"}: the mean of `scores` less `reference`
 * with its 95% interval, and counts of questions. Null if there is no pair. */
json_t *vb_paired_difference(const double *scores, const double *reference, size_t count);

#endif

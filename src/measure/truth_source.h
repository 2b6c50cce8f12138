/* Where a case's truth comes from: the user's file, the cache, or exact search. */
#ifndef VB_MEASURE_TRUTH_SOURCE_H
#define VB_MEASURE_TRUTH_SOURCE_H

#include "measure/dataset.h"
#include "measure/query_set.h"

/* Fills in `set->truth`, for the first queries of `vectors`. A file is checked by recomputing. */
bool vb_truth_obtain(struct vb_query_set *set, const struct vb_vectors *vectors,
                     const struct vb_case *spec, struct vb_error *error);

#endif

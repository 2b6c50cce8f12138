/* Truth and recall under a vb_filter, which may differ from query to query. */
#ifndef VB_EXACT_FILTERED_H
#define VB_EXACT_FILTERED_H

#include "data/filter.h"
#include "vecbench/truth.h"

/* vb_truth and vb_recall, with `filter` in place of the spec's own. It may be of any kind. */
bool vb_filtered_truth(const struct vb_matrix *base, const struct vb_matrix *queries,
                       const struct vb_truth_spec *spec, const struct vb_filter *filter,
                       struct vb_neighbors *truth, struct vb_error *error);
bool vb_filtered_recall(const struct vb_neighbors *answers, const struct vb_neighbors *truth,
                        const struct vb_recall_spec *spec, const struct vb_filter *filter,
                        struct vb_recall *recall, struct vb_error *error);

#endif

/* Truth on a GPU, with the same bytes as on the CPU. */
#ifndef VB_DEVICE_TRUTH_H
#define VB_DEVICE_TRUTH_H

#include "data/filter.h"
#include "vecbench/truth.h"

/* As vb_filtered_truth, for l2, ip and cosine, element types that float32 holds exactly, and one
 * filter for all queries. A base larger than the GPU's memory is searched a part at a time. */
bool vb_device_truth(const struct vb_matrix *base, const struct vb_matrix *queries,
                     const struct vb_truth_spec *spec, const struct vb_filter *filter,
                     struct vb_neighbors *truth, struct vb_error *error);

#endif

/* Truth on a GPU, with the same bytes as on the CPU. */
#ifndef VB_DEVICE_TRUTH_H
#define VB_DEVICE_TRUTH_H

#include "vecbench/truth.h"

/* A vb_block_device for l2, ip and cosine, and element types that float32 holds exactly. A block
 * larger than the GPU's memory is searched a part at a time. */
bool vb_device_truth(const struct vb_matrix *base, uint64_t first_row,
                     const struct vb_matrix *queries, const struct vb_truth_spec *spec,
                     struct vb_neighbors *truth, struct vb_error *error);

#endif

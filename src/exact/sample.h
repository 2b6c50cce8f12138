/* The few rows to which codes are fitted. */
#ifndef VB_EXACT_SAMPLE_H
#define VB_EXACT_SAMPLE_H

#include "vecbench/matrix.h"

enum {
    VB_SAMPLE_ROWS = 512
};

/* Evenly spaced rows as dense floats, normalised for cosine, without those far longer than the
 * rest: one outlier must not drag the fit away from everything else. There may be none left.
 * Release with free(). */
float *vb_take_sample(const struct vb_matrix *base, enum vb_metric metric, size_t wanted,
                      size_t *count, struct vb_error *error);

/* Whether a row is no nearer to the next than to one far away. Sorted or grouped rows are. */
bool vb_seems_shuffled(const struct vb_matrix *base);

void vb_sample_mean(const float *sample, size_t count, size_t dim, float *mean);

#endif

/* The directions in which a sample varies most, found a few at a time. They are close to
 * orthonormal, and nothing relies on how close. */
#ifndef VB_EXACT_DIRECTIONS_H
#define VB_EXACT_DIRECTIONS_H

#include "vecbench/matrix.h"

enum {
    VB_DIRECTION_STEP = 24 /* whole strips, and whole words of codes */
};

struct vb_directions {
    size_t dim, count;
    float *vectors, *covariance, *scratch;
    unsigned threads;
};

/* Rows of `sample` are centred, and of length 1 or 0. There is room for `most` directions. */
bool vb_directions_start(struct vb_directions *directions, const float *sample, size_t rows,
                         size_t dim, size_t most, unsigned threads, struct vb_error *error);

/* Appends VB_DIRECTION_STEP more. */
bool vb_directions_grow(struct vb_directions *directions, struct vb_error *error);

void vb_directions_free(struct vb_directions *directions);

/* Gives each row a length of 1, or less if it is too short to measure. */
void vb_normalise_rows(float *rows, size_t count, size_t dim);

/* out[i][j] = a[i] . b[j], over dense rows of `dim` floats. */
bool vb_row_products(const float *a, size_t a_rows, const float *b, size_t b_rows, size_t dim,
                     float *out, struct vb_error *error);

#endif

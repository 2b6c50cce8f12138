/* The answers: each operator's definition, in plain float64. */
#ifndef VB_OPS_REFERENCE_H
#define VB_OPS_REFERENCE_H

#include "ops/case.h"

/* Fills the case's answers, which are dense and float64 (for rearrange, of the source's type). The
 * bytes do not depend on `threads`.
 *
 * Where a choice of index is a tie, or so close that float32 could fairly go either way, that
 * row of answers[0] starts with NaN. */
bool vb_reference_compute(const struct vb_op_case *test, unsigned threads, struct vb_error *error);

struct vb_ranked {
    double value;
    int64_t index;
};

/* Puts the `wanted` largest of `count` values first in `ranked`, which has room for `count`.
 * Equal values keep their order. */
void vb_reference_rank(const double *values, int64_t count, int64_t wanted,
                       struct vb_ranked *ranked);

/* One row of a selecting operator. Each is false if the choice is too close to call. */
bool vb_reference_sample(const struct vb_attribute *attributes, const double *x, int64_t width,
                         struct vb_ranked *scratch, double *index);
bool vb_reference_top_softmax(const struct vb_attribute *attributes, const double *x, int64_t width,
                              struct vb_ranked *scratch, double *values, double *indices);
bool vb_reference_route(const struct vb_attribute *attributes, const double *x, const double *bias,
                        double *values, double *indices);

#endif

/* How hard a base is to search, judged by a few queries. docs/data.md defines the measures. */
#ifndef VB_EXACT_HARDNESS_H
#define VB_EXACT_HARDNESS_H

#include "vecbench/matrix.h"

struct vb_hardness_spec {
    const char *base;
    uint64_t rows;                   /* of the base: at least 2 */
    const struct vb_matrix *queries; /* NULL: rows of the base, each searched among the others */
    enum vb_metric metric;
    uint64_t k, sample;
};

/* What is undefined for this metric or these rows is NaN. */
struct vb_hardness {
    uint64_t queries;
    double intrinsic_dimension, relative_contrast, tied_share;
};

bool vb_measure_hardness(const struct vb_hardness_spec *spec, struct vb_hardness *hardness,
                         struct vb_error *error);

#endif

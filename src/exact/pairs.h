/* Distances between chosen queries and chosen rows, of a base in memory or in a file. */
#ifndef VB_EXACT_PAIRS_H
#define VB_EXACT_PAIRS_H

#include "exact/distance.h"
#include "vecbench/truth.h"

struct vb_any_base {
    const struct vb_matrix *matrix; /* or else: */
    const struct vb_base_file *file;
    uint64_t rows;
    enum vb_dtype dtype;
};

struct vb_pairing {
    uint64_t query;
    enum vb_metric metric;
    struct vb_scored row; /* its id is given; one that is no row of the base is infinitely far */
    double slack;         /* how far float32 arithmetic may misjudge the distance */
};

bool vb_score_pairs(const struct vb_any_base *base, const struct vb_matrix *queries,
                    struct vb_pairing *pairs, size_t count, struct vb_error *error);

static inline bool vb_is_row(const struct vb_any_base *base, int64_t id)
{
    return id >= 0 && (uint64_t)id < base->rows;
}

#endif

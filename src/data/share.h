/* Filters that pass a given number of rows. With one seed, a smaller uniform share is part of a
 * larger one, and a smaller skewed share lies about the same centres. */
#ifndef VB_DATA_SHARE_H
#define VB_DATA_SHARE_H

#include "vecbench/matrix.h"

enum {
    VB_SKEWED_ROW_BYTES = 16 /* of memory while the filter is made: a key for each category */
};

/* Each sets `count` bits of the zeroed `bits`, where count <= base->rows. */
bool vb_share_uniform(const struct vb_matrix *base, uint64_t count, uint64_t seed, uint8_t *bits,
                      struct vb_error *error);

/* A few categories, each of which holds the rows nearest to one row drawn at random. */
bool vb_share_skewed(const struct vb_matrix *base, enum vb_metric metric, uint64_t count,
                     uint64_t seed, uint8_t *bits, struct vb_error *error);

#endif

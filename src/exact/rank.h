/* Putting scored rows in order. */
#ifndef VB_EXACT_RANK_H
#define VB_EXACT_RANK_H

#include "exact/distance.h"

/* Sorts nearest first. `spare` has room for `count` rows, and `tally` for `count` + 1 numbers. */
void vb_rank(struct vb_scored *rows, size_t count, struct vb_scored *spare, uint32_t *tally);

/* Merges two ranked lists of k into `best`. `spare` has room for k rows. */
void vb_rank_merge(struct vb_scored *best, const struct vb_scored *other, size_t k,
                   struct vb_scored *spare);

/* A value with at least k of the `count` values up to it, and few more. Needs count >= k. */
float vb_cut_for(const float *values, size_t count, size_t k);

#endif

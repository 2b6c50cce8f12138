/* Stratified sampling, which keeps the rows' order: of N rows, pick i of n is drawn uniformly from
 * floor(N i / n) to floor(N (i + 1) / n) - 1. */
#ifndef VB_DATA_SAMPLE_H
#define VB_DATA_SAMPLE_H

#include "formats/rows.h"

/* The row that is pick number `pick` of `picks`, where pick < picks <= rows. */
uint64_t vb_sample_row(uint64_t rows, uint64_t picks, uint64_t pick, uint64_t seed);

/* Makes `row` a view of row `id`, which exists. Ids must not fall, and the same id keeps `row`. */
bool vb_read_row(struct vb_reader *reader, uint64_t id, struct vb_matrix *row,
                 struct vb_error *error);

struct vb_sampler {
    struct vb_reader *reader;
    uint64_t picks, seed, done;
    struct vb_matrix block;
};

/* Counts the rows of a reader that was just opened, and fails if they are fewer than `picks`. */
bool vb_sampler_start(struct vb_sampler *sampler, struct vb_reader *reader, uint64_t picks,
                      uint64_t seed, struct vb_error *error);

/* A view of the next picks, which are adjacent in the file from `first_row` on. None at the end. */
bool vb_sampler_next(struct vb_sampler *sampler, struct vb_matrix *rows, uint64_t *first_row,
                     struct vb_error *error);

#endif

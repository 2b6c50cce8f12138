/* The step that sketches add to a scan over codes: of a block of rows and a strip of queries, it
 * finds the pairs that their sketches cannot rule out, and sums those pairs' whole codes. */
#ifndef VB_EXACT_SIFT_H
#define VB_EXACT_SIFT_H

#include "exact/sketch.h"

enum {
    VB_MAX_SIEVE_BLOCK = 32
};

struct vb_sieve {
    const struct vb_exact_index *index;
    const struct vb_sketches *sketches;
    size_t block; /* the most panels that it holds */

    uint8_t *queries; /* each one's codes, vb_code_stride apart, padded with zeros by the caller */
    struct vb_sketch_strip *strips;

    /* The block in hand. Its rows count from 0. */
    size_t first, panels;
    uint64_t allowed[VB_MAX_SIEVE_BLOCK]; /* for the caller to fill in */
    uint8_t *rows;
    float *scale, *bias, max_norm, max_residual;

    struct vb_survivor *pairs; /* that survive */
    int32_t *sums;
};

/* Bytes of scratch for `count` queries. */
size_t vb_sieve_scratch(const struct vb_exact_index *index, size_t count);

/* `scratch` is aligned to 64 bytes. */
struct vb_sieve vb_sieve_lay_out(const struct vb_exact_index *index,
                                 const struct vb_sketches *sketches, size_t count, void *scratch);

void vb_sieve_sketch_queries(const struct vb_sieve *sieve, struct vb_shortlist *const *lists,
                             size_t count);

void vb_sieve_move(struct vb_sieve *sieve, size_t first, size_t panels);

/* Asks for one part of the next block. */
void vb_sieve_fetch_next(const struct vb_sieve *sieve, size_t part, size_t parts);

/* Sifts the block for the strip numbered `s`. Fails if so many pairs survive that whole tiles are
 * quicker. */
bool vb_sieve_sift(const struct vb_sieve *sieve, size_t s, const struct vb_strip *strip,
                   size_t *survivors);

#endif

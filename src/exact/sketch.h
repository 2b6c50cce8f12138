/* Sketches: codes projected on a few directions, which bound a product at a share of its cost.
 *
 * If the matrix P lengthens no vector, then I - P'P is a square, and Cauchy-Schwarz gives
 *   q.b <= Pq.Pb + sqrt(|q|^2 - |Pq|^2) sqrt(|b|^2 - |Pb|^2).
 * A sketch holds Px as one-byte codes, and that square root as its tail. What both sets of codes
 * lose is added to the tail. P affects speed, never the answer. */
#ifndef VB_EXACT_SKETCH_H
#define VB_EXACT_SKETCH_H

#include "exact/shortlist.h"

enum {
    VB_MAX_SKETCH = 504 /* directions */
};

/* P, as strips of codes. It suits any index of the same dimension. */
struct vb_basis {
    bool sought;  /* if so, and `count` is 0, sketches would not pay */
    size_t count; /* directions */
    struct vb_strip *strips;
};

/* Takes `count` nearly orthonormal directions, which it spoils. */
bool vb_basis_set(struct vb_basis *basis, float *directions, size_t count, size_t dim,
                  struct vb_error *error);
void vb_basis_free(struct vb_basis *basis);

/* The sketches of an index's rows, in panels. */
struct vb_sketches {
    const struct vb_basis *basis;
    uint8_t *codes;
    struct vb_sketch_terms *terms;
};

bool vb_sketches_build(struct vb_sketches *sketches, const struct vb_exact_index *index,
                       const struct vb_basis *basis, unsigned threads, struct vb_error *error);
void vb_sketches_free(struct vb_sketches *sketches);

/* Bytes between rows of codes that lie one after another, as unpack_panel leaves them. */
static inline size_t vb_code_stride(const struct vb_exact_index *index)
{
    return (index->words + 15) / 16 * 64;
}

/* What a pair that survives its sketches costs, in a tile's time for one dimension of one pair. */
static inline double vb_survivor_cost(const struct vb_exact_index *index)
{
    return 3.5 * (double)index->base.dim + 2200;
}

/* The share of a vector's length that its codes and its sketch usually lose between them. */
static inline float vb_usual_residual(const struct vb_exact_index *index)
{
    return index->lossless ? 1.0F / 160 : 1.0F / 70;
}

struct vb_query_sketch {
    float scale, tail;
    uint8_t codes[VB_MAX_SKETCH];
};

/* Sketches up to VB_PANEL queries from their codes, which lie vb_code_stride apart. */
void vb_sketch_queries(const struct vb_exact_index *index, const struct vb_basis *basis,
                       const uint8_t *codes, struct vb_shortlist *const *lists, size_t count,
                       struct vb_query_sketch *sketches);

#endif

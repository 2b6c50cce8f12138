/* The one blocked loop behind exact search's float32 scan, gemm and cdist: a sum between every
 * row of `a` and every row of `b`, handed over a tile at a time. It runs on the calling thread. */
#ifndef VB_KERNELS_BLOCKED_H
#define VB_KERNELS_BLOCKED_H

#include "kernels/kernels.h"

struct vb_operand {
    const void *data;
    size_t rows;
    ptrdiff_t row_stride, column_stride; /* in bytes */
    enum vb_dtype dtype;
    bool bfloat16;         /* with VB_FLOAT16: the other 16-bit float */
    const uint32_t *picks; /* NULL, or the stored row that stands in each place */
    size_t odd_depth;      /* 0, or the bfloat16 values in a row whose last pair lacks one */
};

struct vb_tile {
    size_t a_first, a_count; /* at most VB_STRIP */
    size_t b_first, b_count; /* at most VB_PANEL */
    const float *sums;       /* VB_PANEL to a row; those past b_count mean nothing */
    const float *squares;    /* the squared length of each row of b, or NULL if not asked for */
};

/* For VB_SUM_PAIR_PRODUCT, a column is two of the matrix's, and an operand passes for float32. A
 * transposed `b` stays bfloat16, with a pair's second line half a column_stride after its first.
 * For VB_SUM_DIFFERING_BITS, b is bytes, and a passes for float32. */
struct vb_blocked {
    enum vb_sum sum;
    float power;  /* for VB_SUM_POWERED_DIFFERENCE */
    bool squares; /* for VB_SUM_PRODUCT, unless b is transposed */
    size_t depth;
    struct vb_operand a, b;
    /* For any one row of `a`, tiles arrive in the order of `b`. */
    void (*finish)(void *context, const struct vb_tile *tile);
    void *context;
};

bool vb_blocked_run(const struct vb_blocked *job, struct vb_error *error);

#endif

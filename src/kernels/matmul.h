/* Matrix products and pairwise distances, in float32 arithmetic, on the blocked driver. */
#ifndef VB_KERNELS_MATMUL_H
#define VB_KERNELS_MATMUL_H

#include "kernels/kernels.h"

/* Strides count elements, and may be zero or negative. A batch stride of 0 shares a matrix. */
struct vb_strided {
    void *data; /* element (0, 0) of the first matrix */
    enum vb_real type;
    ptrdiff_t batch_stride, row_stride, column_stride;
};

struct vb_matmul {
    size_t batch, m, n, k;
    struct vb_strided a;   /* m x k */
    struct vb_strided b;   /* k x n for vb_gemm, n x k for vb_cdist */
    struct vb_strided out; /* m x n */
    unsigned threads;      /* at most; small jobs use fewer */
};

/* out = alpha * a b + beta * out. `out` is not read if beta is 0. Fails only for lack of memory. */
bool vb_gemm(const struct vb_matmul *job, float alpha, float beta, struct vb_error *error);

/* out[i][j] = the p-norm of a[i] - b[j], for p > 0 or infinity. */
bool vb_cdist(const struct vb_matmul *job, double p, struct vb_error *error);

#endif

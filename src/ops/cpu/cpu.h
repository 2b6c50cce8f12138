/* The built-in CPU kernels. Drivers cut a call into blocks or rows and share them among threads;
 * the loops that they call are written once, in *_body.h, and compiled per instruction set. */
#ifndef VB_OPS_CPU_CPU_H
#define VB_OPS_CPU_CPU_H

#include "kernels/kernels.h"
#include "ops/operators.h"

/* One operand's part of a block. Steps are in bytes. */
struct vb_plane {
    char *at;
    ptrdiff_t row_step, column_step;
};

/* The output's plane comes first. An absent operand's `at` is NULL. */
struct vb_block {
    struct vb_plane planes[VB_OPERATOR_OPERANDS];
    size_t rows, columns;
    bool stream; /* as for `move` */
};

/* Dense rows of one type, for the operators that work along the last axis. */
struct vb_batch {
    enum vb_element type;
    struct vb_plane y, x;
    size_t count, width;
    float *scratch; /* 2 * (width + VB_CPU_SLACK) */
    bool stream;    /* as for `move`; the rows of y then start on cache lines */
};

enum {
    VB_CPU_SLACK = 32 /* elements past the end of a scratch array that a kernel may use */
};

/* After a selection, the largest values and their indices, largest first and ties by index. Each
 * array has room for the row and VB_CPU_SLACK more. */
struct vb_selection {
    float *values, *spare_values;
    int32_t *indices, *spare_indices;
};

struct vb_cpu_kernels {
    /* Copies a block of `size`-byte elements between any layouts. With `stream` the output may
     * pass the caches by, and the thread must call end_stream when it has finished. */
    void (*move)(struct vb_plane to, struct vb_plane from, size_t rows, size_t columns, size_t size,
                 bool stream);
    void (*end_stream)(void);

    /* An elementwise operator on a block whose rows are dense. Cross-entropy without an output
     * returns the sum instead. */
    double (*map)(enum vb_op op, enum vb_element type, const struct vb_block *block, float value);

    void (*rms_norm)(const struct vb_batch *rows, const void *w, enum vb_element w_type,
                     float epsilon);
    /* The first row's last `masked` elements are hidden, and one fewer of each row after it. A row
     * with none hidden ends a matrix of `height` rows. */
    void (*softmax)(const struct vb_batch *rows, size_t masked, size_t height);
    void (*rope)(const struct vb_batch *heads, const void *sines, const void *cosines, bool halves);

    /* The sum of exp((x[i] - top) * scale), for F32, F16 and BF16, as are the next two. */
    double (*sum_exponentials)(const void *x, enum vb_element type, size_t count, float top,
                               float scale);
    void (*select_largest)(const void *x, enum vb_element type, size_t count, size_t wanted,
                           const struct vb_selection *selection);
    /* topkrouter's gates, and its scores with those of the dropped groups cleared. */
    void (*score_experts)(const void *x, enum vb_element type, const float *bias, float *gates,
                          float *scores);
    /* In place: exp(values[i] - top), with the difference scaled. Rounds `count` up to a vector. */
    void (*exponentials)(float *values, size_t count, float top, float scale);
};

extern const struct vb_cpu_kernels vb_cpu_scalar, vb_cpu_avx2, vb_cpu_avx512, vb_cpu_neon;

struct vb_cpu_call {
    const struct vb_cpu_kernels *kernels;
    const struct vb_operator *op;
    const struct vb_tensor *tensors;
    const struct vb_attribute *attributes;
    unsigned threads;
};

/* The drivers. No output is empty. Those with an `error` fail only for lack of memory. */
void vb_cpu_elementwise(const struct vb_cpu_call *call); /* and cross-entropy */
bool vb_cpu_by_rows(const struct vb_cpu_call *call, struct vb_error *error);
bool vb_cpu_top_k(const struct vb_cpu_call *call, struct vb_error *error);
bool vb_cpu_sample(const struct vb_cpu_call *call, struct vb_error *error);

/* What the drivers share. */

/* How many of the call's threads pay for work that moves about so many bytes. */
unsigned vb_cpu_threads(const struct vb_cpu_call *call, double bytes);

/* Splits `units` of work evenly, and returns the sum of what `work` returns. */
double vb_cpu_share(unsigned threads, size_t units,
                    double (*work)(const void *context, size_t first, size_t end),
                    const void *context);

/* Whether a call that touches so many bytes should stream its output, which would not stay cached.
 */
bool vb_cpu_should_stream(double bytes);

/* A row of `tensor` at `at`, or a dense copy of it in `spare` if it is strided. */
const void *vb_cpu_dense_row(const struct vb_cpu_call *call, const struct vb_tensor *tensor,
                             const void *at, void *spare);

/* For F32, F16 and BF16. */
static inline enum vb_real vb_cpu_real(enum vb_element type)
{
    return type == VB_ELEMENT_F32   ? VB_REAL_F32
           : type == VB_ELEMENT_F16 ? VB_REAL_F16
                                    : VB_REAL_BF16;
}

/* Where the last `axes` axes start, for the `index`th place along those before them. */
static inline char *vb_cpu_slice(const struct vb_tensor *tensor, int axes, size_t index)
{
    int64_t offset = 0;
    for (int d = tensor->rank - axes - 1; d >= 0; d--) {
        size_t size = (size_t)tensor->shape[d];
        offset += (int64_t)(d ? index % size : index) * tensor->strides[d];
        index = d ? index / size : 0;
    }
    return (char *)tensor->data + offset * (int64_t)vb_elements[tensor->type].size;
}

#endif

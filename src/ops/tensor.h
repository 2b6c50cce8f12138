/* Plain access to strided tensors, for the references and the checker. The tuned kernels use none
 * of its conversions or copies, so that a fault in one cannot hide a fault in the other. */
#ifndef VB_OPS_TENSOR_H
#define VB_OPS_TENSOR_H

#include <glib.h>

#include "vecbench/operator.h"

#define VB_MAX_TENSOR_BYTES (INT64_C(16) << 30) /* of its elements, and of its strided buffer */

/* Compiles a function's plain loops for wider vectors too. Every copy rounds alike. */
#if defined(__x86_64__) && __GNUC__ >= 12
#define VB_CLONED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VB_CLONED
#endif

enum {
    VB_TENSOR_CHUNK = 1024 /* elements that a loop converts at a time, on the stack */
};

struct vb_tolerance {
    double absolute, relative;
};

struct vb_element_info {
    const char *name, *long_name; /* "F32" as in test files, "float32" as in records */
    size_t size;
    bool is_float;
    uint32_t gguf_code;
    int infini_code;
    struct vb_tolerance tolerance;
};

extern const struct vb_element_info vb_elements[VB_ELEMENTS];

static inline int64_t vb_tensor_count(const struct vb_tensor *tensor)
{
    int64_t count = 1;
    for (int d = 0; d < tensor->rank; d++)
        count *= tensor->shape[d];
    return count;
}

/* The size and stride of an axis, where 1 is the last. A missing axis has size 1 and stride 0. */
static inline int64_t vb_size_from_end(const struct vb_tensor *tensor, int axis)
{
    return tensor->rank < axis ? 1 : tensor->shape[tensor->rank - axis];
}

static inline int64_t vb_stride_from_end(const struct vb_tensor *tensor, int axis)
{
    return tensor->rank < axis ? 0 : tensor->strides[tensor->rank - axis];
}

/* Rows run along the last axis. */
static inline int64_t vb_tensor_rows(const struct vb_tensor *tensor)
{
    int64_t rows = 1;
    for (int d = 0; d < tensor->rank - 1; d++)
        rows *= tensor->shape[d];
    return rows;
}

static inline bool vb_same_shape(const struct vb_tensor *a, const struct vb_tensor *b)
{
    return a->rank == b->rank && memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0;
}

/* Refuses a negative size, and more than VB_MAX_TENSOR_BYTES. Call it before any of the rest. */
bool vb_tensor_check_shape(const struct vb_tensor *tensor, struct vb_error *error);

/* Refuses strides that reach too far, or that put two stored elements in one place. */
bool vb_tensor_check_strides(const struct vb_tensor *tensor, struct vb_error *error);

void vb_tensor_set_dense_strides(struct vb_tensor *tensor);
bool vb_tensor_is_dense(const struct vb_tensor *tensor);

/* The same tensor as a test file holds it: dense, but still with stride 0 along broadcast axes. */
struct vb_tensor vb_tensor_as_stored(const struct vb_tensor *tensor);

/* The same memory with each broadcast axis cut to size 1. */
struct vb_tensor vb_tensor_unbroadcast(const struct vb_tensor *tensor);

/* The bytes of its distinct elements. */
size_t vb_tensor_stored_bytes(const struct vb_tensor *tensor);

/* The elements that its buffer needs, and the place of element (0, ..., 0) among them. */
int64_t vb_tensor_span(const struct vb_tensor *tensor, int64_t *origin);

/* `index` and `first` count elements in row-major order. Writing rounds to nearest even. */
void *vb_tensor_at(const struct vb_tensor *tensor, int64_t index);
void vb_tensor_read(const struct vb_tensor *tensor, int64_t first, int64_t count, double *values);
void vb_tensor_write(const struct vb_tensor *tensor, int64_t first, int64_t count,
                     const double *values);

/* Exact, for integer types; a float is truncated. */
int64_t vb_tensor_integer(const struct vb_tensor *tensor, int64_t index);

/* The shapes are equal. Equal types are copied bit for bit. */
void vb_tensor_copy(const struct vb_tensor *to, const struct vb_tensor *from);

/* "[13, 4]", as a value that lives until the end of the caller's statement. */
struct vb_list_text {
    char text[VB_MAX_RANK * 22 + 3];
};
struct vb_list_text vb_list_text(const int64_t *items, int count);
struct vb_list_text vb_position_text(const struct vb_tensor *tensor, int64_t index);

#endif

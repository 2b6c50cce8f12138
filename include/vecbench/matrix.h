/* Rows of vectors in memory, and lists of their nearest neighbours. */
#ifndef VECBENCH_MATRIX_H
#define VECBENCH_MATRIX_H

#include <stddef.h>
#include <stdint.h>

#include "vecbench/error.h"

enum vb_dtype {
    VB_FLOAT32,
    VB_FLOAT16,
    VB_FLOAT64,
    VB_UINT8,
    VB_INT8,
    VB_UINT16,
    VB_INT16,
    VB_UINT32,
    VB_INT32,
    VB_UINT64,
    VB_INT64,
};

enum vb_metric {
    VB_L2,      /* squared Euclidean distance */
    VB_IP,      /* inner product, largest first */
    VB_COSINE,  /* 1 - cos; a zero vector is at distance 1 from everything */
    VB_L1,      /* sum of absolute differences */
    VB_HAMMING, /* differing bits between rows of packed bytes */
};

struct vb_matrix {
    void *data;
    uint64_t rows;
    size_t dim;
    size_t stride; /* bytes from one row to the next */
    enum vb_dtype dtype;
    const char *name; /* the file, for messages; borrowed, and may be NULL */

    /* What vb_matrix_free releases. NULL in a view of memory that someone else owns. */
    void *mapping;
    size_t mapping_size;
};

/* For each query, k ids, nearest first. Where fewer rows qualify, ids are -1 and distances the
 * worst possible: infinity, or minus infinity for the inner product. */
struct vb_neighbors {
    uint64_t rows;
    size_t k;
    int64_t *ids;
    double *distances; /* NULL if the source has none */
};

VB_API size_t vb_dtype_size(enum vb_dtype dtype);
VB_API const char *vb_dtype_name(enum vb_dtype dtype); /* NumPy's name: "float32" */
VB_API const char *vb_metric_name(enum vb_metric metric);

/* Dense, zeroed and page-aligned. */
VB_API bool vb_matrix_alloc(struct vb_matrix *matrix, uint64_t rows, size_t dim,
                            enum vb_dtype dtype, struct vb_error *error);
VB_API void vb_matrix_free(struct vb_matrix *matrix);

VB_API bool vb_neighbors_alloc(struct vb_neighbors *neighbors, uint64_t rows, size_t k,
                               bool with_distances, struct vb_error *error);
VB_API void vb_neighbors_free(struct vb_neighbors *neighbors);

static inline bool vb_dtype_is_integer(enum vb_dtype dtype)
{
    return dtype >= VB_UINT8;
}

static inline void *vb_matrix_row(const struct vb_matrix *matrix, uint64_t row)
{
    return (char *)matrix->data + row * matrix->stride;
}

/* A view of `rows` rows from `first` on. */
static inline struct vb_matrix vb_matrix_slice(const struct vb_matrix *matrix, uint64_t first,
                                               uint64_t rows)
{
    struct vb_matrix view = *matrix;
    view.data = vb_matrix_row(matrix, first);
    view.rows = rows;
    view.mapping = NULL;
    view.mapping_size = 0;
    return view;
}

/* A filter is a bitset over the base: row i passes if bit i % 8 of byte i / 8 is set. */
static inline bool vb_filter_passes(const uint8_t *filter, uint64_t row)
{
    return (filter[row / 8] >> (row % 8)) & 1;
}

#endif

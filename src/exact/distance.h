/* The distance that defines truth, between one query and rows of a base. */
#ifndef VB_EXACT_DISTANCE_H
#define VB_EXACT_DISTANCE_H

#include "kernels/kernels.h"

enum {
    VB_MAX_SEARCH_DIM = 65536, /* sums of one-byte codes then fit 32 bits */
    VB_SHORT_ROW = 8
};

/* Smaller is nearer, so an inner product is negated. */
struct vb_scored {
    double distance;
    double rest; /* the part of an integer past 2^53 that `distance` cannot hold */
    int64_t id;
};

/* A query, ready to be scored. Its buffers belong to the caller. */
struct vb_probe {
    const struct vb_matrix *base;
    enum vb_metric metric;
    const void *stored; /* the query, and its type */
    enum vb_dtype dtype;
    const double *values; /* the query, widened */
    double *row_buffer;   /* room for a row; probes on one thread may share it */
    double length;
    bool wide_integers; /* sums may pass 2^53 */
};

/* Fails unless the metric can compare these queries with this base. */
bool vb_check_comparable(const struct vb_matrix *base, const struct vb_matrix *queries,
                         enum vb_metric metric, struct vb_error *error);
bool vb_check_searchable(const struct vb_matrix *matrix, enum vb_metric metric,
                         struct vb_error *error);

/* Fails on NaN, infinity and values too large to rank exactly. `first_id` numbers the rows. */
bool vb_check_row(const struct vb_matrix *matrix, uint64_t row, uint64_t first_id,
                  struct vb_error *error);

uint64_t vb_count_zero_rows(const struct vb_matrix *matrix);

/* `values` and `row_buffer` each have room for `dim` doubles. */
struct vb_probe vb_probe_make(const struct vb_matrix *base, enum vb_metric metric,
                              const struct vb_matrix *queries, uint64_t query, double *values,
                              double *row_buffer);

struct vb_scored vb_probe_score(const struct vb_probe *probe, uint64_t row);

/* The same distances, times `unit`. Short rows cost far less this way. */
void vb_probe_keys(const struct vb_probe *probe, const uint32_t *rows, size_t count, double unit,
                   float *keys);

static inline bool vb_has_short_rows(const struct vb_matrix *matrix)
{
    return matrix->dtype == VB_FLOAT32 && matrix->dim <= VB_SHORT_ROW;
}

/* The Euclidean length of a row of the base. */
double vb_probe_row_length(const struct vb_probe *probe, uint64_t row);

static inline bool vb_rounds_in_float32(enum vb_dtype dtype)
{
    return dtype != VB_FLOAT32 && vb_dtype_size(dtype) >= sizeof(float);
}

/* Asks for the start of a row; the hardware follows on from there. */
static inline void vb_prefetch_row(const struct vb_matrix *matrix, uint64_t row)
{
    size_t size = matrix->stride < 1024 ? matrix->stride : 1024;
    for (size_t at = 0; at < size; at += 64)
        __builtin_prefetch((const char *)vb_matrix_row(matrix, row) + at);
}

static inline bool vb_nearer(const struct vb_scored *a, const struct vb_scored *b)
{
    return a->distance < b->distance || (a->distance == b->distance && a->rest < b->rest);
}

/* Ties go to the lowest id. */
static inline bool vb_ranks_before(const struct vb_scored *a, const struct vb_scored *b)
{
    if (a->distance != b->distance)
        return a->distance < b->distance;
    return a->rest != b->rest ? a->rest < b->rest : a->id < b->id;
}

static inline const char *vb_matrix_label(const struct vb_matrix *matrix, const char *fallback)
{
    return matrix->name ? matrix->name : fallback;
}

#endif

/* Estimates of distance in float32, and the bound on their rounding. Keys are the distances
 * themselves, less 1 for cosine. Differences are taken before they are squared, so nothing cancels
 * far from the origin. */
#ifndef VB_EXACT_FLOATS_H
#define VB_EXACT_FLOATS_H

#include <math.h>

#include "exact/index.h"

/* Finite limits stay below this, so a sum that overflowed float32 is safely above them. */
#define VB_LARGEST_KEY 1e37F

/* A float32 sum of `dim` terms, in any order, is off by less than this share of their size. */
static inline float vb_sum_error(size_t dim)
{
    return (float)(dim + 16) * 0x1p-23F;
}

static inline float vb_floats_product(const float *a, const float *b, size_t dim)
{
    return vb_kernels()->float32_sum(VB_SUM_PRODUCT, a, b, dim);
}

/* A vector as float32, and its length: NaN if it is too long or too short for float32 sums. */
struct vb_floats {
    const float *values;
    float length;
};

/* Checks a row, as vb_check_row does. `buffer` has room for it. */
bool vb_floats_read(struct vb_floats *floats, const struct vb_matrix *matrix, uint64_t row,
                    uint64_t first_id, float *buffer, struct vb_error *error);

/* The same for up to VB_PANEL rows, of which only the lengths are wanted. Given their `squares`,
 * which may be NULL, ordinary rows need not be read. */
bool vb_floats_lengths(float *lengths, const float *squares, const struct vb_matrix *matrix,
                       uint64_t first, size_t count, uint64_t first_id, float *buffer,
                       struct vb_error *error);

/* A row's entry in index->weights. */
static inline float vb_floats_weight(float length, enum vb_metric metric)
{
    return metric == VB_IP || length == 0 ? length : 1 / length;
}

/* The factor that gives a vector unit length, for cosine. */
static inline float vb_floats_gain(struct vb_floats floats, enum vb_metric metric)
{
    return metric == VB_COSINE && floats.length > 0 ? 1 / floats.length : 1;
}

/* How a query's exact distances map to a scan's keys, and how far estimates may be off. */
struct vb_bound {
    double gain, offset; /* key = distance * gain + offset */
    float scale;
    float norm, residual, slack;
    bool lossless; /* estimates below 2^23 are the keys themselves */
};

struct vb_interval {
    float lower, upper;
};

enum vb_sum vb_floats_sum(enum vb_metric metric);
struct vb_bound vb_floats_bound(const struct vb_exact_index *index, const struct vb_probe *probe,
                                float length);

/* Where the key lies, given the float32 sum with a row and that row's entry in index->weights. */
static inline struct vb_interval vb_floats_interval(const struct vb_bound *bound,
                                                    enum vb_metric metric, float sum, float weight)
{
    float estimate = sum * bound->scale * (metric == VB_COSINE ? weight : 1);
    float error =
        estimate * bound->residual + bound->slack + (metric == VB_IP ? bound->norm * weight : 0);
    if (fabsf(estimate) + error < VB_LARGEST_KEY)
        return (struct vb_interval){estimate - error, estimate + error};
    return (struct vb_interval){-INFINITY, INFINITY};
}

#endif

#include "exact/distance.h"

#include <inttypes.h>
#include <math.h>

enum {
    ROWS_AHEAD = 3
};
static const double largest_real = 1e150;     /* squares and their sums stay finite */
static const double largest_integer = 0x1p32; /* sums of squares fit two doubles */

bool vb_check_searchable(const struct vb_matrix *matrix, enum vb_metric metric,
                         struct vb_error *error)
{
    const char *name = vb_matrix_label(matrix, "vectors");
    if ((unsigned)metric > VB_HAMMING || (unsigned)matrix->dtype > VB_INT64)
        return VB_BAD_USAGE(error, "%s: unknown metric or element type", name);
    if (matrix->dim < 1 || matrix->dim > VB_MAX_SEARCH_DIM)
        return VB_FAIL(error, "%s: rows have %zu dimensions; search takes 1 to %d", name,
                       matrix->dim, VB_MAX_SEARCH_DIM);
    if (metric == VB_HAMMING && vb_dtype_size(matrix->dtype) != 1)
        return VB_FAIL(error, "%s: hamming needs bits packed in bytes, but the values are %s", name,
                       vb_dtype_name(matrix->dtype));
    return true;
}

bool vb_check_comparable(const struct vb_matrix *base, const struct vb_matrix *queries,
                         enum vb_metric metric, struct vb_error *error)
{
    if (base->dim != queries->dim)
        return VB_FAIL(error, "%s: rows have %zu dimensions, but those of %s have %zu",
                       vb_matrix_label(queries, "queries"), queries->dim,
                       vb_matrix_label(base, "the base"), base->dim);
    return vb_check_searchable(base, metric, error) && vb_check_searchable(queries, metric, error);
}

bool vb_check_row(const struct vb_matrix *matrix, uint64_t row, uint64_t first_id,
                  struct vb_error *error)
{
    double largest = vb_dtype_is_integer(matrix->dtype) ? largest_integer : largest_real;
    const char *from = vb_matrix_row(matrix, row);
    double values[256];
    for (size_t done = 0, count = 0; done < matrix->dim; done += count) {
        count = matrix->dim - done < 256 ? matrix->dim - done : 256;
        vb_kernels()->to_float64(matrix->dtype, from + done * vb_dtype_size(matrix->dtype), values,
                                 count);
        for (size_t i = 0; i < count; i++)
            if (!(fabs(values[i]) <= largest))
                return VB_FAIL(error, "%s: row %" PRIu64 ", column %zu is %s",
                               vb_matrix_label(matrix, "vectors"), first_id + row, done + i,
                               isnan(values[i])   ? "NaN"
                               : isinf(values[i]) ? "infinite"
                               : largest == largest_real
                                   ? "beyond 1e150, too large to rank"
                                   : "beyond 2^32, too large to rank exactly");
    }
    return true;
}

uint64_t vb_count_zero_rows(const struct vb_matrix *matrix)
{
    size_t size = vb_dtype_size(matrix->dtype);
    uint64_t count = 0;
    for (uint64_t row = 0; row < matrix->rows; row++) {
        const char *values = vb_matrix_row(matrix, row);
        double value = 0;
        for (size_t i = 0; i < matrix->dim && value == 0; i++)
            vb_kernels()->to_float64(matrix->dtype, values + i * size, &value, 1);
        count += value == 0;
    }
    return count;
}

struct vb_probe vb_probe_make(const struct vb_matrix *base, enum vb_metric metric,
                              const struct vb_matrix *queries, uint64_t query, double *values,
                              double *row_buffer)
{
    const struct vb_kernels *kernels = vb_kernels();
    const void *stored = vb_matrix_row(queries, query);
    size_t base_size = vb_dtype_size(base->dtype), query_size = vb_dtype_size(queries->dtype);
    kernels->to_float64(queries->dtype, stored, values, base->dim);
    return (struct vb_probe){
        .base = base,
        .metric = metric,
        .stored = stored,
        .dtype = queries->dtype,
        .values = values,
        .row_buffer = row_buffer,
        .length = sqrt(kernels->float64_sum(VB_SUM_PRODUCT, values, values, VB_FLOAT64, base->dim)),
        .wide_integers = vb_dtype_is_integer(base->dtype) && vb_dtype_is_integer(queries->dtype) &&
                         (base_size > 2 || query_size > 2),
    };
}

static const double *widen_row(const struct vb_probe *probe, const void *row)
{
    if (probe->base->dtype == VB_FLOAT64)
        return row;
    vb_kernels()->to_float64(probe->base->dtype, row, probe->row_buffer, probe->base->dim);
    return probe->row_buffer;
}

static double sum_with_query(const struct vb_probe *probe, enum vb_sum sum, const void *row)
{
    const struct vb_matrix *base = probe->base;
    const struct vb_kernels *kernels = vb_kernels();
    bool same_type = base->dtype == probe->dtype;
    if (sum == VB_SUM_DIFFERING_BITS || (same_type && vb_dtype_size(base->dtype) == 1))
        return (double)kernels->byte_sum(sum, probe->stored, row, base->dtype == VB_INT8,
                                         base->dim);
    if (same_type && base->dtype == VB_FLOAT32)
        return kernels->float64_sum(sum, probe->stored, row, VB_FLOAT32, base->dim);
    return kernels->float64_sum(sum, probe->values, widen_row(probe, row), VB_FLOAT64, base->dim);
}

double vb_probe_row_length(const struct vb_probe *probe, uint64_t row)
{
    const struct vb_matrix *base = probe->base;
    const void *stored = vb_matrix_row(base, row);
    if (vb_dtype_size(base->dtype) == 1)
        return sqrt((double)vb_kernels()->byte_sum(VB_SUM_PRODUCT, stored, stored,
                                                   base->dtype == VB_INT8, base->dim));
    if (base->dtype == VB_FLOAT32)
        return sqrt(
            vb_kernels()->float64_sum(VB_SUM_PRODUCT, stored, stored, VB_FLOAT32, base->dim));
    const double *values = widen_row(probe, stored);
    return sqrt(vb_kernels()->float64_sum(VB_SUM_PRODUCT, values, values, VB_FLOAT64, base->dim));
}

static struct vb_scored score_wide_integers(const struct vb_probe *probe, uint64_t row)
{
    const double *values = widen_row(probe, vb_matrix_row(probe->base, row));
    __int128 total = 0;
    for (size_t i = 0; i < probe->base->dim; i++) {
        __int128 a = (int64_t)probe->values[i], b = (int64_t)values[i];
        total += probe->metric == VB_IP ? -a * b : (a - b) * (a - b);
    }
    double rounded = (double)total;
    return (struct vb_scored){rounded, (double)(total - (__int128)rounded), (int64_t)row};
}

static double cosine_distance(double product, double lengths)
{
    double distance = lengths == 0 ? 1 : 1 - product / lengths;
    return distance < 0 ? 0 : distance > 2 ? 2 : distance;
}

struct vb_scored vb_probe_score(const struct vb_probe *probe, uint64_t row)
{
    const void *stored = vb_matrix_row(probe->base, row);
    struct vb_scored scored = {.id = (int64_t)row};
    switch (probe->metric) {
    case VB_L2:
        scored.distance = sum_with_query(probe, VB_SUM_SQUARED_DIFFERENCE, stored);
        if (probe->wide_integers && scored.distance >= 0x1p53)
            return score_wide_integers(probe, row);
        break;
    case VB_IP:
        if (probe->wide_integers && probe->length * vb_probe_row_length(probe, row) >= 0x1p52)
            return score_wide_integers(probe, row);
        scored.distance = 0 - sum_with_query(probe, VB_SUM_PRODUCT, stored);
        break;
    case VB_COSINE:
        scored.distance = cosine_distance(sum_with_query(probe, VB_SUM_PRODUCT, stored),
                                          probe->length * vb_probe_row_length(probe, row));
        break;
    case VB_L1:
        scored.distance = sum_with_query(probe, VB_SUM_ABSOLUTE_DIFFERENCE, stored);
        break;
    case VB_HAMMING:
        scored.distance = sum_with_query(probe, VB_SUM_DIFFERING_BITS, stored);
    }
    return scored;
}

/* float64_sum's bits, for a constant `dim` of at most VB_SHORT_ROW. Vectors would take longer. */
static inline __attribute__((always_inline)) double short_sum(enum vb_sum sum, const double *a,
                                                              const double *b, size_t dim)
{
    double terms[VB_SHORT_ROW];
    for (size_t i = 0; i < dim; i++)
        terms[i] = sum == VB_SUM_PRODUCT ? a[i] * b[i] : (a[i] - b[i]) * (a[i] - b[i]);
#pragma GCC unroll 3
    for (size_t half = VB_SHORT_ROW / 2; half; half /= 2)
        for (size_t i = 0; i < half && i + half < dim; i++)
            terms[i] += terms[i + half];
    return terms[0];
}

static inline __attribute__((always_inline)) double short_distance(const struct vb_probe *probe,
                                                                   const float *stored, size_t dim)
{
    double row[VB_SHORT_ROW];
    for (size_t i = 0; i < dim; i++)
        row[i] = stored[i];
    if (probe->metric == VB_L2)
        return short_sum(VB_SUM_SQUARED_DIFFERENCE, probe->values, row, dim);
    double product = short_sum(VB_SUM_PRODUCT, probe->values, row, dim);
    if (probe->metric == VB_IP)
        return 0 - product;
    return cosine_distance(product, probe->length * sqrt(short_sum(VB_SUM_PRODUCT, row, row, dim)));
}

void vb_probe_keys(const struct vb_probe *probe, const uint32_t *rows, size_t count, double unit,
                   float *restrict keys)
{
    const struct vb_matrix *base = probe->base;
    if (!vb_has_short_rows(base) || probe->metric == VB_L1) {
        for (size_t i = 0, ahead = 0; i < count; i++) {
            for (; ahead < count && ahead < i + ROWS_AHEAD; ahead++)
                vb_prefetch_row(base, rows[ahead]);
            keys[i] = (float)(vb_probe_score(probe, rows[i]).distance * unit);
        }
        return;
    }
#pragma GCC unroll 8 /* a copy for each length */
    for (size_t dim = 1; dim <= VB_SHORT_ROW; dim++)
        if (dim == base->dim)
            for (size_t i = 0; i < count; i++)
                keys[i] = (float)(short_distance(probe, vb_matrix_row(base, rows[i]), dim) * unit);
}

#include "data/share.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "kernels/kernels.h"

enum {
    CATEGORIES = 4,
    FILTER_STREAM = 0x66696c74 /* apart from the streams that generate data with the same seed */
};

static uint64_t count_up_to(const uint32_t *keys, uint64_t rows, uint32_t limit)
{
    uint64_t count = 0;
    for (uint64_t row = 0; row < rows; row++)
        count += keys[row] <= limit;
    return count;
}

/* Passes the `count` rows with the lowest keys, which are below 2^31, among those that do not pass
 * yet. Ties go to the lowest row. */
static void pass_lowest(uint32_t *keys, uint64_t rows, uint64_t count, uint8_t *bits)
{
    for (uint64_t row = 0; row < rows; row++)
        if (vb_filter_passes(bits, row))
            keys[row] = UINT32_MAX;
    uint32_t low = 0, high = INT32_MAX;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (count_up_to(keys, rows, middle) >= count)
            high = middle;
        else
            low = middle + 1;
    }
    uint64_t ties = count - (low ? count_up_to(keys, rows, low - 1) : 0);
    for (uint64_t row = 0; row < rows; row++)
        if (keys[row] < low || (keys[row] == low && ties > 0)) {
            ties -= keys[row] == low;
            bits[row / 8] |= 1 << (row % 8);
        }
}

bool vb_share_uniform(const struct vb_matrix *base, uint64_t count, uint64_t seed, uint8_t *bits,
                      struct vb_error *error)
{
    g_autofree uint32_t *keys = vb_alloc(base->rows, sizeof *keys, error);
    if (!keys)
        return false;
    struct vb_random random = vb_random_stream(seed, FILTER_STREAM);
    for (uint64_t row = 0; row < base->rows; row++)
        keys[row] = vb_random_bits(&random) >> 33;
    pass_lowest(keys, base->rows, count, bits);
    return true;
}

static void widen_row(const struct vb_matrix *base, uint64_t row, bool unit_length, double *values)
{
    const struct vb_kernels *kernels = vb_kernels();
    kernels->to_float64(base->dtype, vb_matrix_row(base, row), values, base->dim);
    double square =
        unit_length ? kernels->float64_sum(VB_SUM_PRODUCT, values, values, VB_FLOAT64, base->dim)
                    : 0;
    double scale = square > 0 ? 1 / sqrt(square) : 1;
    for (size_t i = 0; unit_length && i < base->dim; i++)
        values[i] *= scale;
}

/* The float64 sums are those of truth, so that every machine picks the same rows. The bits of a
 * positive float sort as it does. */
static void measure_distances(const struct vb_matrix *base, const double *centres, bool unit_length,
                              uint32_t *keys)
{
    const struct vb_kernels *kernels = vb_kernels();
#pragma omp parallel
    {
        g_autofree double *values = g_new(double, base->dim);
#pragma omp for schedule(static)
        for (uint64_t row = 0; row < base->rows; row++) {
            widen_row(base, row, unit_length, values);
            for (size_t i = 0; i < CATEGORIES; i++) {
                float distance = fabsf((float)sqrt(
                    kernels->float64_sum(VB_SUM_SQUARED_DIFFERENCE, centres + i * base->dim, values,
                                         VB_FLOAT64, base->dim)));
                memcpy(&keys[i * base->rows + row], &distance, sizeof distance);
            }
        }
    }
}

bool vb_share_skewed(const struct vb_matrix *base, enum vb_metric metric, uint64_t count,
                     uint64_t seed, uint8_t *bits, struct vb_error *error)
{
    g_autofree uint32_t *keys = vb_alloc(base->rows, CATEGORIES * sizeof *keys, error);
    g_autofree double *centres = vb_alloc(base->dim, CATEGORIES * sizeof *centres, error);
    if (!keys || !centres)
        return false;
    struct vb_random random = vb_random_stream(seed, FILTER_STREAM);
    for (size_t i = 0; i < CATEGORIES; i++)
        widen_row(base, vb_random_below(&random, base->rows), metric == VB_COSINE,
                  centres + i * base->dim);
    measure_distances(base, centres, metric == VB_COSINE, keys);
    for (size_t i = 0; i < CATEGORIES; i++)
        pass_lowest(keys + i * base->rows, base->rows, (count + i) / CATEGORIES, bits);
    return true;
}

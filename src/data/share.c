#include "data/share.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "formats/ahead.h"
#include "kernels/kernels.h"

enum {
    CATEGORIES = VB_SKEWED_ROW_BYTES / sizeof(uint32_t),
    BLOCK_BYTES = 8 << 20,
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

static uint32_t next_key(struct vb_random *random)
{
    return vb_random_bits(random) >> 33;
}

/* pass_lowest for random keys, which are drawn anew in each of three passes rather than kept: two
 * find the halves of the last key that passes. */
bool vb_share_uniform(const struct vb_matrix *base, uint64_t count, uint64_t seed, uint8_t *bits,
                      struct vb_error *error)
{
    const size_t half_keys = 1 << 16;
    g_autofree uint64_t *tally = vb_alloc(half_keys, sizeof *tally, error);
    if (!tally)
        return false;
    uint32_t last = 0;
    for (int shift = 16; shift >= 0; shift -= 16) {
        struct vb_random random = vb_random_stream(seed, FILTER_STREAM);
        memset(tally, 0, half_keys * sizeof *tally);
        for (uint64_t row = 0; row < base->rows; row++) {
            uint32_t half = (next_key(&random) - last) >> shift;
            if (half < half_keys)
                tally[half]++;
        }
        for (size_t half = 0; tally[half] < count; last += 1U << shift)
            count -= tally[half++];
    }
    struct vb_random random = vb_random_stream(seed, FILTER_STREAM);
    for (uint64_t row = 0; row < base->rows; row++) {
        uint32_t key = next_key(&random);
        bool is_tie = key == last && count > 0;
        count -= is_tie;
        bits[row / 8] |= (key < last || is_tie) << (row % 8);
    }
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

struct skew {
    const struct vb_matrix *base;
    bool unit_length;
    double *centres;
    uint32_t *keys; /* of every row, for one category after another */
};

/* Shows rows of a base that is in memory, or else in its file. */
static bool visit_rows(const struct vb_matrix *base, uint64_t first, uint64_t end,
                       vb_block_visitor *visit, struct skew *skew, struct vb_error *error)
{
    if (base->data) {
        struct vb_matrix rows = vb_matrix_slice(base, first, end - first);
        return visit(skew, &rows, first, error);
    }
    VB_AUTO_READER reader = {0};
    uint64_t block_rows = BLOCK_BYTES / (base->dim * vb_dtype_size(base->dtype)) + 1;
    return vb_reader_open(&reader, base->name, VB_CONTENT_BASE, base->rows, error) &&
           vb_read_ahead(&reader, first, end, block_rows, visit, skew, error);
}

static bool take_centre(void *context, const struct vb_matrix *row, uint64_t number,
                        struct vb_error *error)
{
    (void)number, (void)error;
    const struct skew *skew = context;
    widen_row(row, 0, skew->unit_length, skew->centres);
    return true;
}

/* The float64 sums are those of truth, so that every machine picks the same rows. The bits of a
 * positive float sort as it does. */
static bool measure_distances(void *context, const struct vb_matrix *block, uint64_t first_row,
                              struct vb_error *error)
{
    (void)error;
    const struct skew *skew = context;
    const struct vb_kernels *kernels = vb_kernels();
#pragma omp parallel
    {
        g_autofree double *values = g_new(double, block->dim);
#pragma omp for schedule(static)
        for (uint64_t row = 0; row < block->rows; row++) {
            widen_row(block, row, skew->unit_length, values);
            for (size_t i = 0; i < CATEGORIES; i++) {
                float distance = fabsf((float)sqrt(
                    kernels->float64_sum(VB_SUM_SQUARED_DIFFERENCE, skew->centres + i * block->dim,
                                         values, VB_FLOAT64, block->dim)));
                memcpy(&skew->keys[i * skew->base->rows + first_row + row], &distance,
                       sizeof distance);
            }
        }
    }
    return true;
}

bool vb_share_skewed(const struct vb_matrix *base, enum vb_metric metric, uint64_t count,
                     uint64_t seed, uint8_t *bits, struct vb_error *error)
{
    g_autofree uint32_t *keys = vb_alloc(base->rows, VB_SKEWED_ROW_BYTES, error);
    g_autofree double *centres = vb_alloc(base->dim, CATEGORIES * sizeof *centres, error);
    if (!keys || !centres)
        return false;
    struct skew skew = {base, metric == VB_COSINE, centres, keys};
    struct vb_random random = vb_random_stream(seed, FILTER_STREAM);
    for (size_t i = 0; i < CATEGORIES; i++) {
        uint64_t row = vb_random_below(&random, base->rows);
        skew.centres = centres + i * base->dim;
        if (!visit_rows(base, row, row + 1, take_centre, &skew, error))
            return false;
    }
    skew.centres = centres;
    if (!visit_rows(base, 0, base->rows, measure_distances, &skew, error))
        return false;
    for (size_t i = 0; i < CATEGORIES; i++)
        pass_lowest(keys + i * base->rows, base->rows, (count + i) / CATEGORIES, bits);
    return true;
}

#include "exact/directions.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "exact/floats.h"
#include "kernels/matmul.h"

enum {
    STEP = VB_DIRECTION_STEP,
    ITERATIONS = 3,
    BAND = 3 * VB_PANEL /* rows of the covariance that one product fills */
};

static struct vb_strided by_rows(const float *values, size_t width)
{
    return (struct vb_strided){(float *)values, VB_REAL_F32, 0, (ptrdiff_t)width, 1};
}

static struct vb_strided by_columns(const float *values, size_t width)
{
    return (struct vb_strided){(float *)values, VB_REAL_F32, 0, 1, (ptrdiff_t)width};
}

bool vb_row_products(const float *a, size_t a_rows, const float *b, size_t b_rows, size_t dim,
                     float *out, struct vb_error *error)
{
    const struct vb_matmul job = {
        1, a_rows, b_rows, dim, by_rows(a, dim), by_columns(b, dim), by_rows(out, b_rows), 1};
    return vb_gemm(&job, 1, 0, error);
}

void vb_normalise_rows(float *rows, size_t count, size_t dim)
{
    for (float *row = rows; row < rows + count * dim; row += dim)
        vb_kernels()->blend(row, 1 / sqrtf(vb_floats_product(row, row, dim) + FLT_MIN), NULL, 0,
                            row, dim);
}

bool vb_directions_start(struct vb_directions *directions, const float *sample, size_t rows,
                         size_t dim, size_t most, unsigned threads, struct vb_error *error)
{
    float *memory = vb_alloc((most + dim + 2 * (size_t)STEP) * dim, sizeof(float), error);
    if (!memory)
        return false;
    float *covariance = memory + most * dim;
    *directions =
        (struct vb_directions){dim, 0, memory, covariance, covariance + dim * dim, threads};
    for (size_t first = 0; first < dim; first += BAND) {
        struct vb_strided columns = by_columns(sample + first, dim);
        const struct vb_matmul band = {1,
                                       dim - first < BAND ? dim - first : BAND,
                                       dim - first,
                                       rows,
                                       columns,
                                       by_rows(sample + first, dim),
                                       by_rows(covariance + first * (dim + 1), dim),
                                       threads};
        if (!vb_gemm(&band, 1 / (float)rows, 0, error))
            return false;
    }
    for (size_t i = 0; i < dim; i++) {
        covariance[i * (dim + 1)] += 1e-5F; /* a sample of low rank still yields new directions */
        for (size_t j = 0; j < i / BAND * BAND; j++)
            covariance[i * dim + j] = covariance[j * dim + i];
    }
    return true;
}

/* Makes `block` orthonormal, and orthogonal to the directions found so far. */
static bool orthonormalise(const struct vb_directions *directions, float *block,
                           struct vb_error *error)
{
    size_t dim = directions->dim, count = directions->count;
    float *overlaps = directions->scratch + STEP * dim;
    const struct vb_matmul removal = {1,
                                      STEP,
                                      dim,
                                      count,
                                      by_rows(overlaps, count),
                                      by_rows(directions->vectors, dim),
                                      by_rows(block, dim),
                                      1};
    if (count && (!vb_row_products(block, STEP, directions->vectors, count, dim, overlaps, error) ||
                  !vb_gemm(&removal, -1, 1, error)))
        return false;
    for (float *row = block; row < block + STEP * dim; row += dim) {
        for (const float *earlier = block; earlier < row; earlier += dim)
            vb_kernels()->blend(earlier, -vb_floats_product(row, earlier, dim), row, 1, row, dim);
        vb_normalise_rows(row, 1, dim);
    }
    return true;
}

bool vb_directions_grow(struct vb_directions *directions, struct vb_error *error)
{
    size_t dim = directions->dim;
    float *block = directions->vectors + directions->count * dim, *before = directions->scratch;
    struct vb_random random = vb_random_stream(1, directions->count);
    for (size_t i = 0; i < STEP * dim; i++)
        block[i] = (float)vb_random_unit(&random) - 0.5F;
    const struct vb_matmul stretch = {1,
                                      STEP,
                                      dim,
                                      dim,
                                      by_rows(before, dim),
                                      by_rows(directions->covariance, dim),
                                      by_rows(block, dim),
                                      directions->threads};
    for (int i = 0; i < ITERATIONS; i++) {
        memcpy(before, block, STEP * dim * sizeof *block);
        if (!vb_gemm(&stretch, 1, 0, error) || !orthonormalise(directions, block, error))
            return false;
    }
    if (!orthonormalise(directions, block, error)) /* for what rounding left the first time */
        return false;
    directions->count += STEP;
    return true;
}

void vb_directions_free(struct vb_directions *directions)
{
    free(directions->vectors);
    *directions = (struct vb_directions){0};
}

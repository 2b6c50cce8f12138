#include "exact/floats.h"

#include <string.h>

/* Between these lengths no square or product of float32 values overflows, and what underflows is
 * too small to matter. */
static const float shortest = 1e-12F, longest = 1e15F;
static const float unchecked = 0x1p31F; /* no value of a row this short is too large to rank */

bool vb_floats_read(struct vb_floats *floats, const struct vb_matrix *matrix, uint64_t row,
                    uint64_t first_id, float *buffer, struct vb_error *error)
{
    const void *values = vb_matrix_row(matrix, row);
    if (matrix->dtype != VB_FLOAT32) {
        vb_kernels()->to_float32(matrix->dtype, values, buffer, matrix->dim);
        values = buffer;
    }
    float length = sqrtf(vb_floats_product(values, values, matrix->dim));
    *floats = (struct vb_floats){values, length >= shortest && length <= longest ? length : NAN};
    if (length < shortest) {
        const uint8_t *bytes = vb_matrix_row(matrix, row);
        size_t size = matrix->dim * vb_dtype_size(matrix->dtype);
        if (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0)
            floats->length = 0;
    }
    return length <= unchecked || vb_check_row(matrix, row, first_id, error);
}

bool vb_floats_lengths(float *lengths, const float *squares, const struct vb_matrix *matrix,
                       uint64_t first, size_t count, uint64_t first_id, float *buffer,
                       struct vb_error *error)
{
    if (squares) {
        const struct vb_kernels *kernels = vb_kernels();
        kernels->root(squares, 2, lengths, count);
        if (kernels->count_up_to(lengths, count, shortest) == 0 &&
            kernels->count_up_to(lengths, count, unchecked) == count)
            return true;
    }
    for (size_t i = 0; i < count; i++) {
        struct vb_floats floats;
        if (!vb_floats_read(&floats, matrix, first + i, first_id, buffer, error))
            return false;
        lengths[i] = floats.length;
    }
    return true;
}

enum vb_sum vb_floats_sum(enum vb_metric metric)
{
    return metric == VB_L2        ? VB_SUM_SQUARED_DIFFERENCE
           : metric == VB_HAMMING ? VB_SUM_DIFFERING_BITS
           : metric == VB_L1      ? VB_SUM_ABSOLUTE_DIFFERENCE
                                  : VB_SUM_PRODUCT;
}

struct vb_bound vb_floats_bound(const struct vb_exact_index *index, const struct vb_probe *probe,
                                float length)
{
    if (index->metric == VB_HAMMING)
        return (struct vb_bound){.gain = 1, .scale = 1, .lossless = true};
    float sum_error = vb_sum_error(index->base.dim);
    struct vb_bound bound = {.gain = 1, .scale = 1, .slack = 1e-32F /* what underflows */};
    if (index->metric == VB_IP) {
        bound.scale = -1;
        bound.norm = 2 * sum_error * length;
    } else if (index->metric == VB_COSINE) {
        bound.offset = -1;
        bound.scale = length == 0 ? 0 : -1 / length;
        bound.slack = 3 * sum_error;
    } else {
        bound.residual = sum_error;
        if (vb_rounds_in_float32(probe->dtype) || vb_rounds_in_float32(index->base.dtype)) {
            /* Narrowing moves each vector by up to 2^-24 of its length, and a row is no longer
             * than the query plus their distance. For l2, 2xy <= 2^-12 x^2 + 2^12 y^2. */
            bound.residual += 0x1p-11F;
            bound.slack += index->metric == VB_L2
                               ? 0x1p-33F * length * length
                               : 0x1p-22F * sqrtf((float)index->base.dim) * length;
        }
    }
    return bound;
}

#include "formats/format.h"

#include "base/matrix.h"

bool vb_dtype_from_kind(char kind, size_t size, enum vb_dtype *dtype)
{
    for (enum vb_dtype candidate = 0; vb_dtype_names[candidate]; candidate++)
        if (vb_dtype_kind(candidate) == kind && vb_dtype_size(candidate) == size) {
            *dtype = candidate;
            return true;
        }
    return false;
}

void vb_layout_set_shape(struct vb_layout *layout, const uint64_t *extents, size_t axes)
{
    /* Sizes saturate, so that the reader's limits refuse them. */
    layout->rows = axes > 1 ? MIN(extents[0], VB_UNKNOWN - 1) : 1;
    layout->dim = 1;
    for (size_t axis = axes > 1; axis < axes; axis++)
        if (__builtin_mul_overflow(layout->dim, extents[axis], &layout->dim))
            layout->dim = UINT64_MAX;
}

bool vb_layout_alloc_block(const struct vb_layout *layout, struct vb_matrix *block,
                           struct vb_error *error)
{
    const size_t block_bytes = (size_t)256 << 10;
    size_t stride = MAX(vb_layout_stride(layout), 1);
    return vb_matrix_alloc(block, MAX(block_bytes / stride, 1), stride, VB_UINT8, error);
}

void vb_swap_bytes(void *values, uint64_t count, enum vb_dtype dtype)
{
    size_t size = vb_dtype_size(dtype);
    for (uint16_t *value = values; size == sizeof *value && count; count--, value++)
        *value = __builtin_bswap16(*value);
    for (uint32_t *value = values; size == sizeof *value && count; count--, value++)
        *value = __builtin_bswap32(*value);
    for (uint64_t *value = values; size == sizeof *value && count; count--, value++)
        *value = __builtin_bswap64(*value);
}

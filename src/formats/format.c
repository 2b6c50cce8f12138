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

uint64_t vb_layout_block_rows(const struct vb_layout *layout)
{
    const size_t block_bytes = (size_t)256 << 10;
    return MAX(block_bytes / MAX(vb_layout_stride(layout), 1), 1);
}

bool vb_layout_alloc_rows(const struct vb_layout *layout, uint64_t rows, struct vb_matrix *block,
                          struct vb_error *error)
{
    if (!vb_matrix_alloc(block, rows, vb_layout_stride(layout), VB_UINT8, error))
        return false;
    block->data = (char *)block->data + layout->prefix;
    block->dim = layout->dim;
    block->dtype = layout->dtype;
    return true;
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

#include <glib.h>
#include <inttypes.h>

#include "base/hash_state.h"
#include "formats/values.h"

struct vb_hasher {
    XXH3_state_t *state;
    struct vb_matrix shape;
};

struct vb_hasher *vb_hasher_new(void)
{
    struct vb_hasher *hasher = g_new0(struct vb_hasher, 1);
    hasher->state = vb_hash_state_new();
    XXH3_64bits_reset(hasher->state);
    return hasher;
}

void vb_hasher_add(struct vb_hasher *hasher, const struct vb_matrix *block)
{
    size_t row_size = block->dim * vb_dtype_size(block->dtype);
    if (block->stride == row_size)
        XXH3_64bits_update(hasher->state, block->data, block->rows * row_size);
    else
        for (uint64_t row = 0; row < block->rows; row++)
            XXH3_64bits_update(hasher->state, vb_matrix_row(block, row), row_size);
    hasher->shape.rows += block->rows;
    hasher->shape.dim = block->dim;
    hasher->shape.dtype = block->dtype;
}

/* The shape comes last, because a stream's length is known only at its end. */
uint64_t vb_hasher_finish(struct vb_hasher *hasher)
{
    char shape[64];
    int length = snprintf(shape, sizeof shape, "%" PRIu64 "x%zu %s", hasher->shape.rows,
                          hasher->shape.dim, vb_dtype_name(hasher->shape.dtype));
    XXH3_64bits_update(hasher->state, shape, length);
    uint64_t hash = XXH3_64bits_digest(hasher->state);
    XXH3_freeState(hasher->state);
    g_free(hasher);
    return hash;
}

uint64_t vb_matrix_hash(const struct vb_matrix *matrix)
{
    struct vb_hasher *hasher = vb_hasher_new();
    vb_hasher_add(hasher, matrix);
    return vb_hasher_finish(hasher);
}

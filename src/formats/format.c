#include "formats/format.h"

#include "base/matrix.h"

static const char *const usual_names[][7] = {
    [VB_CONTENT_BASE] = {"train", "base", "dataset", "xb"},
    [VB_CONTENT_QUERIES] = {"test", "query", "queries", "xq"},
    [VB_CONTENT_ANY] = {"train", "base", "dataset", "xb"},
    [VB_CONTENT_NEIGHBORS] = {"neighbors", "neighbors_id", "indices", "groundtruth", "gt"},
};

static bool suits(enum vb_content content, const char *name)
{
    for (size_t other = 0; content != VB_CONTENT_ANY && other < G_N_ELEMENTS(usual_names); other++)
        if (g_strv_contains(usual_names[other], name))
            return g_strv_contains(usual_names[content], name);
    return true;
}

bool vb_pick_part(const struct vb_file_name *file, const char *wanted, const char *what,
                  const char *const *names, size_t count, size_t *picked, struct vb_error *error)
{
    const size_t longest_list = 1000;
    const char *const *sought =
        wanted ? (const char *const[]){wanted, NULL} : usual_names[file->content];
    size_t found = 0;
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        if (g_strv_contains(sought, names[i]))
            found++, *picked = i;
        if (list->len < longest_list)
            g_string_append_printf(list, "%s%s", i ? ", " : "", names[i]);
    }
    if (!wanted && count == 1 && suits(file->content, names[0]))
        found = 1, *picked = 0;
    if (found == 1)
        return true;
    if (!count)
        return VB_FAIL(error, "%s: has no %s", file->path, what);
    if (wanted)
        return VB_BAD_USAGE(error, "%s: has no %s '%s'; write %s:NAME with one of: %s", file->path,
                            what, wanted, file->path, list->str);
    return VB_BAD_USAGE(error, "%s: which %s is meant? Write %s:NAME with one of: %s", file->path,
                        what, file->path, list->str);
}

bool vb_pick_array(struct vb_file_name *file, const GPtrArray *names, size_t *picked,
                   struct vb_error *error)
{
    if (!vb_pick_part(file, file->dataset, "array of numbers", (const char *const *)names->pdata,
                      names->len, picked, error))
        return false;
    if (!file->dataset && names->len > 1)
        file->dataset = g_strdup(names->pdata[*picked]);
    return true;
}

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
    layout->axes = axes;
    for (size_t axis = axes > 1; axis < axes; axis++)
        if (__builtin_mul_overflow(layout->dim, extents[axis], &layout->dim))
            layout->dim = UINT64_MAX;
}

bool vb_layout_takes(const struct vb_layout *layout, uint64_t bytes)
{
    uint64_t size = 0;
    return !__builtin_mul_overflow(layout->rows, layout->dim, &size) &&
           !__builtin_mul_overflow(size, vb_dtype_size(layout->dtype), &size) && size == bytes;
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

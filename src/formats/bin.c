/* big-ann, DiskANN and cuVS files: the row count and the dimension, as two uint32 or two uint64,
 * then the values. A truth file holds int32 ids, and may add a float32 distance for each. */
#include <string.h>

#include "formats/rows.h"

/* No published set has more rows, and floats from 0.005 up are larger when read as integers. */
static const int32_t largest_likely_id = 1000000000;

static bool size_agrees(uint64_t size, uint64_t header_size, uint64_t rows, uint64_t dim,
                        size_t value_size)
{
    uint64_t bytes = 0;
    return size >= header_size && !__builtin_mul_overflow(rows, dim, &bytes) &&
           !__builtin_mul_overflow(bytes, value_size, &bytes) && bytes == size - header_size;
}

static bool has_wide_header(const struct vb_source *source, size_t value_size)
{
    uint64_t wide[2];
    memcpy(wide, source->head, sizeof wide);
    /* Below 2^32 rows the narrow reading gives a dimension of 0. Above, only the size tells. */
    return source->head_size >= sizeof wide &&
           (wide[0] <= UINT32_MAX ||
            size_agrees(source->size, sizeof wide, wide[0], wide[1], value_size));
}

static bool head_looks_like_ids(const struct vb_source *source, uint64_t offset)
{
    for (int32_t id; offset + sizeof id <= source->head_size; offset += sizeof id) {
        memcpy(&id, source->head + offset, sizeof id);
        if (id < -1 || id > largest_likely_id)
            return false;
    }
    return true;
}

/* Only the size says whether distances follow the ids. */
static bool find_distances(struct vb_reader *reader, struct vb_error *error)
{
    struct vb_source *source = &reader->source;
    struct vb_layout *layout = &reader->layout;
    if (source->size == VB_UNKNOWN && source->regular) {
        if (!vb_source_seek(source, VB_UNKNOWN, error))
            return false;
        source->size = source->position;
    }
    layout->embedded = layout->has_distances =
        layout->rows && size_agrees(source->size, layout->offset, layout->rows, layout->dim,
                                    sizeof(int32_t) + sizeof(float));
    bool bare = !reader->file.suffix->typed;
    layout->is_truth = layout->has_distances || bare;
    if (bare && reader->file.content == VB_CONTENT_ANY && !layout->has_distances &&
        !(size_agrees(source->size, layout->offset, layout->rows, layout->dim, sizeof(int32_t)) &&
          head_looks_like_ids(source, layout->offset)))
        return VB_FAIL(error,
                       "%s: is not a whole big-ann truth file, and its name gives no element type; "
                       "vectors need a suffix such as .fbin or .u8bin (a link will do)",
                       reader->name);
    return true;
}

static bool read_header(struct vb_reader *reader, struct vb_error *error)
{
    const struct vb_source *source = &reader->source;
    struct vb_layout *layout = &reader->layout;
    uint32_t narrow[2];
    if (source->head_size < sizeof narrow)
        return VB_FAIL(error, "%s: the header is truncated: expected 8 bytes, found %zu",
                       reader->name, source->head_size);
    memcpy(narrow, source->head, sizeof narrow);
    uint64_t extents[2] = {narrow[0], narrow[1]};
    layout->offset = sizeof narrow;
    if (has_wide_header(source, vb_dtype_size(layout->dtype))) {
        memcpy(extents, source->head, sizeof extents);
        layout->offset = sizeof extents;
    }
    vb_layout_set_shape(layout, extents, 2);
    return layout->dtype != VB_INT32 || find_distances(reader, error);
}

static bool write_header(struct vb_writer *writer, struct vb_error *error)
{
    struct vb_layout *layout = &writer->layout;
    if (!writer->file.suffix->typed)
        layout->dtype = VB_INT32;
    uint64_t wide[2] = {layout->rows, layout->dim};
    uint32_t narrow[2] = {layout->rows, layout->dim};
    return layout->rows > UINT32_MAX ? vb_sink_write(&writer->sink, wide, sizeof wide, error)
                                     : vb_sink_write(&writer->sink, narrow, sizeof narrow, error);
}

const struct vb_format vb_format_bin = {
    .name = "bin", .read_header = read_header, .write_header = write_header};

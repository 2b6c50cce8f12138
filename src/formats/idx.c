/* MNIST's IDX, all big-endian: two zeros, a type code, the number of axes, and a uint32 for each.
 */
#include <string.h>

#include "formats/rows.h"

static const struct {
    uint8_t code;
    enum vb_dtype dtype;
} types[] = {{0x08, VB_UINT8}, {0x09, VB_INT8},    {0x0B, VB_INT16},
             {0x0C, VB_INT32}, {0x0D, VB_FLOAT32}, {0x0E, VB_FLOAT64}};

static bool read_header(struct vb_reader *reader, struct vb_error *error)
{
    const uint8_t *head = reader->source.head;
    struct vb_layout *layout = &reader->layout;
    size_t type = 0, axes = head[3];
    while (type < G_N_ELEMENTS(types) && types[type].code != head[2])
        type++;
    if (head[0] || head[1] || type == G_N_ELEMENTS(types) || !axes)
        return VB_FAIL(error, "%s: is not an IDX file", reader->name);
    layout->dtype = types[type].dtype;
    layout->big_endian = true;
    layout->offset = (1 + axes) * sizeof(uint32_t);
    if (layout->offset > reader->source.head_size)
        return VB_FAIL(error, "%s: the header is truncated", reader->name);

    uint64_t extents[UINT8_MAX] = {0, 1}; /* one axis, as in a file of labels, is one column */
    for (size_t axis = 0; axis < axes; axis++) {
        uint32_t extent = 0;
        memcpy(&extent, head + (1 + axis) * sizeof extent, sizeof extent);
        extents[axis] = GUINT32_FROM_BE(extent);
    }
    vb_layout_set_shape(layout, extents, MAX(axes, 2));
    return true;
}

static bool write_header(struct vb_writer *writer, struct vb_error *error)
{
    struct vb_layout *layout = &writer->layout;
    if (layout->rows > UINT32_MAX)
        return VB_FAIL(error, "%s: IDX holds fewer than 2^32 rows", writer->file.path);
    if (layout->dtype == VB_FLOAT16)
        layout->dtype = VB_FLOAT32;
    size_t type = 0;
    while (type < G_N_ELEMENTS(types) && types[type].dtype != layout->dtype)
        type++;
    if (type == G_N_ELEMENTS(types)) { /* the integer types that IDX lacks */
        layout->dtype = VB_INT32;
        return write_header(writer, error);
    }
    layout->big_endian = true;
    uint32_t header[] = {GUINT32_TO_BE(types[type].code << 8 | 2), GUINT32_TO_BE(layout->rows),
                         GUINT32_TO_BE(layout->dim)};
    return vb_sink_write(&writer->sink, header, sizeof header, error);
}

const struct vb_format vb_format_idx = {
    .name = "idx", .read_header = read_header, .write_header = write_header};

/* fvecs, ivecs, bvecs and cvecs: no header; each row is an int32 dimension, then its values. */
#include <string.h>

#include "formats/rows.h"

static bool read_header(struct vb_reader *reader, struct vb_error *error)
{
    struct vb_layout *layout = &reader->layout;
    int32_t dim = 0;
    layout->prefix = sizeof dim;
    if (!reader->source.head_size)
        return true;
    if (reader->source.head_size < sizeof dim)
        return VB_FAIL(error, "%s: row 0 is truncated: the file has only %zu bytes", reader->name,
                       reader->source.head_size);
    memcpy(&dim, reader->source.head, sizeof dim);
    if (dim < 1 || dim > VB_MAX_DIM)
        return VB_FAIL(error, "%s: row 0 has %d dimensions, expected 1 to %d", reader->name, dim,
                       VB_MAX_DIM);
    layout->dim = dim;
    layout->rows = VB_UNKNOWN;
    return true;
}

static bool write_header(struct vb_writer *writer, struct vb_error *error)
{
    (void)error;
    writer->layout.prefix = sizeof(int32_t);
    return true;
}

const struct vb_format vb_format_vecs = {
    .name = "vecs", .read_header = read_header, .write_header = write_header};

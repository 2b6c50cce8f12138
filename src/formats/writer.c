#include <inttypes.h>
#include <string.h>

#include "formats/hdf5.h"
#include "formats/rows.h"

static bool set_shape(struct vb_writer *writer, const struct vb_matrix *shape,
                      struct vb_error *error)
{
    writer->position = 0;
    writer->layout =
        (struct vb_layout){.rows = shape->rows, .dim = shape->dim, .dtype = shape->dtype};
    if (shape->dim > VB_MAX_DIM || (shape->rows && !shape->dim))
        return VB_FAIL(error, "%s: cannot write rows of %zu dimensions, only of 1 to %d",
                       writer->file.path, shape->dim, VB_MAX_DIM);
    /* Whatever the type and the prefix turn out to be, the size must not overflow. */
    if (shape->rows != VB_UNKNOWN && shape->rows > INT64_MAX / sizeof(double) / (shape->dim + 1))
        return VB_FAIL(error, "%s: %" PRIu64 " rows are more than a file can hold",
                       writer->file.path, shape->rows);
    return true;
}

/* The prefixes are written once: filling the rows leaves them alone. */
bool vb_writer_alloc_rows(const struct vb_writer *writer, uint64_t rows, struct vb_matrix *block,
                          struct vb_error *error)
{
    int32_t dim = (int32_t)writer->layout.dim;
    if (!vb_layout_alloc_rows(&writer->layout, rows, block, error))
        return false;
    for (uint64_t row = 0; writer->layout.prefix && row < rows; row++)
        memcpy((char *)vb_matrix_row(block, row) - sizeof dim, &dim, sizeof dim);
    block->name = writer->file.path;
    return true;
}

static bool start_array(struct vb_writer *writer, struct vb_error *error)
{
    const struct vb_layout *layout = &writer->layout;
    /* The kernel caches a file in pieces as large as its writes, and each piece has a fixed cost.
     */
    const size_t buffer_bytes = (size_t)2 << 20;
    uint64_t buffer_rows = buffer_bytes / MAX(vb_layout_stride(layout), 1) + 1;
    /* Just under that size no huge pages are used, which cost a small file more than they save. */
    if (buffer_rows > 2 && layout->rows < 16 * buffer_rows)
        buffer_rows -= 2;
    vb_matrix_free(&writer->buffer);
    return (layout->rows == VB_UNKNOWN ||
            vb_sink_reserve(&writer->sink, layout->rows * vb_layout_stride(layout), error)) &&
           vb_writer_alloc_rows(writer, buffer_rows, &writer->buffer, error);
}

bool vb_writer_open(struct vb_writer *writer, const char *name, enum vb_content content,
                    const struct vb_matrix *shape, struct vb_error *error)
{
    *writer = (struct vb_writer){0};
    struct vb_file_name *file = &writer->file;
    if (!vb_file_name_parse(file, name, content, true, error) || !set_shape(writer, shape, error))
        return false;
    g_assert(shape->rows != VB_UNKNOWN || file->suffix->format == &vb_format_vecs);
    if (file->suffix->typed)
        writer->layout.dtype = file->suffix->dtype;
    return vb_sink_open(&writer->sink, file->path, file->gzip, error) &&
           file->suffix->format->write_header(writer, error) && start_array(writer, error);
}

static bool write_records(struct vb_writer *writer, const struct vb_matrix *block, uint64_t rows,
                          struct vb_error *error)
{
    if (writer->encoder) {
        struct vb_matrix part = vb_matrix_slice(block, 0, rows);
        return !rows || writer->encoder->write(writer, &part, error);
    }
    if (writer->layout.big_endian)
        vb_swap_bytes(block->data, rows * block->dim, block->dtype);
    return vb_sink_write(&writer->sink, (char *)block->data - writer->layout.prefix,
                         rows * block->stride, error);
}

static bool flush(struct vb_writer *writer, struct vb_error *error)
{
    uint64_t rows = writer->buffered;
    writer->buffered = 0;
    return write_records(writer, &writer->buffer, rows, error);
}

bool vb_writer_put_own(struct vb_writer *writer, const struct vb_matrix *block,
                       struct vb_error *error)
{
    writer->position += block->rows;
    return flush(writer, error) && write_records(writer, block, block->rows, error);
}

static bool end_array(struct vb_writer *writer, struct vb_error *error)
{
    g_assert(writer->layout.rows == VB_UNKNOWN || writer->position == writer->layout.rows);
    return flush(writer, error) && (writer->file.suffix->format != &vb_format_hdf5 ||
                                    vb_hdf5_drop_stale_truth(writer, error));
}

bool vb_writer_next_array(struct vb_writer *writer, const char *dataset,
                          const struct vb_matrix *shape, struct vb_error *error)
{
    if (!end_array(writer, error) || !set_shape(writer, shape, error))
        return false;
    if (writer->file.suffix->format == &vb_format_hdf5) {
        g_free(writer->file.dataset);
        writer->file.dataset = g_strdup(dataset);
        if (!vb_format_hdf5.write_header(writer, error))
            return false;
    }
    return start_array(writer, error);
}

/* Whether whole blocks of these rows are already the file's bytes. */
static bool needs_no_copy(const struct vb_writer *writer, const struct vb_matrix *rows)
{
    const struct vb_layout *layout = &writer->layout;
    return rows->rows == writer->buffer.rows && rows->dtype == layout->dtype &&
           rows->stride == writer->buffer.stride && !layout->prefix && !layout->big_endian;
}

bool vb_writer_put(struct vb_writer *writer, const struct vb_matrix *block, uint64_t first_row,
                   struct vb_error *error)
{
    for (uint64_t done = 0; done < block->rows;) {
        uint64_t rows = MIN(block->rows - done, writer->buffer.rows - writer->buffered);
        struct vb_matrix from = vb_matrix_slice(block, done, rows);
        uint64_t row = first_row + done;
        done += rows;
        if (needs_no_copy(writer, &from)) {
            if (!vb_matrix_check_finite(&from, row, error) ||
                !vb_writer_put_own(writer, &from, error))
                return false;
            continue;
        }
        struct vb_matrix to = vb_matrix_slice(&writer->buffer, writer->buffered, rows);
        if (!vb_convert_rows(&from, row, &to, &writer->conversion, error))
            return false;
        writer->position += rows;
        writer->buffered += rows;
        if (writer->buffered == writer->buffer.rows && !flush(writer, error))
            return false;
    }
    return true;
}

bool vb_writer_finish(struct vb_writer *writer, struct vb_error *error)
{
    return end_array(writer, error) && (writer->encoder ? writer->encoder->finish(writer, error)
                                                        : vb_sink_finish(&writer->sink, error));
}

bool vb_writer_commit(struct vb_writer *writer, struct vb_error *error)
{
    return vb_writer_finish(writer, error) && vb_output_commit(&writer->sink.output, error);
}

void vb_writer_close(struct vb_writer *writer)
{
    if (writer->encoder)
        writer->encoder->close(writer->encoder);
    writer->encoder = NULL;
    vb_sink_close(&writer->sink);
    vb_file_name_free(&writer->file);
    vb_matrix_free(&writer->buffer);
}

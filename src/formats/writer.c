#include <inttypes.h>
#include <string.h>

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
    uint64_t size = 0;
    if (shape->rows != VB_UNKNOWN &&
        (__builtin_mul_overflow(shape->rows, vb_layout_stride(&writer->layout), &size) ||
         size > INT64_MAX))
        return VB_FAIL(error, "%s: %" PRIu64 " rows are more than a file can hold",
                       writer->file.path, shape->rows);
    return true;
}

/* The prefixes are written once: conversion leaves them alone. */
static bool start_buffer(struct vb_writer *writer, struct vb_error *error)
{
    vb_matrix_free(&writer->buffer);
    if (!vb_layout_alloc_block(&writer->layout, &writer->buffer, error))
        return false;
    int32_t dim = (int32_t)writer->layout.dim;
    for (uint64_t row = 0; writer->layout.prefix && row < writer->buffer.rows; row++)
        memcpy(vb_matrix_row(&writer->buffer, row), &dim, sizeof dim);
    return true;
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
           file->suffix->format->write_header(writer, error) && start_buffer(writer, error);
}

static bool flush(struct vb_writer *writer, struct vb_error *error)
{
    uint64_t rows = writer->buffered;
    writer->buffered = 0;
    if (writer->layout.big_endian)
        vb_swap_bytes(writer->buffer.data, rows * writer->layout.dim, writer->layout.dtype);
    return vb_sink_write(&writer->sink, writer->buffer.data, rows * writer->buffer.stride, error);
}

static bool end_array(struct vb_writer *writer, struct vb_error *error)
{
    g_assert(writer->layout.rows == VB_UNKNOWN || writer->position == writer->layout.rows);
    return flush(writer, error);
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
    return start_buffer(writer, error);
}

bool vb_writer_put(struct vb_writer *writer, const struct vb_matrix *block, uint64_t first_row,
                   struct vb_error *error)
{
    const struct vb_layout *layout = &writer->layout;
    for (uint64_t done = 0; done < block->rows;) {
        uint64_t rows = MIN(block->rows - done, writer->buffer.rows - writer->buffered);
        struct vb_matrix from = vb_matrix_slice(block, done, rows);
        struct vb_matrix to = vb_matrix_slice(&writer->buffer, writer->buffered, rows);
        to.data = (char *)to.data + layout->prefix;
        to.dim = layout->dim;
        to.dtype = layout->dtype;
        to.name = writer->file.path;
        if (!vb_convert_rows(&from, first_row + done, &to, &writer->conversion, error))
            return false;
        done += rows;
        writer->position += rows;
        writer->buffered += rows;
        if (writer->buffered == writer->buffer.rows && !flush(writer, error))
            return false;
    }
    return true;
}

bool vb_writer_finish(struct vb_writer *writer, struct vb_error *error)
{
    return end_array(writer, error) && vb_sink_finish(&writer->sink, error);
}

bool vb_writer_commit(struct vb_writer *writer, struct vb_error *error)
{
    return vb_writer_finish(writer, error) && vb_output_commit(&writer->sink.output, error);
}

void vb_writer_close(struct vb_writer *writer)
{
    vb_sink_close(&writer->sink);
    vb_file_name_free(&writer->file);
    vb_matrix_free(&writer->buffer);
}

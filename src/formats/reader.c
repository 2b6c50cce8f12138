#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/matrix.h"
#include "formats/reader_map.h"
#include "formats/reader_threads.h"
#include "formats/shards.h"

/* The bytes that the header promises. False if they are beyond any file. */
static bool promised_size(const struct vb_layout *layout, uint64_t rows, uint64_t *size)
{
    return !__builtin_mul_overflow(rows, vb_layout_stride(layout), size) &&
           !__builtin_add_overflow(*size, layout->offset, size) && *size <= INT64_MAX;
}

static bool refuse_size(const struct vb_reader *reader, uint64_t size, struct vb_error *error)
{
    const struct vb_layout *layout = &reader->layout;
    size_t stride = vb_layout_stride(layout);
    uint64_t whole_rows = (size - MIN(size, layout->offset)) / stride;
    if (layout->prefix)
        return VB_FAIL(error, "%s: row %" PRIu64 " is truncated: it has %" PRIu64 " of %zu bytes",
                       reader->name, whole_rows, size % stride, stride);
    g_autofree char *place = whole_rows < layout->rows && !layout->column_major
                                 ? g_strdup_printf(": it is truncated at row %" PRIu64, whole_rows)
                                 : NULL;
    return VB_FAIL(error,
                   "%s: the header says %" PRIu64 " rows of %" PRIu64
                   " %s values, which take %" PRIu64 " bytes, but the file has %" PRIu64 "%s",
                   reader->name, layout->rows, layout->dim, vb_dtype_name(layout->dtype),
                   layout->offset + layout->rows * stride, size, place ? place : "");
}

/* `records` holds `size` bytes of a vecs file, from the start of row `first_row`. */
static bool check_prefixes(const struct vb_reader *reader, const char *records, size_t size,
                           uint64_t first_row, struct vb_error *error)
{
    size_t stride = vb_layout_stride(&reader->layout);
    int32_t dim = 0;
    for (size_t at = 0; reader->layout.prefix && at + sizeof dim <= size; at += stride) {
        memcpy(&dim, records + at, sizeof dim);
        if (dim != (int32_t)reader->dim)
            return VB_FAIL(error, "%s: row %" PRIu64 " has %d dimensions, expected %zu",
                           reader->name, first_row + at / stride, dim, reader->dim);
    }
    return true;
}

static bool check_shape(const struct vb_reader *reader, struct vb_error *error)
{
    const struct vb_layout *layout = &reader->layout;
    uint64_t size = 0;
    if (layout->dim > VB_MAX_DIM || (layout->rows && !layout->dim))
        return VB_FAIL(error, "%s: the header says %" PRIu64 " dimensions, expected 1 to %d",
                       reader->name, layout->dim, VB_MAX_DIM);
    if (layout->rows != VB_UNKNOWN && !promised_size(layout, layout->rows, &size))
        return VB_FAIL(error, "%s: the header says %" PRIu64 " rows, more than a file can hold",
                       reader->name, layout->rows);
    return true;
}

/* Sets reader->rows from the header and the size, which must agree on the rows to be read. */
static bool settle_rows(struct vb_reader *reader, struct vb_error *error)
{
    const struct vb_layout *layout = &reader->layout;
    uint64_t size = reader->source.size;
    size_t stride = vb_layout_stride(layout);
    if (layout->rows == VB_UNKNOWN) {
        /* An odd size has two causes, a ragged row and a cut: reading will tell which. */
        bool whole = size != VB_UNKNOWN && (size % stride == 0 || size / stride >= reader->limit);
        reader->rows = whole ? MIN(size / stride, reader->limit) : VB_UNKNOWN;
        return whole || size == VB_UNKNOWN || vb_reader_count(reader, error);
    }
    if (!layout->rows)
        return layout->embedded || reader->source.head_size <= layout->offset ||
               VB_FAIL(error, "%s: the header says 0 rows, but data follows it", reader->name);
    reader->rows = MIN(layout->rows, reader->limit);
    uint64_t needed =
        layout->offset + (layout->column_major ? layout->rows : reader->rows) * stride;
    uint64_t promised = layout->offset + layout->rows * stride;
    return size == VB_UNKNOWN || (size >= needed && (size <= promised || layout->embedded)) ||
           refuse_size(reader, size, error);
}

static bool open_rows(struct vb_reader *reader, struct vb_error *error)
{
    struct vb_layout *layout = &reader->layout;
    if (!check_shape(reader, error))
        return false;
    reader->dim = layout->dim;
    reader->dtype = layout->dtype;
    if (reader->decoder) {
        reader->rows = layout->rows == VB_UNKNOWN ? VB_UNKNOWN : MIN(layout->rows, reader->limit);
        return true;
    }
    return vb_source_seek(&reader->source, layout->offset, error) && settle_rows(reader, error);
}

bool vb_reader_open(struct vb_reader *reader, const char *name, enum vb_content content,
                    uint64_t max_rows, struct vb_error *error)
{
    *reader = (struct vb_reader){.name = name, .limit = max_rows ? max_rows : VB_UNKNOWN};
    g_auto(GStrv) shards = vb_shards_find(name, content, error);
    if (!shards || !vb_file_name_parse(&reader->file, shards[0], content, false, error))
        return false;
    if (shards[1])
        return vb_shards_open(reader, shards, error) && open_rows(reader, error);
    if (!vb_source_open(&reader->source, reader->file.path, reader->file.gzip, error))
        return false;
    bool looks_packed = memcmp(reader->source.head, "\x1f\x8b\x08", 3) == 0;
    reader->layout.dtype = reader->file.suffix->dtype;
    if (reader->file.suffix->format->read_header(reader, error) && open_rows(reader, error))
        return true;
    if (!reader->file.gzip && looks_packed)
        return VB_FAIL(error, "%s: is gzip data, but its name does not end with .gz", name);
    return false;
}

void vb_reader_close(struct vb_reader *reader)
{
    if (reader->decoder)
        reader->decoder->close(reader->decoder);
    vb_source_close(&reader->source);
    vb_file_name_free(&reader->file);
    vb_matrix_free(&reader->buffer);
    vb_matrix_free(&reader->columns);
    *reader = (struct vb_reader){0};
}

static struct vb_matrix view_records(const struct vb_reader *reader, void *records, uint64_t rows)
{
    return (struct vb_matrix){.data = (char *)records + reader->layout.prefix,
                              .rows = rows,
                              .dim = reader->dim,
                              .stride = vb_layout_stride(&reader->layout),
                              .dtype = reader->dtype,
                              .name = reader->name};
}

/* After a stream's last row: its end is where gzip keeps the checksum, and nothing may follow. */
static bool check_end(struct vb_reader *reader, struct vb_error *error)
{
    struct vb_source *source = &reader->source;
    uint64_t end = source->position;
    return source->size != VB_UNKNOWN ||
           (vb_source_seek(source, VB_UNKNOWN, error) &&
            (source->position == end || refuse_size(reader, source->position, error)));
}

/* Reads rows as the file has them. Lowers `*rows` at the end of a file of unknown length. */
static bool read_records(struct vb_reader *reader, void *records, uint64_t *rows,
                         struct vb_error *error)
{
    size_t stride = vb_layout_stride(&reader->layout), size = *rows * stride, got = 0;
    if (!vb_source_read(&reader->source, records, size, &got, error)) {
        size_t length = strlen(error->message);
        snprintf(error->message + length, sizeof error->message - length, " near row %" PRIu64,
                 reader->position + got / stride);
        return false;
    }
    if (!check_prefixes(reader, records, got, reader->position, error))
        return false;
    if (got < size && (got % stride || reader->rows != VB_UNKNOWN))
        return refuse_size(reader, reader->source.position, error);
    *rows = got / stride;
    return reader->position + *rows != reader->layout.rows || check_end(reader, error);
}

/* Maps rows of a plain file. */
static bool map_records(const struct vb_reader *reader, uint64_t first, uint64_t rows,
                        struct vb_matrix *matrix, struct vb_error *error)
{
    uint64_t offset = reader->layout.offset + first * vb_layout_stride(&reader->layout);
    size_t page = sysconf(_SC_PAGESIZE), lead = offset % page;
    size_t size = lead + rows * vb_layout_stride(&reader->layout);
    /* One call maps pages far faster than faults do, but a file that does not stay in memory would
     * be read twice. */
    bool stays = size / page < (size_t)sysconf(_SC_PHYS_PAGES) / 4;
    char *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED | (stays ? MAP_POPULATE : 0),
                         reader->source.fd, (off_t)(offset - lead));
    if (mapping == MAP_FAILED)
        return VB_FAIL_ERRNO(error, reader->name, "map");
    *matrix = view_records(reader, mapping + lead, rows);
    matrix->mapping = mapping;
    matrix->mapping_size = size;
    return true;
}

/* A row of a Fortran array is spread over the whole file, so a stream is unpacked into memory. */
static bool load_columns(struct vb_reader *reader, struct vb_error *error)
{
    uint64_t rows = reader->layout.rows;
    if (vb_source_is_plain(&reader->source))
        return map_records(reader, 0, rows, &reader->columns, error);
    uint64_t position = reader->position;
    reader->position = 0;
    bool ok = vb_matrix_alloc(&reader->columns, rows, reader->dim, reader->dtype, error) &&
              read_records(reader, reader->columns.data, &rows, error);
    reader->position = position;
    return ok;
}

static inline void gather_columns(const struct vb_reader *reader, char *values, uint64_t rows,
                                  size_t size)
{
    const uint64_t tile = 32;
    const char *columns = (char *)reader->columns.data + reader->position * size;
    for (uint64_t first = 0; first < rows; first += tile)
        for (size_t column = 0; column < reader->dim; column++)
            for (uint64_t row = first; row < MIN(rows, first + tile); row++)
                memcpy(values + (row * reader->dim + column) * size,
                       columns + (column * reader->layout.rows + row) * size, size);
}

static bool read_columns(struct vb_reader *reader, void *values, uint64_t rows,
                         struct vb_error *error)
{
    if (!reader->columns.data && !load_columns(reader, error))
        return false;
    g_assert(reader->columns.data);
    size_t size = vb_dtype_size(reader->dtype);
    if (size == sizeof(float)) /* a constant size makes each copy one instruction */
        gather_columns(reader, values, rows, sizeof(float));
    else
        gather_columns(reader, values, rows, size);
    return true;
}

/* Reads up to `*rows` rows, at the layout's stride and in this machine's byte order. */
static bool read_rows(struct vb_reader *reader, void *records, uint64_t *rows,
                      struct vb_error *error)
{
    *rows = MIN(*rows, MIN(reader->rows, reader->limit) - reader->position);
    if (!*rows)
        return true;
    uint64_t wanted = *rows;
    bool ok = reader->decoder               ? reader->decoder->read(reader, records, rows, error)
              : reader->layout.column_major ? read_columns(reader, records, *rows, error)
                                            : read_records(reader, records, rows, error);
    if (ok && reader->layout.big_endian)
        vb_swap_bytes(records, *rows * reader->dim, reader->dtype);
    reader->position += *rows;
    if (ok && *rows < wanted)
        reader->rows = reader->position;
    return ok;
}

/* A decoder has a cost for each call, and may share a block among threads. */
static uint64_t block_rows(const struct vb_reader *reader)
{
    const size_t decoded_bytes = (size_t)2 << 20;
    return reader->decoder ? MAX(decoded_bytes / MAX(vb_layout_stride(&reader->layout), 1), 1)
                           : vb_layout_block_rows(&reader->layout);
}

bool vb_reader_next(struct vb_reader *reader, uint64_t max_rows, struct vb_matrix *block,
                    struct vb_error *error)
{
    if (!reader->buffer.data &&
        !vb_layout_alloc_rows(&reader->layout, block_rows(reader), &reader->buffer, error))
        return false;
    uint64_t rows = max_rows ? MIN(max_rows, reader->buffer.rows) : reader->buffer.rows;
    if (!read_rows(reader, reader->buffer.mapping, &rows, error))
        return false;
    *block = view_records(reader, reader->buffer.mapping, rows);
    return true;
}

bool vb_reader_fill(struct vb_reader *reader, void *values, uint64_t *rows, struct vb_error *error)
{
    if (!reader->layout.prefix) /* the file's rows are dense too, so they are read in place */
        return read_rows(reader, values, rows, error);
    size_t size = reader->dim * vb_dtype_size(reader->dtype);
    uint64_t done = 0;
    for (struct vb_matrix block = {.rows = 1}; block.rows && done < *rows;) {
        if (!vb_reader_next(reader, *rows - done, &block, error))
            return false;
        for (uint64_t row = 0; row < block.rows; row++)
            memcpy((char *)values + done++ * size, vb_matrix_row(&block, row), size);
    }
    *rows = done;
    return true;
}

/* Passes over rows of a plain file. */
static bool jump(struct vb_reader *reader, uint64_t rows, struct vb_error *error)
{
    const struct vb_layout *layout = &reader->layout;
    reader->position += rows;
    return vb_source_seek(&reader->source,
                          layout->offset + reader->position * vb_layout_stride(layout), error);
}

bool vb_reader_skip(struct vb_reader *reader, uint64_t rows, struct vb_error *error)
{
    if (reader->decoder || reader->layout.column_major) {
        reader->position += rows;
        return true;
    }
    if (vb_source_is_plain(&reader->source) && (!reader->layout.prefix || reader->skips_unseen))
        return jump(reader, rows, error);
    for (struct vb_matrix block = {.rows = 1}; rows && block.rows; rows -= block.rows)
        if (!vb_reader_next(reader, rows, &block, error))
            return false;
    return true;
}

bool vb_reader_count(struct vb_reader *reader, struct vb_error *error)
{
    if (reader->rows != VB_UNKNOWN)
        return true;
    if (reader->decoder) {
        bool ok = reader->decoder->count(reader, &reader->rows, error);
        reader->rows = MIN(reader->rows, reader->limit);
        return ok;
    }
    if (!vb_reader_skip(reader, VB_UNKNOWN, error))
        return false;
    reader->rows = reader->position;
    reader->position = 0;
    return vb_source_seek(&reader->source, 0, error);
}

bool vb_reader_guess_count(struct vb_reader *reader)
{
    if (reader->rows != VB_UNKNOWN || reader->limit != VB_UNKNOWN || reader->decoder)
        return false;
    uint64_t size = vb_source_guess_size(&reader->source),
             stride = vb_layout_stride(&reader->layout);
    if (!size || size % stride)
        return false;
    reader->rows = reader->layout.rows = size / stride;
    return true;
}

/* Doubles the room in a matrix from vb_matrix_alloc, moving pages and not bytes. */
static bool grow(struct vb_matrix *matrix, struct vb_error *error)
{
    void *data =
        mremap(matrix->mapping, matrix->mapping_size, 2 * matrix->mapping_size, MREMAP_MAYMOVE);
    if (data == MAP_FAILED)
        return VB_FAIL(error, "%s: out of memory after %" PRIu64 " rows", matrix->name,
                       matrix->rows);
    matrix->data = matrix->mapping = data;
    matrix->mapping_size *= 2;
    return true;
}

/* Appends the next block to a dense matrix, and gives its place there. */
static bool append_block(struct vb_reader *reader, struct vb_matrix *matrix,
                         struct vb_matrix *block, struct vb_error *error)
{
    uint64_t first = reader->position, rows = MIN(block_rows(reader), reader->rows - first);
    while (matrix->mapping_size && (first + rows) * matrix->stride > matrix->mapping_size)
        if (!grow(matrix, error))
            return false;
    bool ok = vb_reader_fill(reader, vb_matrix_row(matrix, first), &rows, error);
    *block = vb_matrix_slice(matrix, first, rows);
    matrix->rows = reader->position;
    return ok;
}

bool vb_reader_load(struct vb_reader *reader, struct vb_matrix *matrix, struct vb_error *error)
{
    /* Only a mapping can grow, so rows of unknown number must not start in the heap. */
    uint64_t enough_to_grow = VB_LEAST_MAPPED_BYTES / MAX(reader->dim, 1) + 1;
    uint64_t rows = reader->rows == VB_UNKNOWN ? enough_to_grow : reader->rows;
    if (!vb_matrix_alloc(matrix, rows, reader->dim, reader->dtype, error)) {
        vb_error_prefix(error, "%s", reader->name);
        return false;
    }
    matrix->name = reader->name;
    if (vb_reader_load_in_threads(reader, matrix))
        return true;
    for (struct vb_matrix block = {.rows = 1}; block.rows;)
        if (!append_block(reader, matrix, &block, error) ||
            (reader->finite_only &&
             !vb_matrix_check_finite(&block, reader->position - block.rows, error))) {
            vb_matrix_free(matrix);
            return false;
        }
    return true;
}

bool vb_reader_maps(const struct vb_reader *reader)
{
    const struct vb_layout *layout = &reader->layout;
    size_t size = vb_dtype_size(reader->dtype);
    return vb_source_is_plain(&reader->source) && !reader->decoder && !layout->column_major &&
           (!layout->big_endian || size == 1) && layout->offset % size == 0 &&
           reader->position < reader->rows;
}

void vb_reader_expect(const struct vb_reader *reader, uint64_t rows)
{
    const uint64_t window = 128 << 10; /* Linux cuts a request to the device's, seldom less */
    uint64_t stride = vb_layout_stride(&reader->layout);
    uint64_t first = reader->layout.offset + reader->position * stride;
    for (uint64_t done = 0; done < rows * stride; done += window)
        posix_fadvise(reader->source.fd, (off_t)(first + done), (off_t)window, POSIX_FADV_WILLNEED);
}

static bool map_next(const struct vb_reader *reader, uint64_t rows, struct vb_matrix *matrix,
                     struct vb_error *error)
{
    if (!map_records(reader, reader->position, rows, matrix, error))
        return false;
    if (check_prefixes(reader, (char *)matrix->data - reader->layout.prefix, rows * matrix->stride,
                       reader->position, error))
        return true;
    vb_matrix_free(matrix);
    return false;
}

bool vb_reader_map(struct vb_reader *reader, struct vb_matrix *matrix, struct vb_error *error)
{
    return vb_reader_maps(reader) ? map_next(reader, reader->rows, matrix, error)
                                  : vb_reader_load(reader, matrix, error);
}

static bool copy_next(struct vb_reader *reader, uint64_t rows, struct vb_matrix *matrix,
                      struct vb_error *error)
{
    if (!vb_matrix_alloc(matrix, rows, reader->dim, reader->dtype, error))
        return false;
    matrix->name = reader->name;
    return vb_reader_fill(reader, matrix->data, &matrix->rows, error);
}

static bool take_decoded(struct vb_reader *reader, uint64_t rows, struct vb_matrix *matrix,
                         struct vb_error *error)
{
    if (!reader->decoder->take(reader, rows, matrix, error))
        return false;
    matrix->name = reader->name;
    reader->position += matrix->rows;
    if (!matrix->rows)
        reader->rows = reader->position;
    return true;
}

bool vb_reader_take(struct vb_reader *reader, uint64_t max_rows, struct vb_matrix *matrix,
                    struct vb_error *error)
{
    uint64_t rows = MIN(max_rows, MIN(reader->rows, reader->limit) - reader->position);
    *matrix = (struct vb_matrix){0};
    bool ok = vb_reader_maps(reader)
                  ? map_next(reader, rows, matrix, error) && jump(reader, rows, error)
              : rows && reader->decoder && reader->decoder->take
                  ? take_decoded(reader, rows, matrix, error)
                  : copy_next(reader, rows, matrix, error);
    if (!ok)
        vb_matrix_free(matrix);
    return ok;
}

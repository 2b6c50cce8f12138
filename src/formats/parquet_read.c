/* Rows from a list column. Its levels say where each list starts and which values are null. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "formats/parquet.h"

enum {
    BATCH = 16384
};

struct column {
    struct vb_decoder decoder;
    const struct vb_parquet_library *library;
    struct vb_parquet_file *file;
    const struct vb_parquet_leaf *leaf;
    uint64_t next_row;
    size_t at, count; /* in the batch. No null is ever passed, so values keep step with levels */
    int16_t definitions[BATCH], repetitions[BATCH];
    char values[BATCH * sizeof(double)] __attribute__((aligned(sizeof(double))));
};

bool vb_parquet_blame(const struct vb_reader *reader, struct vb_error *error)
{
    vb_error_prefix(error, "%s: cannot read it as Parquet", reader->file.path);
    return false;
}

/* Afterwards the batch is used up only at the end of the file. */
static bool top_up(const struct vb_reader *reader, struct column *column, struct vb_error *error)
{
    if (column->at < column->count)
        return true;
    struct vb_parquet_batch batch = {BATCH, column->definitions, column->repetitions,
                                     column->values};
    if (!column->library->read(column->file, &batch, error))
        return vb_parquet_blame(reader, error);
    column->at = 0, column->count = batch.count;
    return true;
}

static bool seek(const struct vb_reader *reader, struct column *column, uint64_t row,
                 struct vb_error *error)
{
    column->at = column->count = 0;
    column->next_row = row;
    return column->library->seek(column->file, column->leaf - column->file->leaves,
                                 &column->next_row, error) ||
           vb_parquet_blame(reader, error);
}

/* Goes on through a row of which `*length` values are passed, one level at a time. */
static bool measure_row(const struct vb_reader *reader, struct column *column, size_t *length,
                        struct vb_error *error)
{
    for (; top_up(reader, column, error); column->at++, ++*length) {
        if (column->at == column->count || (*length && !column->repetitions[column->at]))
            return *length || VB_FAIL(error, "%s: ends at row %" PRIu64 " of %" PRIu64,
                                      reader->file.path, column->next_row, column->file->rows);
        if (column->definitions[column->at] != column->leaf->defined)
            return VB_FAIL(error, "%s: row %" PRIu64 " of '%s' %s", reader->file.path,
                           column->next_row, column->leaf->path,
                           *length ? "has a null value"
                                   : "is null or empty, or starts with a null");
    }
    return false;
}

/* Whether the next `count` levels are all values of one row. */
static bool continues_row(const struct column *column, size_t count, bool starts)
{
    const int16_t *definitions = column->definitions + column->at;
    const int16_t *repetitions = column->repetitions + column->at;
    int16_t defined = column->leaf->defined, faults = (int16_t)(definitions[0] ^ defined);
    for (size_t i = 1; i < count; i++)
        faults = (int16_t)(faults | (definitions[i] ^ defined) | (repetitions[i] ^ 1));
    return !faults && repetitions[0] == !starts;
}

/* `values` may be NULL. */
static bool read_row(const struct vb_reader *reader, struct column *column, char *values,
                     struct vb_error *error)
{
    size_t length = 0, dim = reader->dim, size = vb_dtype_size(reader->dtype);
    for (size_t count = 0; length < dim; length += count, column->at += count) {
        if (!top_up(reader, column, error))
            return false;
        count = MIN(dim - length, column->count - column->at);
        if (!count || !continues_row(column, count, !length))
            break;
        if (values)
            memcpy(values + length * size, column->values + column->at * size, count * size);
    }
    bool copied = length == dim;
    if (!measure_row(reader, column, &length, error))
        return false;
    if (length != dim || !copied)
        return VB_FAIL(error, "%s: row %" PRIu64 " has %zu dimensions, expected %zu",
                       reader->file.path, column->next_row, length, dim);
    column->next_row++;
    return true;
}

/* A seek goes back to the start of a row group, so it is made only if that is progress. */
static bool go_to_row(const struct vb_reader *reader, struct column *column, uint64_t row,
                      struct vb_error *error)
{
    bool seeks = row < column->next_row ||
                 column->library->group_start(column->file, row) > column->next_row;
    if (seeks && !seek(reader, column, row, error))
        return false;
    while (column->next_row < row)
        if (!read_row(reader, column, NULL, error))
            return false;
    return true;
}

static bool read_rows(struct vb_reader *reader, void *values, uint64_t *rows,
                      struct vb_error *error)
{
    struct column *column = (struct column *)reader->decoder;
    size_t stride = vb_layout_stride(&reader->layout);
    if (!go_to_row(reader, column, reader->position, error))
        return false;
    for (uint64_t row = 0; row < *rows; row++)
        if (!read_row(reader, column, (char *)values + row * stride, error))
            return false;
    return column->next_row < column->file->rows || column->at == column->count ||
           VB_FAIL(error, "%s: has more than the %" PRIu64 " rows that it declares",
                   reader->file.path, column->file->rows);
}

static void close_column(struct vb_decoder *decoder)
{
    struct column *column = (struct column *)decoder;
    if (column->file)
        column->library->close(column->file);
    g_free(column);
}

/* A column of single numbers is read only by name. */
static bool pick_column(struct vb_reader *reader, struct column *column, struct vb_error *error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new(), leaves = g_ptr_array_new();
    for (size_t i = 0; i < column->file->leaf_count; i++) {
        const struct vb_parquet_leaf *leaf = &column->file->leaves[i];
        if (leaf->kind == VB_PARQUET_NUMBER &&
            (leaf->repeats == 1 ||
             (!leaf->repeats && g_strcmp0(leaf->path, reader->file.dataset) == 0))) {
            g_ptr_array_add(names, (char *)leaf->path);
            g_ptr_array_add(leaves, (void *)leaf);
        }
    }
    size_t picked = 0;
    if (!vb_pick_part(&reader->file, reader->file.dataset, "list column of numbers",
                      (const char *const *)names->pdata, names->len, &picked, error))
        return false;
    column->leaf = leaves->pdata[picked];
    return true;
}

static bool is_wide(const struct vb_reader *reader, const struct vb_parquet_file *file)
{
    if (reader->file.dataset)
        return g_str_has_prefix(reader->file.dataset, "columns=");
    size_t numbers = 0;
    for (size_t i = 0; i < file->leaf_count; i++) {
        if (file->leaves[i].repeats && file->leaves[i].kind != VB_PARQUET_TEXT)
            return false;
        numbers += file->leaves[i].kind == VB_PARQUET_NUMBER;
    }
    return numbers > 1 && reader->file.content != VB_CONTENT_NEIGHBORS;
}

bool vb_parquet_read_header(struct vb_reader *reader, struct vb_error *error)
{
    if (!reader->source.regular)
        return VB_FAIL(error, "%s: Parquet needs a regular file", reader->name);
    struct column *column = g_new0(struct column, 1);
    column->decoder = (struct vb_decoder){.read = read_rows, .close = close_column};
    reader->decoder = &column->decoder;
    if (!(column->library = vb_parquet_library(error)) ||
        !(column->file = column->library->open(reader->file.path, error)))
        return vb_parquet_blame(reader, error);
    if (is_wide(reader, column->file)) {
        g_autofree struct column *unused = column;
        return vb_parquet_open_wide(reader, unused->library, unused->file, error);
    }
    size_t dim = 0;
    if (!pick_column(reader, column, error) || !seek(reader, column, 0, error) ||
        (column->file->rows && !measure_row(reader, column, &dim, error)))
        return false;
    reader->layout =
        (struct vb_layout){.rows = column->file->rows,
                           .dim = dim,
                           .dtype = column->leaf->dtype,
                           .is_truth = g_str_equal(column->leaf->path, "neighbors_id")};
    if (dim >= column->count || column->at != dim)
        return seek(reader, column, 0, error);
    column->at = 0; /* the first row is still in the batch */
    return true;
}

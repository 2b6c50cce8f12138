/* Rows from a column for each dimension. The columns are picked as those of a CSV file are. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "formats/delimited.h"
#include "formats/parquet.h"

enum {
    BATCH = 1024 /* so many rows stay in the cache while their columns are filled */
};

struct wide {
    struct vb_decoder decoder;
    const struct vb_parquet_library *library;
    struct vb_parquet_file *file;
    size_t first_leaf;
    uint64_t next_row;
    int16_t definitions[BATCH], repetitions[BATCH];
    char values[BATCH * sizeof(double)] __attribute__((aligned(sizeof(double))));
};

/* Reads one value for each of the next `rows` rows. `values` may be NULL. */
static bool read_column(const struct vb_reader *reader, struct wide *wide, size_t column,
                        char *values, size_t rows, struct vb_error *error)
{
    const struct vb_parquet_leaf *leaf = &wide->file->leaves[wide->first_leaf + column];
    size_t size = vb_dtype_size(reader->dtype), stride = vb_layout_stride(&reader->layout);
    wide->library->resume(wide->file, wide->first_leaf + column);
    for (size_t row = 0; row < rows;) {
        struct vb_parquet_batch batch = {rows - row, wide->definitions, wide->repetitions,
                                         wide->values};
        if (!wide->library->read(wide->file, &batch, error))
            return vb_parquet_blame(reader, error);
        if (!batch.count)
            return VB_FAIL(error, "%s: '%s' ends at row %" PRIu64 " of %" PRIu64, reader->file.path,
                           leaf->path, wide->next_row + row, wide->file->rows);
        for (size_t i = 0; i < batch.count; i++, row++) {
            if (wide->definitions[i] != leaf->defined)
                return VB_FAIL(error, "%s: row %" PRIu64 " of '%s' is null", reader->file.path,
                               wide->next_row + row, leaf->path);
            if (values)
                memcpy(values + row * stride + column * size, wide->values + i * size, size);
        }
    }
    return true;
}

static bool read_next(const struct vb_reader *reader, struct wide *wide, char *values,
                      uint64_t rows, struct vb_error *error)
{
    for (uint64_t done = 0; done < rows; done += BATCH) {
        size_t count = MIN(BATCH, rows - done);
        char *block = values ? values + done * vb_layout_stride(&reader->layout) : NULL;
        for (size_t column = 0; column < reader->dim; column++)
            if (!read_column(reader, wide, column, block, count, error))
                return false;
        wide->next_row += count;
    }
    return true;
}

static bool read_rows(struct vb_reader *reader, void *values, uint64_t *rows,
                      struct vb_error *error)
{
    struct wide *wide = (struct wide *)reader->decoder;
    uint64_t row = reader->position;
    bool seeks =
        row < wide->next_row || wide->library->group_start(wide->file, row) > wide->next_row;
    for (size_t column = 0; seeks && column < reader->dim; column++) {
        wide->next_row = row;
        if (!wide->library->seek(wide->file, wide->first_leaf + column, &wide->next_row, error))
            return vb_parquet_blame(reader, error);
    }
    return read_next(reader, wide, NULL, row - wide->next_row, error) &&
           read_next(reader, wide, values, *rows, error);
}

static void close_wide(struct vb_decoder *decoder)
{
    struct wide *wide = (struct wide *)decoder;
    wide->library->close(wide->file);
    g_free(wide);
}

static enum vb_cell_kind kind_of(const struct vb_parquet_leaf *leaf)
{
    if (leaf->kind != VB_PARQUET_NUMBER || leaf->repeats)
        return VB_CELL_TEXT;
    return vb_dtype_is_integer(leaf->dtype) ? VB_CELL_WHOLE : VB_CELL_FRACTION;
}

bool vb_parquet_open_wide(struct vb_reader *reader, const struct vb_parquet_library *library,
                          struct vb_parquet_file *file, struct vb_error *error)
{
    struct wide *wide = g_new0(struct wide, 1);
    wide->decoder = (struct vb_decoder){.read = read_rows, .close = close_wide};
    wide->library = library, wide->file = file;
    reader->decoder = &wide->decoder;

    g_autofree struct vb_column *columns = g_new0(struct vb_column, file->leaf_count);
    for (size_t i = 0; i < file->leaf_count; i++) {
        const char *name = file->leaves[i].path;
        columns[i].name = (struct vb_span){name, name + strlen(name)};
        columns[i].kinds[kind_of(&file->leaves[i])] = 1;
    }
    struct vb_delimited_plan plan = {.columns = file->leaf_count};
    const char *wanted = reader->file.dataset ? strchr(reader->file.dataset, '=') + 1 : NULL;
    if (!vb_delimited_pick_columns(reader, columns, wanted, &plan, error))
        return false;
    const struct vb_parquet_leaf *first = &file->leaves[plan.first];
    for (const struct vb_parquet_leaf *leaf = first; leaf < first + plan.count; leaf++) {
        if (kind_of(leaf) == VB_CELL_TEXT)
            return VB_FAIL(error, "%s: column '%s' does not hold single numbers", reader->file.path,
                           leaf->path);
        if (leaf->dtype != first->dtype)
            return VB_FAIL(
                error,
                "%s: column '%s' holds %s values, but '%s' holds %s; "
                ":columns=FIRST-LAST after the name picks the vector's, which need one type",
                reader->file.path, leaf->path, vb_dtype_name(leaf->dtype), first->path,
                vb_dtype_name(first->dtype));
    }
    wide->first_leaf = plan.first;
    reader->layout =
        (struct vb_layout){.rows = file->rows, .dim = plan.count, .dtype = first->dtype};
    return true;
}

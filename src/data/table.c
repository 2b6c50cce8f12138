/* Picks a table's format, and reads those that are arrays: of numbers, or in HDF5 of strings. */
#include "data/table.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/matrix.h"
#include "base/memory.h"
#include "formats/rows.h"
#include "kernels/kernels.h"

#if VB_HAVE_HDF5
#include "formats/hdf5_ids.h"
#endif

struct array {
    const char *name;
    const struct vb_table_visitor *visitor;
    uint64_t rows;
    size_t columns;
};

static bool announce_columns(const struct array *array, char **names, struct vb_error *error)
{
    if (array->columns == 0 || array->columns > VB_TABLE_MAX_COLUMNS)
        return VB_FAIL(error, "%s: has %zu columns; a table has 1 to %d", array->name,
                       array->columns, VB_TABLE_MAX_COLUMNS);
    if (names && g_strv_length(names) != array->columns)
        return VB_BAD_USAGE(error, "%s: has %zu columns, but %u are named", array->name,
                            array->columns, g_strv_length(names));
    g_auto(GStrv) numbered = g_new0(char *, array->columns + 1);
    for (size_t i = 0; i < array->columns; i++)
        numbered[i] = g_strdup_printf("c%zu", i + 1);
    if (array->visitor->header(array->visitor->context,
                               (const char *const *)(names ? names : numbered), array->columns,
                               error))
        return true;
    vb_error_prefix(error, "%s%s", array->name, names ? "" : " (--columns names its columns)");
    return false;
}

static bool visit_row(const struct array *array, uint64_t row, char **cells, struct vb_error *error)
{
    if (array->visitor->row(array->visitor->context, (const char *const *)cells, error))
        return true;
    vb_error_prefix(error, "%s: row %" PRIu64, array->name, row);
    return false;
}

/* A float32 gets the digits that a person would type for it, so that `x <= 0.1` holds of 0.1f. */
static void spell_number(enum vb_dtype dtype, const void *value, char *text)
{
    const int size = G_ASCII_DTOSTR_BUF_SIZE;
    double real = 0;
    vb_kernels()->to_float64(dtype, value, &real, 1);
    if (dtype == VB_UINT64)
        g_snprintf(text, size, "%" PRIu64, *(const uint64_t *)value);
    else if (vb_dtype_is_integer(dtype))
        g_snprintf(text, size, "%" PRId64,
                   dtype == VB_INT64 ? *(const int64_t *)value : (int64_t)real);
    else if (dtype != VB_FLOAT32 ||
             (float)g_ascii_strtod(g_ascii_formatd(text, size, "%.7g", real), NULL) != real)
        g_ascii_dtostr(text, size, real);
}

static bool read_numbers(struct array array, char **names, struct vb_error *error)
{
    VB_AUTO_READER reader = {0};
    VB_AUTO_MATRIX values = {0};
    if (!vb_reader_open(&reader, array.name, VB_CONTENT_ANY, 0, error) ||
        !vb_reader_load(&reader, &values, error))
        return false;
    bool is_list = values.rows == 1; /* which is how an array of one axis is read */
    array.rows = is_list ? values.dim : values.rows;
    array.columns = is_list ? 1 : values.dim;
    if (!announce_columns(&array, names, error))
        return false;
    g_auto(GStrv) cells = g_new0(char *, array.columns + 1);
    for (size_t i = 0; i < array.columns; i++)
        cells[i] = g_malloc(G_ASCII_DTOSTR_BUF_SIZE);
    const char *value = values.data;
    for (uint64_t row = 0; row < array.rows; row++) {
        for (size_t i = 0; i < array.columns; i++, value += vb_dtype_size(values.dtype))
            spell_number(values.dtype, value, cells[i]);
        if (!visit_row(&array, row, cells, error))
            return false;
    }
    return true;
}

#if VB_HAVE_HDF5
/* `type` is of variable length, or of a fixed one that ends with a zero byte. */
static bool read_string_block(const struct array *array, hid_t data, hid_t type, uint64_t first,
                              uint64_t rows, struct vb_error *error)
{
    bool variable = H5Tis_variable_str(type) > 0;
    size_t size = H5Tget_size(type), count = rows * array->columns;
    g_autofree char *block = vb_alloc(count, size, error);
    if (!block)
        return false;
    VB_AUTO_HDF5 in_file = H5Dget_space(data);
    VB_AUTO_HDF5 in_memory = H5Screate_simple(1, (hsize_t[]){count}, NULL);
    H5Sselect_hyperslab(in_file, H5S_SELECT_SET, (hsize_t[]){first, 0}, NULL,
                        (hsize_t[]){rows, array->columns}, NULL);
    if (H5Dread(data, type, in_memory, in_file, H5P_DEFAULT, block) < 0)
        return VB_FAIL(error, "%s: cannot read the rows from %" PRIu64, array->name, first);
    g_autofree char **cells = g_new(char *, count);
    char empty[] = "";
    for (size_t i = 0; i < count; i++) {
        char *cell = variable ? ((char **)block)[i] : block + i * size;
        cells[i] = cell ? g_strstrip(cell) : empty;
    }
    bool ok = true;
    for (uint64_t row = 0; ok && row < rows; row++)
        ok = visit_row(array, first + row, cells + row * array->columns, error);
    if (variable)
        H5Dvlen_reclaim(type, in_memory, H5P_DEFAULT, block);
    return ok;
}

/* Anything but strings is left to the reader of numbers, which also explains a missing dataset. */
static bool read_hdf5(struct array array, const struct vb_file_name *name, char **names,
                      struct vb_error *error)
{
    const size_t block_bytes = 1 << 20;
    if (!vb_hdf5_start(error))
        return false;
    VB_AUTO_HDF5 file = H5Fopen(name->path, H5F_ACC_RDONLY, H5P_DEFAULT);
    VB_AUTO_HDF5 data = H5Dopen2(file, name->dataset, H5P_DEFAULT);
    VB_AUTO_HDF5 stored = H5Dget_type(data);
    VB_AUTO_HDF5 space = H5Dget_space(data);
    if (H5Tget_class(stored) != H5T_STRING)
        return read_numbers(array, names, error);
    hsize_t extents[H5S_MAX_RANK] = {0, 1};
    int axes = H5Sget_simple_extent_dims(space, extents, NULL);
    if (axes != 1 && axes != 2)
        return VB_FAIL(error, "%s: has %d axes; a table has one or two", array.name, axes);
    array.rows = extents[0], array.columns = extents[1];
    VB_AUTO_HDF5 type = H5Tcopy(stored);
    if (H5Tis_variable_str(type) <= 0) {
        H5Tset_size(type, H5Tget_size(type) + 1);
        H5Tset_strpad(type, H5T_STR_NULLTERM);
    }
    if (!announce_columns(&array, names, error))
        return false;
    uint64_t step = vb_divide_up(block_bytes, array.columns * H5Tget_size(type));
    for (uint64_t first = 0; first < array.rows; first += step)
        if (!read_string_block(&array, data, type, first, MIN(step, array.rows - first), error))
            return false;
    return true;
}
#endif

bool vb_table_read(const char *path, char **names, bool keep_empty,
                   const struct vb_table_visitor *visitor, struct vb_error *error)
{
    VB_AUTO_FILE_NAME file = {0};
    struct vb_error unknown;
    if (!vb_file_name_parse(&file, path, VB_CONTENT_BASE, false, &unknown) ||
        file.suffix->format == &vb_format_text)
        return vb_table_read_csv(path, names, keep_empty, visitor, error);
    struct array array = {.name = path, .visitor = visitor};
#if VB_HAVE_HDF5
    if (file.suffix->format == &vb_format_hdf5) {
        file.dataset = file.dataset ? file.dataset : g_strdup("attributes");
        g_autofree char *name = g_strconcat(file.path, ":", file.dataset, NULL);
        array.name = name;
        return read_hdf5(array, &file, names, error);
    }
#endif
    return read_numbers(array, names, error);
}

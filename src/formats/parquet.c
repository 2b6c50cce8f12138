/* Finds the Parquet plug-in, and writes through it. */
#include "formats/parquet.h"

#include <dlfcn.h>

#include "base/error.h"
#include "base/plugins.h"

const struct vb_parquet_library *vb_parquet_library(struct vb_error *error)
{
    g_autofree char *folder = vb_library_folder();
    g_autofree char *path = g_build_filename(folder, "vecbench", "parquet.format", NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        (void)VB_UNSUPPORTED(error,
                             "the parquet plug-in is not installed: run 'scripts/plugins parquet'");
        return NULL;
    }
    void *plugin = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    __typeof__(vb_parquet_library_v1) *get = plugin ? dlsym(plugin, "vb_parquet_library_v1") : NULL;
    if (!get)
        (void)VB_FAIL(error, "cannot load a plug-in: %s", dlerror());
    return get ? get() : NULL;
}

struct table {
    struct vb_encoder encoder;
    const struct vb_parquet_library *library;
    struct vb_parquet_output *output;
    GArray *ids; /* of rows yet to be written; empty if they count from 0 */
};

static bool blame(const struct vb_writer *writer, struct vb_error *error)
{
    vb_error_prefix(error, "%s: cannot write", writer->file.path);
    return false;
}

static bool write_rows(struct vb_writer *writer, const struct vb_matrix *rows,
                       struct vb_error *error)
{
    const struct table *table = (struct table *)writer->encoder;
    GArray *ids = table->ids;
    bool ok =
        table->library->append(table->output, rows, ids->len ? (int64_t *)ids->data : NULL, error);
    if (ids->len)
        g_array_remove_range(ids, 0, (guint)rows->rows);
    return ok || blame(writer, error);
}

void vb_parquet_put_id(struct vb_writer *writer, int64_t id)
{
    g_array_append_val(((struct table *)writer->encoder)->ids, id);
}

static bool finish(struct vb_writer *writer, struct vb_error *error)
{
    const struct table *table = (struct table *)writer->encoder;
    return table->library->finish(table->output, error) || blame(writer, error);
}

static void close_table(struct vb_encoder *encoder)
{
    struct table *table = (struct table *)encoder;
    table->library->release(table->output);
    g_array_unref(table->ids);
    g_free(table);
}

/* The columns have VectorDBBench's names. */
static bool write_header(struct vb_writer *writer, struct vb_error *error)
{
    const struct vb_file_name *file = &writer->file;
    const char *temporary = writer->sink.output.temporary;
    if (!temporary)
        return VB_FAIL(error, "%s: Parquet needs a regular file", file->path);
    if (writer->layout.dtype == VB_FLOAT16) /* few readers know Parquet's half floats */
        writer->layout.dtype = VB_FLOAT32;
    const char *column = file->dataset                           ? file->dataset
                         : file->content == VB_CONTENT_NEIGHBORS ? "neighbors_id"
                                                                 : "emb";
    struct table table = {.encoder = {write_rows, finish, close_table},
                          .library = vb_parquet_library(error)};
    if (!table.library ||
        !(table.output = table.library->create(temporary, column, writer->layout.dtype, error)))
        return blame(writer, error);
    table.ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    writer->encoder = g_memdup2(&table, sizeof table);
    return true;
}

const struct vb_format vb_format_parquet = {.name = "parquet",
                                            .read_header = vb_parquet_read_header,
                                            .write_header = write_header,
                                            .has_parts = true};

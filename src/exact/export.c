#include "exact/export.h"

#include <inttypes.h>
#include <string.h>

#include "base/matrix.h"
#include "base/staging.h"
#include "formats/hdf5.h"
#include "vecbench/truth.h"

const char *const vb_export_tool_names[] = {"ann-benchmarks", "big-ann", "cuvs-bench",
                                            "vectordbbench", NULL};

#define TYPE(dtype) (1U << (dtype))

static const struct tool {
    const char *base, *queries, *truth;
    unsigned keeps; /* types besides float32. Files of these tools take the type's suffix */
} tools[] = {
    [VB_EXPORT_ANN_BENCHMARKS] = {.base = "set.hdf5"},
    [VB_EXPORT_BIG_ANN] = {"base", "query", "groundtruth.bin", TYPE(VB_UINT8) | TYPE(VB_INT8)},
    [VB_EXPORT_CUVS_BENCH] = {"base", "query", "groundtruth.neighbors.ibin",
                              TYPE(VB_UINT8) | TYPE(VB_INT8) | TYPE(VB_FLOAT16)},
    [VB_EXPORT_VECTORDBBENCH] = {"train.parquet", "test.parquet", "neighbors.parquet", 0},
};

struct job {
    const struct vb_export_spec *spec;
    struct vb_reader base, queries;
    struct vb_staging staging;
    enum vb_dtype dtype;
    const char *base_path, *queries_path, *truth_path; /* in the staging */
    uint64_t rounded;
};

static void close_job(struct job *job)
{
    vb_reader_close(&job->base);
    vb_reader_close(&job->queries);
    vb_staging_close(&job->staging);
}

static bool open_input(struct vb_reader *reader, const char *name, enum vb_content content,
                       uint64_t rows, uint64_t least, struct vb_error *error)
{
    return vb_reader_open(reader, name, content, rows, error) && vb_reader_count(reader, error) &&
           (reader->rows >= MAX(rows, least) ||
            VB_FAIL(error, "%s: has %" PRIu64 " rows, fewer than the %" PRIu64 " %s", name,
                    reader->rows, MAX(rows, least), rows >= least ? "asked for" : "needed"));
}

static bool open_inputs(struct job *job, struct vb_error *error)
{
    const struct vb_export_spec *spec = job->spec;
    if (spec->rows && spec->rows < spec->k)
        return VB_BAD_USAGE(error, "k is %" PRIu64 ", but --rows is only %" PRIu64, spec->k,
                            spec->rows);
    if (!open_input(&job->queries, spec->queries, VB_CONTENT_QUERIES, spec->query_rows, 1, error) ||
        !open_input(&job->base, spec->base, VB_CONTENT_BASE, spec->rows, 1, error))
        return false;
    if (job->base.rows < spec->k)
        return VB_FAIL(error, "%s: k is %" PRIu64 ", but there are only %" PRIu64 " rows",
                       spec->base, spec->k, job->base.rows);
    bool kept =
        job->base.dtype == job->queries.dtype && tools[spec->tool].keeps & TYPE(job->base.dtype);
    job->dtype = kept ? job->base.dtype : VB_FLOAT32;
    return job->base.dim == job->queries.dim ||
           VB_FAIL(error, "%s: has %zu dimensions, but %s has %zu", spec->queries, job->queries.dim,
                   spec->base, job->base.dim);
}

static const char *suffix_of(const struct job *job)
{
    static const char *const suffixes[] = {[VB_FLOAT32] = ".fbin",
                                           [VB_FLOAT16] = ".f16bin",
                                           [VB_UINT8] = ".u8bin",
                                           [VB_INT8] = ".i8bin"};
    return tools[job->spec->tool].keeps ? suffixes[job->dtype] : "";
}

static bool stage(struct job *job, struct vb_error *error)
{
    const struct tool *tool = &tools[job->spec->tool];
    if (!vb_staging_open(&job->staging, job->spec->output, error))
        return false;
    g_autofree char *base = g_strconcat(tool->base, suffix_of(job), NULL);
    job->base_path = job->queries_path = job->truth_path = vb_staging_add(&job->staging, base);
    if (tool->queries) {
        g_autofree char *queries = g_strconcat(tool->queries, suffix_of(job), NULL);
        job->queries_path = vb_staging_add(&job->staging, queries);
        job->truth_path = vb_staging_add(&job->staging, tool->truth);
    }
    return true;
}

static bool pour(const struct job *job, struct vb_reader *reader, struct vb_writer *writer,
                 struct vb_error *error)
{
    while (reader->position < reader->rows) {
        struct vb_matrix block;
        if (!vb_reader_next(reader, 0, &block, error) ||
            !vb_writer_put(writer, &block, reader->position - block.rows, error))
            return false;
        vb_progress_update(job->spec->progress, reader->name,
                           (double)reader->position / (double)reader->rows);
    }
    return writer->position == writer->layout.rows ||
           VB_FAIL(error, "%s: changed while it was being read", reader->name);
}

static struct vb_matrix shape_of(const struct job *job, const struct vb_reader *reader)
{
    return (struct vb_matrix){.rows = reader->rows, .dim = reader->dim, .dtype = job->dtype};
}

static bool write_vectors(struct job *job, struct vb_error *error)
{
    const struct vb_matrix base = shape_of(job, &job->base), queries = shape_of(job, &job->queries);
    VB_AUTO_WRITER first = {0}, second = {0};
    bool ok = vb_writer_open(&first, job->queries_path, VB_CONTENT_QUERIES, &queries, error) &&
              pour(job, &job->queries, &first, error);
    if (job->spec->tool == VB_EXPORT_ANN_BENCHMARKS)
        ok = ok && vb_writer_next_array(&first, "train", &base, error) &&
             pour(job, &job->base, &first, error) && vb_writer_finish(&first, error) &&
             vb_hdf5_mark_dense(&first, error);
    else
        ok = ok && vb_writer_open(&second, job->base_path, VB_CONTENT_BASE, &base, error) &&
             pour(job, &job->base, &second, error) && vb_writer_commit(&second, error);
    job->rounded = first.conversion.changed + second.conversion.changed;
    return ok && vb_writer_commit(&first, error);
}

/* What cuvs-bench's --dataset-configuration takes. Paths start from its --dataset-path. */
static bool write_cuvs_settings(struct job *job, struct vb_error *error)
{
    static const char *const distances[] = {
        [VB_L2] = "euclidean", [VB_IP] = "inner_product", [VB_COSINE] = "cosine"};
    g_autofree char *name = g_path_get_basename(job->staging.target);
    g_autoptr(GString) quoted = g_string_new(name);
    g_string_replace(quoted, "'", "''", 0);
    const char *folder = quoted->str, *suffix = suffix_of(job);
    g_autofree char *text = g_strdup_printf("- name: '%s'\n"
                                            "  base_file: '%s/base%s'\n"
                                            "  query_file: '%s/query%s'\n"
                                            "  groundtruth_neighbors_file: '%s/%s'\n"
                                            "  dims: %zu\n"
                                            "  distance: %s\n",
                                            folder, folder, suffix, folder, suffix, folder,
                                            tools[VB_EXPORT_CUVS_BENCH].truth, job->base.dim,
                                            distances[job->spec->metric]);
    return vb_output_save(vb_staging_add(&job->staging, "dataset.yaml"), text, strlen(text), error);
}

static bool write_truth(struct job *job, struct vb_error *error)
{
    const struct vb_export_spec *spec = job->spec;
    const struct vb_base_file base = {.name = job->base_path, .memory = spec->memory};
    const struct vb_truth_spec search = {
        .metric = spec->metric, .k = spec->k, .threads = (unsigned)spec->threads};
    VB_AUTO_MATRIX queries = {0};
    VB_AUTO_NEIGHBORS truth = {0};
    if (!vb_matrix_load(&queries, job->queries_path, VB_ROLE_QUERIES, 0, error) ||
        !vb_truth_of_file(&base, &queries, &search, &truth, error))
        return false;
    if (spec->tool != VB_EXPORT_CUVS_BENCH)
        return vb_neighbors_save(&truth, spec->metric, job->truth_path, error);
    const struct vb_neighbors ids = {truth.rows, truth.k, truth.ids, NULL};
    const struct vb_matrix distances = {.data = truth.distances,
                                        .rows = truth.rows,
                                        .dim = truth.k,
                                        .stride = truth.k * sizeof(double),
                                        .dtype = VB_FLOAT64,
                                        .name = "distances"};
    return vb_neighbors_save(&ids, spec->metric, job->truth_path, error) &&
           vb_matrix_save(&distances, vb_staging_add(&job->staging, "groundtruth.distances.fbin"),
                          error) &&
           write_cuvs_settings(job, error);
}

bool vb_export(const struct vb_export_spec *spec, uint64_t *rounded, struct vb_error *error)
{
    bool is_file = spec->tool == VB_EXPORT_ANN_BENCHMARKS;
    if (is_file && !g_str_has_suffix(spec->output, ".hdf5") &&
        !g_str_has_suffix(spec->output, ".h5"))
        return VB_BAD_USAGE(error, "%s: ann-benchmarks takes one file, whose name ends with .hdf5",
                            spec->output);
    __attribute__((cleanup(close_job))) struct job job = {.spec = spec};
    bool ok = open_inputs(&job, error) && stage(&job, error) && write_vectors(&job, error) &&
              write_truth(&job, error) &&
              vb_staging_commit(&job.staging, is_file ? job.base_path : NULL, error);
    *rounded = job.rounded;
    return ok;
}

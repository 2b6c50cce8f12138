#include "data/copy.h"

#include <string.h>

#include "base/matrix.h"
#include "data/sample.h"
#include "formats/neighbors.h"
#include "formats/parquet.h"
#include "formats/shards.h"

static bool put_normalized(struct vb_writer *writer, const struct vb_matrix *rows,
                           uint64_t first_row, struct vb_matrix *scratch,
                           struct vb_copy_report *report, struct vb_error *error)
{
    if (scratch->rows < rows->rows) {
        enum vb_dtype dtype = scratch->dtype;
        vb_matrix_free(scratch);
        if (!vb_matrix_alloc(scratch, rows->rows, rows->dim, dtype, error))
            return false;
    }
    struct vb_matrix unit = vb_matrix_slice(scratch, 0, rows->rows);
    if (!vb_convert_rows(rows, first_row, &unit, &(struct vb_conversion){.cut = true}, error))
        return false;
    report->zero_rows += vb_matrix_normalize(&unit);
    return vb_writer_put(writer, &unit, first_row, error);
}

/* Parquet truth names ids, so it fits the copy only if they stay. */
static bool keep_ids(struct vb_parquet_ids *ids, struct vb_writer *writer, uint64_t first_row,
                     uint64_t rows, struct vb_error *error)
{
    for (uint64_t row = first_row; ids->files && row < first_row + rows; row++) {
        if (!vb_parquet_ids_reach(ids, row, error))
            return false;
        if (!ids->block.rows)
            return VB_FAIL(error, "%s: has fewer ids than rows", ids->column);
        vb_parquet_put_id(writer, ((const int64_t *)ids->block.data)[row - ids->first_row]);
    }
    return true;
}

static bool copy_rows(struct vb_sampler *sampler, const char *target,
                      const struct vb_copy_spec *spec, struct vb_copy_report *report,
                      struct vb_error *error)
{
    const struct vb_reader *reader = sampler->reader;
    VB_AUTO_MATRIX scratch = {.dtype = reader->dtype == VB_FLOAT64 ? VB_FLOAT64 : VB_FLOAT32};
    struct vb_matrix shape = {.rows = sampler->picks,
                              .dim = reader->dim,
                              .dtype = spec->normalize ? scratch.dtype : reader->dtype};
    VB_AUTO_WRITER writer = {0};
    /* An HDF5 file's queries must not land on another's base. */
    bool are_queries = g_strcmp0(reader->file.dataset, "test") == 0 ||
                       g_strcmp0(reader->file.dataset, "query") == 0;
    if (!vb_writer_open(&writer, target, are_queries ? VB_CONTENT_QUERIES : VB_CONTENT_BASE, &shape,
                        error))
        return false;
    if (spec->normalize && vb_dtype_is_integer(writer.layout.dtype))
        return VB_BAD_USAGE(error, "%s: holds %s values, and rows of unit length need floats",
                            target, vb_dtype_name(writer.layout.dtype));
    writer.conversion.cut = spec->cut;
    VB_AUTO_PARQUET_IDS ids = {0};
    if (writer.file.suffix->format == &vb_format_parquet &&
        !vb_parquet_ids_open(&ids, reader->name, error))
        return false;
    struct vb_matrix rows = {.rows = 1};
    for (uint64_t first_row = 0; rows.rows;) {
        if (!vb_sampler_next(sampler, &rows, &first_row, error) ||
            !keep_ids(&ids, &writer, first_row, rows.rows, error) ||
            !(spec->normalize ? put_normalized(&writer, &rows, first_row, &scratch, report, error)
                              : vb_writer_put(&writer, &rows, first_row, error)))
            return false;
        vb_progress_update(spec->progress, target, (double)first_row / MAX(reader->rows, 1));
    }
    report->to = writer.layout.dtype;
    report->changed_values = writer.conversion.changed;
    bool ok = vb_writer_commit(&writer, error);
    report->dropped_truth = writer.dropped_truth;
    return ok;
}

/* Truth is small, and its distances lie apart from its ids, so it is copied in memory. */
static bool copy_truth(const struct vb_sampler *sampler, const char *target,
                       struct vb_copy_report *report, struct vb_error *error)
{
    const struct vb_reader *reader = sampler->reader;
    g_autofree char *name = g_strjoin(":", reader->file.path, reader->file.dataset, NULL);
    VB_AUTO_NEIGHBORS truth = {0};
    if (!vb_neighbors_load(&truth, name, error))
        return false;
    for (uint64_t pick = 0; pick < sampler->picks; pick++) {
        uint64_t from = truth.k * vb_sample_row(reader->rows, sampler->picks, pick, sampler->seed);
        memmove(truth.ids + pick * truth.k, truth.ids + from, truth.k * sizeof *truth.ids);
        if (truth.distances)
            memmove(truth.distances + pick * truth.k, truth.distances + from,
                    truth.k * sizeof *truth.distances);
    }
    truth.rows = sampler->picks;
    /* With no base yet to take ids from, it keeps its own, as a copy of the base will. */
    g_autofree char *folder = g_path_get_dirname(target);
    if (vb_file_names_ids(target) && !vb_shards_has_base(folder) &&
        !vb_parquet_rows_to_ids(&truth, name, NULL, error))
        return false;
    report->dropped_distances = truth.distances && !vb_file_keeps_distances(target);
    enum vb_metric metric;
    return vb_neighbors_write(&truth, vb_file_metric(name, &metric) ? &metric : NULL, target,
                              error);
}

/* Whether ids are to be copied as truth: because the source says so, or the target does. */
static bool is_truth(const struct vb_reader *reader, const struct vb_file_name *target)
{
    bool bare_bin = target->suffix->format == &vb_format_bin && !target->suffix->typed;
    return reader->layout.is_truth || (bare_bin && vb_dtype_is_integer(reader->dtype) &&
                                       vb_dtype_size(reader->dtype) >= sizeof(int32_t));
}

static bool copy(struct vb_reader *reader, const char *target, const struct vb_file_name *file,
                 const struct vb_copy_spec *spec, struct vb_copy_report *report,
                 struct vb_error *error)
{
    *report = (struct vb_copy_report){0};
    if (reader->file.dataset && strcmp(reader->file.path, reader->name) == 0)
        g_strlcpy(report->picked_dataset, reader->file.dataset, sizeof report->picked_dataset);

    /* A whole file goes to a vecs file in one pass: nothing needs its length. */
    struct vb_sampler sampler = {.reader = reader};
    bool all = !spec->sample && !spec->rows;
    if (all && file->suffix->format != &vb_format_vecs && !vb_reader_count(reader, error))
        return false;
    if (all)
        sampler.picks = reader->rows;
    else if (!vb_sampler_start(&sampler, reader, spec->rows, spec->seed, error))
        return false;

    if (!is_truth(reader, file))
        return copy_rows(&sampler, target, spec, report, error);
    if (spec->normalize)
        return VB_BAD_USAGE(error, "%s: holds neighbours' ids, which cannot be normalised",
                            reader->name);
    return copy_truth(&sampler, target, report, error);
}

bool vb_copy(const char *source, const char *target, const struct vb_copy_spec *spec,
             struct vb_copy_report *report, struct vb_error *error)
{
    VB_AUTO_READER reader = {0};
    VB_AUTO_FILE_NAME file = {0};
    if (!vb_file_check_output(target, VB_CONTENT_ANY, (const char *[]){source, NULL}, error) ||
        !vb_file_name_parse(&file, target, VB_CONTENT_ANY, true, error) ||
        !vb_reader_open(&reader, source, VB_CONTENT_ANY, spec->sample ? 0 : spec->rows, error))
        return false;

    /* A guess saves the pass that counts. If it fails, the output is discarded and made again. */
    if (!vb_file_is_stream(file.path) && !is_truth(&reader, &file) &&
        vb_reader_guess_count(&reader)) {
        if (copy(&reader, target, &file, spec, report, &(struct vb_error){0}))
            return true;
        vb_reader_close(&reader);
        if (!vb_reader_open(&reader, source, VB_CONTENT_ANY, 0, error))
            return false;
    }
    return copy(&reader, target, &file, spec, report, error);
}

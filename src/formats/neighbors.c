/* Truth and answer files: rows of ids, with their distances where the format has room. */
#include "formats/neighbors.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/matrix.h"
#include "formats/hdf5.h"
#include "formats/parquet.h"
#include "kernels/kernels.h"

static double same(double distance)
{
    return distance;
}

static double square(double distance)
{
    return distance * distance;
}

static double negate(double distance)
{
    return -distance;
}

/* The values of HDF5's `distance` attribute, and what each means for the stored distances. A
 * metric is written as its first row says. */
static const struct convention {
    const char *name;
    enum vb_metric metric;
    double (*from_file)(double), (*to_file)(double);
} conventions[] = {
    {"euclidean", VB_L2, square, sqrt},  {"angular", VB_COSINE, same, same},
    {"cosine", VB_COSINE, same, same},   {"normalized", VB_COSINE, same, same},
    {"ip", VB_IP, negate, negate},       {"manhattan", VB_L1, same, same},
    {"hamming", VB_HAMMING, same, same},
};

static const struct convention *convention_of_file(const struct vb_file_name *file)
{
    if (file->suffix->format != &vb_format_hdf5)
        return NULL;
    g_autofree char *name = vb_hdf5_get_attribute(file->path, "distance");
    for (size_t i = 0; name && i < G_N_ELEMENTS(conventions); i++)
        if (g_ascii_strcasecmp(conventions[i].name, name) == 0)
            return &conventions[i];
    return NULL;
}

static const struct convention *convention_of_metric(const enum vb_metric *metric)
{
    for (size_t i = 0; metric && i < G_N_ELEMENTS(conventions); i++)
        if (conventions[i].metric == *metric)
            return &conventions[i];
    return NULL;
}

bool vb_file_metric(const char *name, enum vb_metric *metric)
{
    struct vb_error ignored;
    VB_AUTO_FILE_NAME file = {0};
    const struct convention *convention =
        vb_file_name_parse(&file, name, VB_CONTENT_ANY, false, &ignored) ? convention_of_file(&file)
                                                                         : NULL;
    if (convention)
        *metric = convention->metric;
    return convention != NULL;
}

static bool keeps_distances(const struct vb_suffix *suffix)
{
    return suffix->format == &vb_format_hdf5 ||
           (suffix->format == &vb_format_bin && suffix->dtype == VB_INT32);
}

/* NULL if no truth can be written under this name. */
static const struct vb_suffix *output_suffix(const char *name)
{
    struct vb_error ignored;
    VB_AUTO_FILE_NAME file = {0};
    return vb_file_name_parse(&file, name, VB_CONTENT_NEIGHBORS, true, &ignored) ? file.suffix
                                                                                 : NULL;
}

bool vb_file_keeps_distances(const char *name)
{
    const struct vb_suffix *suffix = output_suffix(name);
    return suffix && keeps_distances(suffix);
}

bool vb_file_names_ids(const char *name)
{
    const struct vb_suffix *suffix = output_suffix(name);
    return suffix && suffix->format == &vb_format_parquet;
}

int64_t vb_file_largest_id(const char *name)
{
    const struct vb_suffix *suffix = output_suffix(name);
    return suffix && suffix->dtype == VB_INT32 ? INT32_MAX : INT64_MAX;
}

static struct vb_matrix view_array(const struct vb_neighbors *neighbors, void *values,
                                   enum vb_dtype dtype)
{
    return (struct vb_matrix){.data = values,
                              .rows = neighbors->rows,
                              .dim = neighbors->k,
                              .stride = neighbors->k * vb_dtype_size(dtype),
                              .dtype = dtype};
}

static bool load_ids(struct vb_reader *reader, struct vb_neighbors *neighbors,
                     struct vb_error *error)
{
    if (!vb_dtype_is_integer(reader->dtype))
        return VB_FAIL(error, "%s: holds %s values, not ids", reader->name,
                       vb_dtype_name(reader->dtype));
    if (!reader->rows)
        return VB_FAIL(error, "%s: has no rows", reader->name);
    VB_AUTO_MATRIX stored = {0};
    if (!vb_reader_load(reader, &stored, error) ||
        !vb_neighbors_alloc(neighbors, stored.rows, stored.dim, reader->layout.has_distances,
                            error))
        return false;
    /* Unsigned files pad with all bits set, which is -1. */
    if (stored.dtype == VB_UINT64)
        stored.dtype = VB_INT64;
    struct vb_matrix ids = view_array(neighbors, neighbors->ids, VB_INT64);
    if (!vb_convert_rows(&stored, 0, &ids, &(struct vb_conversion){0}, error))
        return false;
    for (uint64_t i = 0; stored.dtype == VB_UINT32 && i < ids.rows * ids.dim; i++)
        if (neighbors->ids[i] == UINT32_MAX)
            neighbors->ids[i] = -1;
    return true;
}

static bool read_stored_distances(struct vb_reader *ids, struct vb_matrix *stored,
                                  struct vb_error *error)
{
    if (ids->file.suffix->format == &vb_format_bin) { /* they follow the ids, in the same shape */
        ids->position = 0;
        ids->dtype = VB_FLOAT32;
        return vb_reader_load(ids, stored, error);
    }
    g_autofree char *dataset = vb_hdf5_distances_name(ids->file.dataset);
    g_autofree char *name = g_strconcat(ids->file.path, ":", dataset, NULL);
    VB_AUTO_READER reader = {0};
    if (!vb_reader_open(&reader, name, VB_CONTENT_ANY, 0, error))
        return false;
    if (reader.rows != ids->rows || reader.dim != ids->dim)
        return VB_FAIL(error, "%s: has %" PRIu64 " rows of %zu, but '%s' has %" PRIu64 " of %zu",
                       name, reader.rows, reader.dim, ids->file.dataset, ids->rows, ids->dim);
    return vb_reader_load(&reader, stored, error);
}

static bool load_distances(struct vb_reader *ids, struct vb_neighbors *neighbors,
                           struct vb_error *error)
{
    VB_AUTO_MATRIX stored = {0};
    if (!read_stored_distances(ids, &stored, error))
        return false;
    uint64_t count = neighbors->rows * neighbors->k;
    vb_kernels()->to_float64(stored.dtype, stored.data, neighbors->distances, count);
    const struct convention *convention = convention_of_file(&ids->file);
    for (uint64_t i = 0; convention && i < count; i++)
        neighbors->distances[i] = convention->from_file(neighbors->distances[i]);
    return true;
}

bool vb_neighbors_load(struct vb_neighbors *neighbors, const char *path, struct vb_error *error)
{
    return vb_neighbors_load_for(neighbors, path, NULL, error);
}

bool vb_neighbors_load_for(struct vb_neighbors *neighbors, const char *path, const char *base,
                           struct vb_error *error)
{
    *neighbors = (struct vb_neighbors){0};
    VB_AUTO_READER reader = {0};
    bool ok = vb_reader_open(&reader, path, VB_CONTENT_NEIGHBORS, 0, error) &&
              load_ids(&reader, neighbors, error) &&
              vb_parquet_ids_to_rows(neighbors, path, base, error) &&
              (!neighbors->distances || load_distances(&reader, neighbors, error));
    if (!ok)
        vb_neighbors_free(neighbors);
    return ok;
}

/* Padding is infinite, which vb_writer_put would refuse, so these go straight to the sink. */
static bool write_distances(struct vb_writer *writer, const struct vb_neighbors *neighbors,
                            double (*to_file)(double), struct vb_error *error)
{
    bool is_hdf5 = writer->file.suffix->format == &vb_format_hdf5;
    struct vb_matrix shape = view_array(neighbors, NULL, is_hdf5 ? VB_FLOAT64 : VB_FLOAT32);
    g_autofree char *dataset = is_hdf5 ? vb_hdf5_distances_name(writer->file.dataset) : NULL;
    if (!vb_writer_next_array(writer, dataset, &shape, error))
        return false;
    size_t size = vb_dtype_size(shape.dtype), room = writer->buffer.rows * neighbors->k;
    double *wide = writer->buffer.data;
    float *narrow = writer->buffer.data;
    for (uint64_t done = 0, total = neighbors->rows * neighbors->k; done < total; done += room) {
        size_t count = MIN(room, total - done);
        for (size_t i = 0; i < count; i++) {
            double distance = neighbors->distances[done + i];
            if (is_hdf5)
                wide[i] = to_file(distance);
            else if (isinf(narrow[i] = (float)distance) && isfinite(distance))
                return VB_FAIL(error, "%s: row %" PRIu64 ": the distance %g does not fit float32",
                               writer->file.path, (done + i) / neighbors->k, distance);
        }
        if (!vb_sink_write(&writer->sink, writer->buffer.data, count * size, error))
            return false;
    }
    writer->position = neighbors->rows;
    return true;
}

/* The attribute speaks for the whole file. It belongs to `neighbors`, so truth under another name
 * may add it but must not contradict it. */
static bool label_metric(struct vb_writer *writer, const struct convention *convention, bool owns,
                         struct vb_error *error)
{
    const struct convention *old = convention_of_file(&writer->file);
    if (!owns && old && old->metric != convention->metric)
        return VB_FAIL(error, "%s: its distance attribute says %s, so it cannot hold %s truth",
                       writer->file.path, old->name, vb_metric_name(convention->metric));
    return (old && old->metric == convention->metric) ||
           vb_hdf5_set_attribute(writer, "distance", convention->name, error);
}

static bool write_as_they_are(const struct vb_neighbors *neighbors, const enum vb_metric *metric,
                              const char *name, struct vb_error *error)
{
    struct vb_matrix ids = view_array(neighbors, neighbors->ids, VB_INT64);
    VB_AUTO_WRITER writer = {0};
    if (!vb_writer_open(&writer, name, VB_CONTENT_NEIGHBORS, &ids, error))
        return false;
    if (writer.layout.dtype == VB_UINT64) /* so that -1 pads it with all bits set */
        ids.dtype = VB_UINT64;
    if (!vb_writer_put(&writer, &ids, 0, error))
        return false;
    const struct convention *convention = convention_of_metric(metric);
    bool is_hdf5 = writer.file.suffix->format == &vb_format_hdf5;
    bool owns = g_strcmp0(writer.file.dataset, "neighbors") == 0;
    if (is_hdf5 && !convention && neighbors->distances && convention_of_file(&writer.file))
        return VB_FAIL(error,
                       "%s: has a distance attribute, but the metric of these distances "
                       "is unknown; write them to a new file",
                       writer.file.path);
    if (neighbors->distances && keeps_distances(writer.file.suffix) &&
        !write_distances(&writer, neighbors, convention ? convention->to_file : same, error))
        return false;
    return vb_writer_finish(&writer, error) &&
           (!is_hdf5 || !convention || label_metric(&writer, convention, owns, error)) &&
           vb_writer_commit(&writer, error);
}

static bool write_for(const struct vb_neighbors *neighbors, const enum vb_metric *metric,
                      const char *name, const char *base, struct vb_error *error)
{
    VB_AUTO_FILE_NAME file = {0};
    if (!vb_file_name_parse(&file, name, VB_CONTENT_NEIGHBORS, true, error))
        return false;
    if (file.suffix->format != &vb_format_parquet)
        return write_as_they_are(neighbors, metric, name, error);
    VB_AUTO_NEIGHBORS named = {0};
    if (!vb_neighbors_alloc(&named, neighbors->rows, neighbors->k, false, error))
        return false;
    memcpy(named.ids, neighbors->ids, named.rows * named.k * sizeof *named.ids);
    return vb_parquet_rows_to_ids(&named, name, base, error) &&
           write_as_they_are(&named, metric, name, error);
}

bool vb_neighbors_write(const struct vb_neighbors *neighbors, const enum vb_metric *metric,
                        const char *name, struct vb_error *error)
{
    return write_for(neighbors, metric, name, NULL, error);
}

bool vb_neighbors_save_for(const struct vb_neighbors *neighbors, enum vb_metric metric,
                           const char *path, const char *base, struct vb_error *error)
{
    return write_for(neighbors, &metric, path, base, error);
}

bool vb_neighbors_save(const struct vb_neighbors *neighbors, enum vb_metric metric,
                       const char *path, struct vb_error *error)
{
    return vb_neighbors_write(neighbors, &metric, path, error);
}

#include "data/generate.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/threads.h"
#include "data/embedding.h"
#include "data/normal.h"
#include "data/produce.h"
#include "data/uniform.h"

const char *const vb_data_kind_names[] = {"uniform", "gaussian", "clustered", "embedding", NULL};

enum {
    CLUSTERS = 256
};

static const float cluster_radius = 0.5F; /* per column; the centres' spread is 1 */

/* Row r of a role draws from stream 2r + role, which leaves this one for the model. */
static const uint64_t shared_stream = UINT64_MAX;

struct generator {
    const struct vb_generate_spec *spec;
    void *model;
    enum vb_role role;
    enum vb_dtype file_dtype;
};

static void uniform_row(const void *model, size_t dim, struct vb_random *random, float *row)
{
    (void)model;
    vb_fill_uniform(random, row, dim, 0, 1);
}

static void gaussian_row(const void *model, size_t dim, struct vb_random *random, float *row)
{
    (void)model;
    vb_fill_normal(random, row, dim);
}

static void *make_centres(size_t dim, struct vb_random *random, struct vb_error *error)
{
    float *centres = vb_alloc(CLUSTERS * dim, sizeof *centres, error);
    if (centres)
        vb_fill_normal(random, centres, CLUSTERS * dim);
    return centres;
}

static void clustered_row(const void *centres, size_t dim, struct vb_random *random, float *row)
{
    const float *centre = (const float *)centres + dim * vb_random_below(random, CLUSTERS);
    vb_fill_normal(random, row, dim);
    for (size_t i = 0; i < dim; i++)
        row[i] = centre[i] + cluster_radius * row[i];
}

static const struct {
    void *(*make_model)(size_t dim, struct vb_random *, struct vb_error *);
    void (*make_row)(const void *model, size_t dim, struct vb_random *, float *row);
    float low, high;  /* the values that are spread over a byte's range */
    bool unit_length; /* then those bounds shrink with the root of the dimension */
} kinds[] = {
    [VB_DATA_UNIFORM] = {NULL, uniform_row, 0, 1, false},
    [VB_DATA_GAUSSIAN] = {NULL, gaussian_row, -4, 4, false},
    [VB_DATA_CLUSTERED] = {make_centres, clustered_row, -4.5F, 4.5F, false},
    [VB_DATA_EMBEDDING] = {vb_embedding_model, vb_embedding_row, -3.5F, 3.5F, true},
};

static void scale_to_bytes(const struct generator *generator, float *row)
{
    enum vb_data_kind kind = generator->spec->kind;
    size_t dim = generator->spec->dim;
    float stretch = kinds[kind].unit_length ? sqrtf((float)dim) : 1, low = kinds[kind].low;
    float scale = 256 / (kinds[kind].high - low);
    int shift = vb_dtype_kind(generator->file_dtype) == 'i' ? INT8_MIN : 0;
    for (size_t i = 0; i < dim; i++) {
        int level = (int)((row[i] * stretch - low) * scale);
        row[i] = (float)(CLAMP(level, 0, UINT8_MAX) + shift);
    }
}

static void make_row(const void *context, uint64_t number, void *row)
{
    const struct generator *generator = context;
    struct vb_random random = vb_random_stream(generator->spec->seed, 2 * number + generator->role);
    kinds[generator->spec->kind].make_row(generator->model, generator->spec->dim, &random, row);
    if (vb_dtype_is_integer(generator->file_dtype))
        scale_to_bytes(generator, row);
}

static bool check_spec(const struct vb_generate_spec *spec, struct vb_error *error)
{
    return (spec->dim >= 1 && spec->dim <= VB_GENERATE_MAX_DIM) ||
           VB_BAD_USAGE(error, "cannot generate %" PRIu64 " dimensions, only 1 to %d", spec->dim,
                        VB_GENERATE_MAX_DIM);
}

static bool prepare(struct generator *generator, struct vb_error *error)
{
    const struct vb_generate_spec *spec = generator->spec;
    struct vb_random random = vb_random_stream(spec->seed, shared_stream);
    if (!kinds[spec->kind].make_model)
        return true;
    generator->model = kinds[spec->kind].make_model(spec->dim, &random, error);
    return generator->model != NULL;
}

static void release(struct generator *generator)
{
    free(generator->model);
}

bool vb_generate(const struct vb_generate_spec *spec, enum vb_role role, uint64_t rows,
                 struct vb_matrix *matrix, struct vb_error *error)
{
    __attribute__((cleanup(release))) struct generator generator = {.spec = spec, .role = role};
    if (!check_spec(spec, error) || !prepare(&generator, error) ||
        !vb_matrix_alloc(matrix, rows, spec->dim, VB_FLOAT32, error))
        return false;
#pragma omp parallel for num_threads(vb_thread_count(spec->threads)) schedule(dynamic, 1024)
    for (uint64_t row = 0; row < rows; row++)
        make_row(&generator, row, vb_matrix_row(matrix, row));
    return true;
}

static bool write_rows(struct generator *generator, enum vb_role role, struct vb_writer *writer,
                       struct vb_error *error)
{
    generator->role = role;
    generator->file_dtype = writer->layout.dtype;
    struct vb_producer producer = {.make_row = make_row,
                                   .context = generator,
                                   .dtype = VB_FLOAT32,
                                   .threads = generator->spec->threads,
                                   .progress = generator->spec->progress};
    return vb_produce(&producer, writer, error);
}

/* Sets `*dataset` if the queries go in the base's HDF5 file, and refuses any other clash. */
static bool check_names(const char *base, const char *queries, char **dataset,
                        struct vb_error *error)
{
    VB_AUTO_FILE_NAME first = {0}, second = {0};
    if (!vb_file_name_parse(&first, base, VB_CONTENT_BASE, true, error) ||
        !vb_file_name_parse(&second, queries, VB_CONTENT_QUERIES, true, error) ||
        !vb_file_check_output(queries, VB_CONTENT_QUERIES, NULL, error))
        return false;
    g_autofree char *first_path = g_canonicalize_filename(first.path, NULL);
    g_autofree char *second_path = g_canonicalize_filename(second.path, NULL);
    if (strcmp(first_path, second_path) != 0 && vb_file_check_distinct(base, queries, error))
        return true;
    *dataset = g_strdup(second.dataset ? second.dataset : "test");
    return (first.suffix->format == &vb_format_hdf5 &&
            strcmp(*dataset, first.dataset ? first.dataset : "train") != 0) ||
           VB_BAD_USAGE(error, "%s: the base and the queries need different names", queries);
}

bool vb_generate_files(const struct vb_generate_spec *spec, const char *base, uint64_t base_rows,
                       const char *queries, uint64_t query_rows, struct vb_error *error)
{
    __attribute__((cleanup(release))) struct generator generator = {.spec = spec};
    struct vb_matrix shape = {.rows = base_rows, .dim = spec->dim, .dtype = VB_FLOAT32};
    g_autofree char *dataset = NULL;
    VB_AUTO_WRITER first = {0}, second = {0};
    if (!check_spec(spec, error) || (queries && !check_names(base, queries, &dataset, error)) ||
        !vb_writer_open(&first, base, VB_CONTENT_BASE, &shape, error) ||
        !prepare(&generator, error) || !write_rows(&generator, VB_ROLE_BASE, &first, error))
        return false;
    shape.rows = query_rows;
    if (dataset && !(vb_writer_next_array(&first, dataset, &shape, error) &&
                     write_rows(&generator, VB_ROLE_QUERIES, &first, error)))
        return false;
    /* Both are written before either is put in place, so that old and new are not mixed. */
    if (queries && !dataset &&
        !(vb_writer_finish(&first, error) &&
          vb_writer_open(&second, queries, VB_CONTENT_QUERIES, &shape, error) &&
          write_rows(&generator, VB_ROLE_QUERIES, &second, error) &&
          vb_writer_commit(&second, error)))
        return false;
    return vb_writer_commit(&first, error);
}

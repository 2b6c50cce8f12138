#include "experiment/dataset.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/error.h"
#include "base/matrix.h"
#include "base/random.h"
#include "data/generate.h"
#include "data/sample.h"
#include "experiment/public_source.h"
#include "formats/neighbors.h"
#include "formats/rows.h"
#include "measure/cache.h"

static bool open_counted(struct vb_reader *reader, const char *name, enum vb_content content,
                         uint64_t max_rows, struct vb_error *error)
{
    return vb_reader_open(reader, name, content, max_rows, error) &&
           vb_reader_count(reader, error) &&
           (reader->rows > 0 || VB_FAIL(error, "%s: has no rows", name));
}

static bool inspect_files(struct vb_data_source *source, struct vb_error *error)
{
    struct vb_source_spec *spec = &source->spec;
    VB_AUTO_READER base = {0}, query = {0};
    if (!open_counted(&base, spec->base, VB_CONTENT_BASE, spec->hold_out ? 0 : spec->rows, error))
        return false;
    source->dim = base.dim, source->dtype = base.dtype;
    if (spec->hold_out) {
        source->rows = base.rows - spec->hold_out, source->query_rows = spec->hold_out;
        return spec->hold_out <= base.rows / 2 ||
               VB_BAD_USAGE(error, "hold-out is over half of the %" PRIu64 " rows of %s", base.rows,
                            spec->base);
    }
    if (!spec->query && !vb_file_is_set(spec->base))
        return VB_BAD_USAGE(error,
                            "%s needs queries: give query=FILE, or hold-out=1000 to take "
                            "some of its rows",
                            spec->base);
    spec->query = spec->query ? spec->query : spec->base;
    if (!open_counted(&query, spec->query, VB_CONTENT_QUERIES, 0, error))
        return false;
    source->rows = base.rows, source->query_rows = query.rows;
    return query.dim == base.dim || VB_FAIL(error, "%s has %zu dimensions, but %s has %zu",
                                            spec->query, query.dim, spec->base, base.dim);
}

static bool inspect_public(struct vb_data_source *source, struct vb_error *error)
{
    struct vb_source_spec *spec = &source->spec;
    if (spec->base || spec->query || spec->hold_out || spec->generate >= 0 || spec->dim)
        return VB_BAD_USAGE(error, "a public set has its own vectors and queries, so it takes no "
                                   "'base', 'query', 'hold-out', 'generate' or 'dim'");
    const struct vb_public_source *found = source->public_set =
        vb_public_source_new(spec->public_set, spec->rows, spec->cache, error);
    if (!found)
        return false;
    spec->base = found->base, spec->query = found->query;
    source->rows = found->rows, source->query_rows = found->set->query_rows;
    source->dim = found->set->dim, source->dtype = found->set->dtype;
    return true;
}

static bool inspect(struct vb_data_source *source, struct vb_error *error)
{
    const struct vb_source_spec *spec = &source->spec;
    if (spec->public_set)
        return inspect_public(source, error);
    if ((spec->generate >= 0) == (spec->base != NULL))
        return VB_BAD_USAGE(error,
                            "a dataset has either 'base' or 'generate', or names a 'public' set");
    if (spec->base && spec->dim)
        return VB_BAD_USAGE(error, "'dim' is for generated data; a file has its own");
    if (spec->query && spec->hold_out)
        return VB_BAD_USAGE(error, "queries come from either 'query' or 'hold-out'");
    if (spec->base)
        return inspect_files(source, error);
    if (spec->query || spec->hold_out)
        return VB_BAD_USAGE(error, "generated data has its own queries; 'query-rows' counts them");
    source->rows = spec->rows, source->query_rows = spec->query_rows;
    source->dim = spec->dim, source->dtype = VB_FLOAT32;
    return (spec->rows && spec->dim) ||
           VB_BAD_USAGE(error, "generated data needs 'rows' and 'dim'");
}

struct vb_data_source *vb_data_source_new(const struct vb_source_spec *spec, struct vb_error *error)
{
    struct vb_data_source source = {.spec = *spec};
    return inspect(&source, error) ? g_memdup2(&source, sizeof source) : NULL;
}

void vb_data_source_free(struct vb_data_source *source)
{
    vb_public_source_free(source->public_set);
    g_free(source->identity);
    g_free(source->base);
    g_free(source->query);
    g_free(source);
}

bool vb_data_source_metric(const struct vb_data_source *source, enum vb_metric *metric)
{
    if (!source->public_set)
        return source->spec.base && vb_file_metric(source->spec.base, metric);
    *metric = source->public_set->set->metric;
    return true;
}

char *vb_hash_named_file(const char *cache, const char *name, struct vb_error *error)
{
    g_autofree char *path = vb_file_path(name);
    g_auto(GStrv) files = vb_file_paths(name, VB_CONTENT_ANY);
    g_autoptr(GString) hashes = g_string_new(NULL);
    for (char **file = files; *file; file++) {
        g_autofree char *hash = vb_hash_file(cache, *file, error);
        if (!hash)
            return NULL;
        g_string_append(hashes, hash);
    }
    return g_strconcat(hashes->str, name + strlen(path), NULL);
}

static struct vb_generate_spec generator(const struct vb_source_spec *spec)
{
    return (struct vb_generate_spec){.kind = spec->generate, .dim = spec->dim, .seed = spec->seed};
}

/* The first rows stand for the generator, its settings and its version. */
static char *hash_generator(const struct vb_source_spec *spec, struct vb_error *error)
{
    const uint64_t rows = 16;
    VB_AUTO_MATRIX first = {0};
    struct vb_generate_spec settings = generator(spec);
    if (!vb_generate(&settings, VB_ROLE_BASE, rows, &first, error))
        return NULL;
    return g_strdup_printf("%016" PRIx64, vb_matrix_hash(&first));
}

bool vb_data_source_identify(struct vb_data_source *source, struct vb_error *error)
{
    const struct vb_source_spec *spec = &source->spec;
    if (source->identity)
        return true;
    if (source->public_set) {
        source->identity = vb_public_source_identity(source->public_set);
        source->base = g_strdup(spec->base), source->query = g_strdup(spec->query);
        return true;
    }
    g_autofree char *base = spec->base ? vb_hash_named_file(spec->cache, spec->base, error)
                                       : hash_generator(spec, error);
    g_autofree char *query =
        base && spec->query ? vb_hash_named_file(spec->cache, spec->query, error) : NULL;
    if (!base || (spec->query && !query))
        return false;
    json_auto_t *key = json_pack("[s, s?, I, I, I]", base, query, (json_int_t)source->rows,
                                 (json_int_t)source->query_rows, (json_int_t)spec->seed);
    source->identity = vb_hash_json(key);
    source->base =
        spec->query ? g_strdup(spec->base) : vb_cache_path(spec->cache, "data", key, "-base.npy");
    source->query =
        spec->query ? g_strdup(spec->query) : vb_cache_path(spec->cache, "data", key, "-query.npy");
    return true;
}

static bool is_ready(const struct vb_data_source *source)
{
    const struct vb_public_source *fetched = source->public_set;
    if (fetched)
        return vb_is_fetched(fetched->set, fetched->rows, fetched->folder);
    return source->spec.query || (source->base && g_file_test(source->base, G_FILE_TEST_EXISTS) &&
                                  g_file_test(source->query, G_FILE_TEST_EXISTS));
}

uint64_t vb_data_source_disk(const struct vb_data_source *source)
{
    return is_ready(source)
               ? 0
               : (source->rows + source->query_rows) * source->dim * vb_dtype_size(source->dtype);
}

static bool copy_rows_up_to(struct vb_reader *reader, uint64_t end, struct vb_writer *writer,
                            struct vb_error *error)
{
    while (reader->position < end) {
        uint64_t first = reader->position;
        struct vb_matrix block;
        if (!vb_reader_next(reader, end - first, &block, error) ||
            !vb_matrix_check_finite(&block, first, error) ||
            !vb_writer_put(writer, &block, first, error))
            return false;
        if (!block.rows)
            return VB_FAIL(error, "%s: changed while it was being read", reader->name);
    }
    return true;
}

/* A file may be sorted by topic, and tuning takes some queries and leaves others: so the queries
 * are drawn from all over the file, and then shuffled. */
static bool hold_out(const struct vb_data_source *source, struct vb_error *error)
{
    const struct vb_source_spec *spec = &source->spec;
    struct vb_matrix shape = {.rows = source->rows, .dim = source->dim, .dtype = source->dtype};
    VB_AUTO_READER reader = {0};
    VB_AUTO_WRITER rest = {0};
    VB_AUTO_MATRIX queries = {0};
    if (!open_counted(&reader, spec->base, VB_CONTENT_BASE, 0, error) ||
        !vb_writer_open(&rest, source->base, VB_CONTENT_BASE, &shape, error) ||
        !vb_matrix_alloc(&queries, spec->hold_out, source->dim, source->dtype, error))
        return false;
    struct vb_random random = vb_random_stream(spec->seed, UINT64_MAX);
    for (uint64_t pick = 0; pick < queries.rows; pick++) {
        uint64_t row = vb_sample_row(reader.rows, queries.rows, pick, spec->seed);
        struct vb_matrix one;
        if (!copy_rows_up_to(&reader, row, &rest, error) ||
            !vb_reader_next(&reader, 1, &one, error) || !vb_matrix_check_finite(&one, row, error))
            return false;
        void *place = vb_matrix_row(&queries, vb_random_below(&random, pick + 1));
        memmove(vb_matrix_row(&queries, pick), place, queries.stride);
        memcpy(place, one.data, queries.stride * one.rows);
    }
    return copy_rows_up_to(&reader, reader.rows, &rest, error) &&
           vb_matrix_save(&queries, source->query, error) && vb_writer_commit(&rest, error);
}

/* Holding the folder's lock proves that a half-written file there is from a run that was killed. */
static void remove_leftovers(const char *folder)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name = NULL; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (g_pattern_match_simple(".vecbench-*.part", name))
            unlink(path);
    }
}

static bool make_files(const struct vb_data_source *source, struct vb_error *error)
{
    if (source->spec.hold_out)
        return hold_out(source, error);
    struct vb_generate_spec settings = generator(&source->spec);
    return vb_generate_files(&settings, source->base, source->rows, source->query,
                             source->query_rows, error);
}

bool vb_data_source_prepare(const struct vb_data_source *source, const struct vb_progress *progress,
                            struct vb_error *error)
{
    if (source->public_set)
        return vb_public_source_fetch(source->public_set, progress, error);
    if (is_ready(source))
        return true;
    g_autofree char *folder = g_path_get_dirname(source->base);
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0)
        return VB_FAIL_ERRNO(error, folder, "open the cache");
    if (flock(lock, LOCK_EX) == 0)
        remove_leftovers(folder);
    bool ok = is_ready(source) || make_files(source, error);
    close(lock);
    return ok;
}

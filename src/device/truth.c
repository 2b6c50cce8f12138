#include "device/truth.h"

#include <dlfcn.h>
#include <math.h>

#include "base/matrix.h"
#include "base/plugins.h"
#include "base/threads.h"
#include "device/library.h"
#include "exact/distance.h"

enum {
    PART_BYTES = 1 << 30 /* more would save no time, and a copy of it may be needed */
};

static const struct vb_device_library *load_library(struct vb_error *error)
{
    g_autoptr(GPtrArray) paths = vb_plugin_paths();
    for (unsigned i = 0; i < paths->len; i++) {
        if (!g_str_has_suffix(paths->pdata[i], "/cuda.so"))
            continue;
        void *plugin = dlopen(paths->pdata[i], RTLD_NOW | RTLD_LOCAL);
        __typeof__(vb_device_library_v1) *get =
            plugin ? dlsym(plugin, "vb_device_library_v1") : NULL;
        if (!get)
            (void)VB_FAIL(error, "cannot load a plug-in: %s", dlerror());
        return get ? get() : NULL;
    }
    (void)VB_UNSUPPORTED(error, "the cuda plug-in is not installed: " VB_GPU_ADVICE);
    return NULL;
}

/* Parts come in order, so a tie stays with the row that is already there. Merging from the far end
 * needs no spare room. */
static void merge(void *context, uint64_t query, const struct vb_device_hit *hits, size_t count)
{
    const struct vb_neighbors *truth = context;
    int64_t *ids = truth->ids + query * truth->k;
    double *distances = truth->distances + query * truth->k;
    for (size_t kept = truth->k; count;) {
        size_t place = kept + count - 1;
        bool is_hit = !kept || hits[count - 1].distance >= distances[kept - 1];
        size_t from = is_hit ? --count : --kept;
        if (place < truth->k) {
            ids[place] = is_hit ? (int64_t)hits[from].id : ids[from];
            distances[place] = is_hit ? hits[from].distance : distances[from];
        }
    }
}

/* A view, unless the type differs. */
static bool as_floats(struct vb_matrix *floats, const struct vb_matrix *rows, unsigned threads,
                      struct vb_error *error)
{
    *floats = vb_matrix_slice(rows, 0, rows->rows);
    if (rows->dtype == VB_FLOAT32)
        return true;
    if (!vb_matrix_alloc(floats, rows->rows, rows->dim, VB_FLOAT32, error))
        return false;
    floats->name = rows->name;
#pragma omp parallel for num_threads(vb_thread_count(threads))
    for (uint64_t row = 0; row < rows->rows; row++)
        vb_kernels()->to_float32(rows->dtype, vb_matrix_row(rows, row), vb_matrix_row(floats, row),
                                 rows->dim);
    return true;
}

static bool search_parts(const struct vb_matrix *base, uint64_t first_row,
                         const struct vb_matrix *queries, const struct vb_truth_spec *spec,
                         struct vb_neighbors *truth, struct vb_error *error)
{
    const struct vb_device_library *library = load_library(error);
    uint64_t step = 0;
    VB_AUTO_MATRIX asked = {0};
    if (!library || !library->count_fitting_rows(base->dim, &step, error) ||
        !as_floats(&asked, queries, spec->threads, error))
        return false;
    step = MAX(MIN(step, PART_BYTES / sizeof(float) / base->dim) / 8, 1) * 8; /* a filter's bytes */
    for (uint64_t first = 0; first < base->rows; first += step) {
        struct vb_matrix stored = vb_matrix_slice(base, first, MIN(step, base->rows - first));
        VB_AUTO_MATRIX part = {0};
        const struct vb_device_search search = {
            &part,        &asked,  first_row + first,
            spec->metric, spec->k, spec->filter ? spec->filter + first / 8 : NULL,
            merge,        truth};
        if (!as_floats(&part, &stored, spec->threads, error) ||
            !library->find_nearest(&search, error))
            return false;
    }
    return true;
}

static bool check_type(const struct vb_matrix *matrix, struct vb_error *error)
{
    return !vb_rounds_in_float32(matrix->dtype) ||
           VB_UNSUPPORTED(error, "%s: a GPU cannot hold %s values exactly; use the CPU",
                          vb_matrix_label(matrix, "vectors"), vb_dtype_name(matrix->dtype));
}

bool vb_device_truth(const struct vb_matrix *base, uint64_t first_row,
                     const struct vb_matrix *queries, const struct vb_truth_spec *spec,
                     struct vb_neighbors *truth, struct vb_error *error)
{
    if (spec->metric == VB_L1 || spec->metric == VB_HAMMING)
        return VB_UNSUPPORTED(error, "a GPU serves l2, ip and cosine, but not %s; use the CPU",
                              vb_metric_name(spec->metric));
    if (!vb_check_comparable(base, queries, spec->metric, error) || !check_type(base, error) ||
        !check_type(queries, error) ||
        !vb_neighbors_alloc(truth, queries->rows, spec->k, true, error))
        return false;
    for (uint64_t i = 0; i < truth->rows * truth->k; i++) {
        truth->ids[i] = -1;
        truth->distances[i] = INFINITY;
    }
    if (!search_parts(base, first_row, queries, spec, truth, error)) {
        vb_neighbors_free(truth);
        return false;
    }
    for (uint64_t i = 0; spec->metric == VB_IP && i < truth->rows * truth->k; i++)
        truth->distances[i] = 0 - truth->distances[i];
    return true;
}

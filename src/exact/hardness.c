#include "exact/hardness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/ascending.h"
#include "base/matrix.h"
#include "data/sample.h"
#include "exact/distance.h"
#include "vecbench/truth.h"

enum {
    DIMENSION_NEIGHBORS = 20,
    TYPICAL_ROWS = 1000, /* that stand for the whole base in a mean distance */
    QUERY_SEED = 1,
    TYPICAL_SEED = 2
};

struct survey {
    const struct vb_hardness_spec *spec;
    struct vb_matrix queries, typical;
    struct vb_neighbors nearest;
};

static void survey_free(struct survey *survey)
{
    vb_matrix_free(&survey->queries);
    vb_matrix_free(&survey->typical);
    vb_neighbors_free(&survey->nearest);
}

static uint64_t next_pick(const struct survey *survey, const struct vb_matrix *sample,
                          uint64_t taken)
{
    uint64_t seed = sample == &survey->typical ? TYPICAL_SEED : QUERY_SEED;
    return taken < sample->rows ? vb_sample_row(survey->spec->rows, sample->rows, taken, seed)
                                : UINT64_MAX;
}

/* The typical rows and, if there are no others, the queries: in one pass, as gzip cannot seek. */
static bool sample_base(struct survey *survey, struct vb_error *error)
{
    const struct vb_hardness_spec *spec = survey->spec;
    struct vb_matrix *samples[] = {&survey->typical, &survey->queries}, row = {0};
    VB_AUTO_READER reader = {0};
    if (!vb_reader_open(&reader, spec->base, VB_CONTENT_BASE, 0, error))
        return false;
    reader.skips_unseen = true;
    uint64_t sizes[] = {TYPICAL_ROWS, spec->sample}, taken[] = {0, spec->queries ? UINT64_MAX : 0};
    for (size_t i = 0; i < 2; i++)
        if (!taken[i] && !vb_matrix_alloc(samples[i], MIN(sizes[i], spec->rows), reader.dim,
                                          reader.dtype, error))
            return false;
    for (;;) {
        size_t i =
            next_pick(survey, samples[1], taken[1]) < next_pick(survey, samples[0], taken[0]);
        uint64_t id = next_pick(survey, samples[i], taken[i]);
        if (id == UINT64_MAX)
            return true;
        if (!vb_read_row(&reader, id, &row, error))
            return false;
        memcpy(vb_matrix_row(samples[i], taken[i]++), row.data, samples[i]->stride);
    }
}

static bool pick_queries(const struct vb_hardness_spec *spec, struct vb_matrix *picked,
                         struct vb_error *error)
{
    const struct vb_matrix *all = spec->queries;
    if (!vb_matrix_alloc(picked, MIN(spec->sample, all->rows), all->dim, all->dtype, error))
        return false;
    picked->name = all->name;
    for (uint64_t i = 0; i < picked->rows; i++)
        memcpy(vb_matrix_row(picked, i),
               vb_matrix_row(all, vb_sample_row(all->rows, picked->rows, i, QUERY_SEED)),
               picked->stride);
    return true;
}

/* The row of the base that a query was taken from, or -1. */
static int64_t own_row(const struct survey *survey, uint64_t query)
{
    const struct vb_hardness_spec *spec = survey->spec;
    return spec->queries
               ? -1
               : (int64_t)vb_sample_row(spec->rows, survey->queries.rows, query, QUERY_SEED);
}

/* A distance that doubles when the rows are twice as far apart. */
static double as_length(enum vb_metric metric, double distance)
{
    const double rounding = 1e-14; /* what is left of 1 - cos between equal rows */
    return metric == VB_L2       ? sqrt(distance)
           : metric == VB_COSINE ? sqrt(2 * distance) * (distance > rounding)
                                 : distance;
}

static double mean_length(const struct survey *survey, uint64_t query, double *buffers)
{
    const struct vb_matrix *typical = &survey->typical;
    enum vb_metric metric = survey->spec->metric;
    struct vb_probe probe =
        vb_probe_make(typical, metric, &survey->queries, query, buffers, buffers + typical->dim);
    int64_t own = own_row(survey, query);
    double sum = 0, count = 0;
    for (uint64_t row = 0; row < typical->rows; row++)
        if ((int64_t)vb_sample_row(survey->spec->rows, typical->rows, row, TYPICAL_SEED) != own) {
            sum += as_length(metric, vb_probe_score(&probe, row).distance);
            count++;
        }
    return sum / count;
}

/* A query's distances, nearest first, without that to its own row. */
static const double *distances_to_others(const struct survey *survey, uint64_t query)
{
    size_t k = survey->nearest.k;
    double *distances = survey->nearest.distances + query * k;
    int64_t own = own_row(survey, query);
    for (size_t i = 0; i < k; i++)
        if (survey->nearest.ids[query * k + i] == own)
            memmove(distances + i, distances + i + 1, (k - i - 1) * sizeof *distances);
    return distances;
}

static void summarize(const struct survey *survey, struct vb_hardness *hardness)
{
    const struct vb_hardness_spec *spec = survey->spec;
    size_t others = survey->nearest.k - !spec->queries, k = spec->k, contrast_count = 0;
    size_t last = MIN(DIMENSION_NEIGHBORS, others) - 1;
    g_autofree double *contrasts = g_new(double, survey->queries.rows);
    g_autofree double *buffers = g_new(double, 2 * survey->queries.dim);
    double logs = 0, log_count = 0, tied = 0;
    for (uint64_t query = 0; query < survey->queries.rows; query++) {
        const double *distances = distances_to_others(survey, query);
        tied += k < others && distances[k - 1] == distances[k];
        if (spec->metric == VB_IP) /* which is no distance */
            continue;
        for (size_t i = 0; i < last; i++) {
            double length = as_length(spec->metric, distances[i]);
            logs += length > 0 ? log(as_length(spec->metric, distances[last]) / length) : 0;
            log_count += length > 0;
        }
        double kth = k <= others ? as_length(spec->metric, distances[k - 1]) : 0;
        if (kth > 0)
            contrasts[contrast_count++] = mean_length(survey, query, buffers) / kth;
    }
    qsort(contrasts, contrast_count, sizeof *contrasts, vb_ascending_double);
    *hardness = (struct vb_hardness){
        .queries = survey->queries.rows,
        .intrinsic_dimension = logs > 0 ? log_count / logs : NAN,
        .relative_contrast =
            contrast_count
                ? (contrasts[(contrast_count - 1) / 2] + contrasts[contrast_count / 2]) / 2
                : NAN,
        .tied_share = k < others ? tied / (double)survey->queries.rows : NAN};
}

bool vb_measure_hardness(const struct vb_hardness_spec *spec, struct vb_hardness *hardness,
                         struct vb_error *error)
{
    __attribute__((cleanup(survey_free))) struct survey survey = {.spec = spec};
    const struct vb_truth_spec search = {
        .metric = spec->metric,
        .k = MIN(MAX(spec->k + 1, DIMENSION_NEIGHBORS) + !spec->queries, spec->rows)};
    if ((spec->queries && !pick_queries(spec, &survey.queries, error)) ||
        !sample_base(&survey, error) ||
        !vb_truth_of_file(&(struct vb_base_file){.name = spec->base}, &survey.queries, &search,
                          &survey.nearest, error))
        return false;
    summarize(&survey, hardness);
    return true;
}

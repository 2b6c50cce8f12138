#include "measure/truth_source.h"

#include <inttypes.h>
#include <string.h>

#include "base/matrix.h"
#include "exact/audit.h"
#include "exact/filtered.h"
#include "formats/neighbors.h"
#include "measure/cache.h"

/* A given truth is recomputed for as many queries as this much arithmetic allows. */
static const double check_multiply_adds = 2e10;
static const uint64_t least_checked_queries = 64;

static bool compute(struct vb_query_set *set, size_t k, struct vb_error *error)
{
    struct vb_truth_spec spec = {.metric = set->metric, .k = k};
    return vb_filtered_truth(set->base, &set->queries, &spec, &set->filter, &set->truth, error);
}

static bool fetch_or_compute(struct vb_query_set *set, const struct vb_vectors *vectors,
                             const struct vb_case *spec, struct vb_error *error)
{
    json_auto_t *key =
        json_pack("[soOIsIs]", VB_VERSION, vb_vectors_identity(vectors),
                  json_object_get(vectors->facts, "query_hash"), (json_int_t)set->queries.rows,
                  vb_metric_name(set->metric), (json_int_t)spec->k, set->filter.identity);
    g_autofree char *path = vb_cache_path(spec->cache, "truth", key, "");
    size_t size = set->queries.rows * spec->k * sizeof(int64_t);
    g_autoptr(GBytes) known = vb_cache_fetch(path);
    if (known && g_bytes_get_size(known) == size) {
        if (!vb_neighbors_alloc(&set->truth, set->queries.rows, spec->k, false, error))
            return false;
        memcpy(set->truth.ids, g_bytes_get_data(known, NULL), size);
        return true;
    }
    if (!compute(set, spec->k, error))
        return false;
    vb_cache_store(path, set->truth.ids, size); /* a cache that is full only costs time */
    return true;
}

/* Adds the likely cause to the refusal in `error`, and is false. */
static bool explain(const struct vb_query_set *set, const struct vb_neighbors *given, size_t k,
                    uint64_t sample, struct vb_error *error)
{
    const struct vb_audit_spec spec = {.metric = set->metric, .k = k, .sample = sample};
    const struct vb_neighbors ids = {set->queries.rows, given->k, given->ids, NULL};
    struct vb_audit audit;
    struct vb_error ignored;
    bool is_known =
        vb_filtered_audit(&ids, set->base, &set->queries, &spec, &set->filter, &audit, &ignored) &&
        !audit.passed;
    g_autofree char *refusal = g_strdup(error->message);
    return VB_FAIL(error, "%s. Likely cause: %s. Leave the truth out to have it computed", refusal,
                   is_known ? audit.explanation : "another base, queries, metric or filter");
}

static bool read_given(struct vb_query_set *set, const char *path, size_t k, struct vb_error *error)
{
    VB_AUTO_NEIGHBORS given = {0};
    if (!vb_neighbors_load_for(&given, path, set->base->name, error))
        return false;
    if (given.rows < set->queries.rows || given.k < k)
        return VB_FAIL(error,
                       "%s: has %zu neighbours for each of %" PRIu64
                       " queries, but the case needs %zu for each of %" PRIu64,
                       path, given.k, given.rows, k, set->queries.rows);
    if (!vb_neighbors_alloc(&set->truth, set->queries.rows, k, false, error))
        return false;
    int64_t lowest = set->filter.kind == VB_FILTER_NONE ? 0 : -1;
    for (uint64_t row = 0; row < set->truth.rows; row++)
        for (size_t i = 0; i < k; i++) {
            int64_t id = set->truth.ids[row * k + i] = given.ids[row * given.k + i];
            if (id >= lowest && id < (int64_t)set->base->rows)
                continue;
            (void)VB_FAIL(error,
                          "%s: row %" PRIu64 " has id %" PRId64 ", but %s has %" PRIu64 " rows",
                          path, row, id, set->base->name, set->base->rows);
            return explain(set, &given, k, least_checked_queries, error);
        }
    return true;
}

/* Others compute truth in float32, so near ties in their order are no fault. */
static bool compare(const struct vb_query_set *whole, const struct vb_query_set *sample,
                    const struct vb_neighbors *given, size_t k, const char *path,
                    struct vb_error *error)
{
    g_autofree double *recalls = g_new(double, given->rows);
    struct vb_recall recall;
    if (!vb_query_set_score(sample, given, k, VB_FLOAT32, recalls, &recall, error))
        return false;
    if (recall.misses == recall.rounding_misses && !recall.filtered_ids)
        return true;
    uint64_t worst = 0;
    for (uint64_t row = 0; row < given->rows; row++)
        if (recalls[row] < 1 && !(recalls[worst] <= recalls[row]))
            worst = row;
    (void)VB_FAIL(error,
                  "%s: row %" PRIu64 " is not the %zu nearest under %s (of %" PRIu64
                  " rows recomputed, it holds %.4g%% of the true neighbours)",
                  path, vb_query_set_origin(whole, given->rows, worst), k,
                  vb_metric_name(whole->metric), given->rows, 100 * recall.recall);
    return explain(sample, given, given->k, 0, error);
}

static bool spot_check(const struct vb_query_set *set, const char *path, struct vb_error *error)
{
    double affordable = check_multiply_adds / ((double)set->base->rows * (double)set->base->dim);
    uint64_t count = MIN(set->queries.rows, MAX(least_checked_queries, (uint64_t)affordable));
    size_t k = set->truth.k;
    VB_AUTO_QUERY_SET sample = {0};
    if (!vb_query_set_pick(set, count, false, &sample, error))
        return false;
    VB_AUTO_NEIGHBORS given = sample.truth;
    sample.truth = (struct vb_neighbors){0};
    /* Recall is also reported for the first ten, so those must be the nearest ten. */
    return compute(&sample, k, error) && compare(set, &sample, &given, k, path, error) &&
           (k <= 10 || compare(set, &sample, &given, 10, path, error));
}

bool vb_truth_obtain(struct vb_query_set *set, const struct vb_vectors *vectors,
                     const struct vb_case *spec, struct vb_error *error)
{
    if (spec->k > set->base->rows)
        return VB_FAIL(error, "%s: k is %" PRIu64 ", but there are only %" PRIu64 " rows",
                       spec->base, spec->k, set->base->rows);
    if (!spec->truth)
        return fetch_or_compute(set, vectors, spec, error);
    return read_given(set, spec->truth, spec->k, error) && spot_check(set, spec->truth, error);
}

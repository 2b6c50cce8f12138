#include "measure/workload.h"

#include <math.h>

#include "measure/cache.h"
#include "measure/truth_source.h"
#include "results/record.h"

static json_t *key_of(const struct vb_case *spec)
{
    struct vb_case asked = {.k = spec->k,
                            .queries = spec->queries,
                            .truth = spec->truth,
                            .filter = spec->filter,
                            .recall = spec->recall > 0};
    return vb_case_encode(&asked);
}

bool vb_workload_fits(const struct vb_workload *workload, const struct vb_case *spec)
{
    json_auto_t *key = key_of(spec);
    return json_equal(key, workload->key);
}

static bool fill(struct vb_workload *workload, const struct vb_vectors *vectors,
                 const struct vb_case *spec, struct vb_error *error)
{
    uint64_t wanted = spec->queries ? spec->queries : VB_WANTED_QUERIES;
    uint64_t held_out = spec->recall > 0 ? VB_TUNING_QUERIES : 0;
    uint64_t rows = MIN(vectors->queries.rows, wanted + held_out);
    if (held_out && rows < 2)
        return VB_FAIL(error, "%s: has one query, but tuning needs others than those reported",
                       spec->query);
    /* Half of a small file at most, unless the rest would go unused. */
    held_out = MIN(held_out, MAX(rows / 2, rows - MIN(rows, wanted)));

    if (vb_case_changed_rows(spec, vectors->base.rows) > vectors->base.rows)
        return VB_UNSUPPORTED(error, "%s has fewer rows than the %s to be changed", spec->base,
                              spec->change);
    if (!vb_filter_make(&workload->filter, &spec->filter, &vectors->base, rows, spec->metric,
                        error))
        return false;
    if (workload->filter.kind != VB_FILTER_NONE && workload->filter.selectivity == 0)
        return VB_FAIL(error, "no row of %s passes the filter '%.200s'", spec->base,
                       spec->filter.text);
    if (!vb_filter_expand(&workload->filter, error))
        return false;
    struct vb_query_set all = {.base = &vectors->base,
                               .metric = spec->metric,
                               .queries = vb_matrix_slice(&vectors->queries, 0, rows),
                               .fed = vb_matrix_slice(&vectors->fed_queries, 0, rows),
                               .filter = workload->filter};
    bool ok = vb_truth_obtain(&all, vectors, spec, error) &&
              vb_query_set_pick(&all, held_out, false, &workload->tuning, error) &&
              vb_query_set_pick(&all, held_out, true, &workload->reported, error);
    vb_neighbors_free(&all.truth);
    return ok;
}

bool vb_workload_make(struct vb_workload *workload, const struct vb_vectors *vectors,
                      const struct vb_case *spec, struct vb_error *error)
{
    vb_workload_free(workload);
    if (!fill(workload, vectors, spec, error))
        return false;
    workload->key = key_of(spec);
    return true;
}

void vb_workload_free(struct vb_workload *workload)
{
    json_decref(workload->key);
    vb_query_set_free(&workload->reported);
    vb_query_set_free(&workload->tuning);
    vb_filter_free(&workload->filter);
    *workload = (struct vb_workload){0};
}

static json_t *describe_filter(const struct vb_filter *filter, const char *text)
{
    if (filter->kind == VB_FILTER_NONE)
        return json_null();
    return json_pack("{ss so sf sI ss}", "kind", vb_filter_kind_names[filter->kind], "spec",
                     vb_json_text(text), "selectivity", filter->selectivity, "passing_rows",
                     (json_int_t)llround(filter->selectivity * (double)filter->rows), "hash",
                     filter->identity);
}

void vb_workload_describe(const struct vb_workload *workload, const struct vb_vectors *vectors,
                          const struct vb_case *spec, json_t *record)
{
    const struct vb_neighbors *truth = &workload->reported.truth;
    g_autofree char *hash = vb_hash_bytes(truth->ids, truth->rows * truth->k * sizeof(int64_t));
    json_t *dataset = json_copy(vectors->facts);
    json_object_set_new(dataset, "truth_hash", json_string(hash));
    json_object_set_new(record, "dataset", dataset);
    json_object_set_new(record, "dtype", json_string(vb_dtype_name(vectors->fed_base.dtype)));
    json_object_set_new(record, "filter", describe_filter(&workload->filter, spec->filter.text));
    if (vb_case_writes(spec))
        json_object_set_new(
            json_object_get(record, "lifecycle"), "changed_rows",
            json_integer((json_int_t)vb_case_changed_rows(spec, vectors->base.rows)));
}

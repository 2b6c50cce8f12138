#include "exact/filtered.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/matrix.h"
#include "base/memory.h"
#include "base/threads.h"

/* Each group's queries, as a linked list in rising order. */
struct members {
    int64_t *first, *next; /* -1 ends a list */
};

static void members_free(struct members *members)
{
    free(members->first);
    free(members->next);
}

#define AUTO_MEMBERS __attribute__((cleanup(members_free))) struct members

static bool members_list(struct members *members, const struct vb_filter *filter, uint64_t queries,
                         struct vb_error *error)
{
    members->first = vb_alloc(filter->groups, sizeof(int64_t), error);
    members->next = vb_alloc(queries, sizeof(int64_t), error);
    if (!members->first || !members->next)
        return false;
    memset(members->first, -1, filter->groups * sizeof(int64_t));
    for (int64_t query = (int64_t)queries - 1; query >= 0; query--) {
        members->next[query] = members->first[filter->group_of_query[query]];
        members->first[filter->group_of_query[query]] = query;
    }
    return true;
}

static bool group_truth(const struct vb_matrix *base, const struct vb_matrix *queries,
                        struct vb_truth_spec spec, const struct vb_filter *filter, size_t group,
                        const struct members *members, struct vb_neighbors *truth,
                        struct vb_error *error)
{
    VB_AUTO_MATRIX asked = {0};
    VB_AUTO_NEIGHBORS found = {0};
    uint64_t count = 0;
    for (int64_t query = members->first[group]; query >= 0; query = members->next[query])
        count++;
    if (!count)
        return true;
    g_autofree uint8_t *bits = vb_alloc(filter->stride, 1, error);
    if (!bits || !vb_matrix_alloc(&asked, count, queries->dim, queries->dtype, error))
        return false;
    asked.name = queries->name;
    count = 0;
    for (int64_t query = members->first[group]; query >= 0; query = members->next[query])
        memcpy(vb_matrix_row(&asked, count++), vb_matrix_row(queries, query), asked.stride);
    vb_filter_write_group(filter, group, bits);
    spec.filter = bits;
    if (!vb_truth(base, &asked, &spec, &found, error))
        return false;
    size_t k = spec.k, from = 0;
    for (int64_t query = members->first[group]; query >= 0; query = members->next[query]) {
        memcpy(truth->ids + query * k, found.ids + from, k * sizeof *found.ids);
        memcpy(truth->distances + query * k, found.distances + from, k * sizeof *found.distances);
        from += k;
    }
    return true;
}

bool vb_filtered_truth(const struct vb_matrix *base, const struct vb_matrix *queries,
                       const struct vb_truth_spec *spec, const struct vb_filter *filter,
                       struct vb_neighbors *truth, struct vb_error *error)
{
    struct vb_truth_spec each = *spec;
    each.filter = filter->bits;
    if (!filter->group_of_query)
        return vb_truth(base, queries, &each, truth, error);
    AUTO_MEMBERS members = {0};
    if (!members_list(&members, filter, queries->rows, error) ||
        !vb_neighbors_alloc(truth, queries->rows, spec->k, true, error))
        return false;
    /* Threads share the groups if there are enough, and otherwise each group's work. */
    unsigned threads = vb_thread_count(spec->threads);
    bool by_group = filter->groups >= 4 * (size_t)threads;
    each.threads = by_group ? 1 : threads;
    _Atomic bool ok = true;
#pragma omp parallel for schedule(dynamic) num_threads(threads) if (by_group)
    for (size_t group = 0; group < filter->groups; group++) {
        struct vb_error own;
        if (ok && !group_truth(base, queries, each, filter, group, &members, truth, &own)) {
#pragma omp critical
            *error = own;
            ok = false;
        }
    }
    if (!ok)
        vb_neighbors_free(truth);
    return ok;
}

static struct vb_neighbors one_row(const struct vb_neighbors *all, int64_t row)
{
    return (struct vb_neighbors){1, all->k, all->ids + row * all->k,
                                 all->distances ? all->distances + row * all->k : NULL};
}

/* Adds one query's score to `sum`, whose two recalls are still sums. */
static bool add_recall(const struct vb_neighbors *answers, const struct vb_neighbors *truth,
                       struct vb_recall_spec spec, int64_t query, struct vb_recall *sum,
                       struct vb_error *error)
{
    struct vb_neighbors answer = one_row(answers, query), expected = one_row(truth, query);
    struct vb_matrix vector;
    struct vb_recall one;
    if (spec.queries) {
        vector = vb_matrix_slice(spec.queries, query, 1);
        spec.queries = &vector;
    }
    if (spec.per_query)
        spec.per_query += query;
    if (!vb_recall(&answer, &expected, &spec, &one, error)) {
        vb_error_prefix(error, "counting from query %" PRId64, query);
        return false;
    }
    sum->recall += one.empty_queries ? 0 : one.recall;
    sum->recall_by_id += one.empty_queries ? 0 : one.recall_by_id;
    sum->empty_queries += one.empty_queries;
    sum->queries += one.queries;
    sum->misses += one.misses;
    sum->rounding_misses += one.rounding_misses;
    sum->repeated_ids += one.repeated_ids;
    sum->invalid_ids += one.invalid_ids;
    sum->filtered_ids += one.filtered_ids;
    return true;
}

bool vb_filtered_recall(const struct vb_neighbors *answers, const struct vb_neighbors *truth,
                        const struct vb_recall_spec *spec, const struct vb_filter *filter,
                        struct vb_recall *recall, struct vb_error *error)
{
    struct vb_recall_spec each = *spec;
    each.filter = filter->bits;
    if (!filter->group_of_query || truth->rows < answers->rows) /* which vb_recall refuses */
        return vb_recall(answers, truth, &each, recall, error);
    AUTO_MEMBERS members = {0};
    g_autofree uint8_t *bits = vb_alloc(filter->stride, 1, error);
    if (!bits || !members_list(&members, filter, answers->rows, error))
        return false;
    each.filter = bits;
    *recall = (struct vb_recall){0};
    for (size_t group = 0; group < filter->groups; group++) {
        if (members.first[group] >= 0)
            vb_filter_write_group(filter, group, bits);
        for (int64_t query = members.first[group]; query >= 0; query = members.next[query])
            if (!add_recall(answers, truth, each, query, recall, error))
                return false;
    }
    double scored = (double)(answers->rows - recall->empty_queries);
    recall->recall = scored > 0 ? recall->recall / scored : NAN;
    recall->recall_by_id = scored > 0 ? recall->recall_by_id / scored : NAN;
    return true;
}

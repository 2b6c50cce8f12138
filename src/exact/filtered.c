#include "exact/filtered.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/memory.h"
#include "exact/members.h"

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
    VB_AUTO_MEMBERS members = {0};
    g_autofree uint8_t *bits = vb_alloc(filter->stride, 1, error);
    if (!bits || !vb_members_list(&members, filter, answers->rows, error))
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

#include "measure/query_set.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "exact/filtered.h"

static bool alloc_like(struct vb_matrix *matrix, const struct vb_matrix *model, uint64_t rows,
                       struct vb_error *error)
{
    bool ok = vb_matrix_alloc(matrix, rows, model->dim, model->dtype, error);
    matrix->name = model->name;
    return ok;
}

static bool alloc_set(struct vb_query_set *set, const struct vb_query_set *model, uint64_t rows,
                      struct vb_error *error)
{
    *set = (struct vb_query_set){
        .base = model->base, .metric = model->metric, .filter = model->filter};
    if (model->filter.group_of_query &&
        !(set->filter.group_of_query = vb_alloc(rows, sizeof(uint32_t), error)))
        return false;
    return alloc_like(&set->queries, &model->queries, rows, error) &&
           alloc_like(&set->fed, &model->fed, rows, error) &&
           vb_neighbors_alloc(&set->truth, rows, model->truth.k, false, error);
}

static void copy_query(const struct vb_query_set *from, uint64_t row, const struct vb_query_set *to,
                       uint64_t position)
{
    size_t k = from->truth.k;
    memcpy(vb_matrix_row(&to->queries, position), vb_matrix_row(&from->queries, row),
           to->queries.stride);
    memcpy(vb_matrix_row(&to->fed, position), vb_matrix_row(&from->fed, row), to->fed.stride);
    memcpy(to->truth.ids + position * k, from->truth.ids + row * k, k * sizeof(int64_t));
    if (to->filter.group_of_query)
        to->filter.group_of_query[position] = from->filter.group_of_query[row];
}

uint64_t vb_query_set_origin(const struct vb_query_set *from, uint64_t count, uint64_t position)
{
    return position * from->queries.rows / count;
}

bool vb_query_set_pick(const struct vb_query_set *from, uint64_t count, bool others,
                       struct vb_query_set *picked, struct vb_error *error)
{
    if (!alloc_set(picked, from, others ? from->queries.rows - count : count, error))
        return false;
    for (uint64_t row = 0, spread = 0, position = 0; row < from->queries.rows; row++) {
        bool is_spread = spread < count && row == vb_query_set_origin(from, count, spread);
        spread += is_spread;
        if (is_spread != others)
            copy_query(from, row, picked, position++);
    }
    return true;
}

bool vb_query_set_window(const struct vb_query_set *from, uint64_t first, uint64_t count,
                         uint64_t spare, struct vb_query_set *window, struct vb_error *error)
{
    uint64_t rows = from->queries.rows;
    if (!alloc_set(window, from, count + spare, error))
        return false;
    for (uint64_t i = 0; i < count; i++)
        copy_query(from, (first + i) % rows, window, i);
    for (uint64_t i = 0; i < spare; i++)
        copy_query(from, (first + rows - (spare - i) % rows) % rows, window, count + i);
    return true;
}

void vb_query_set_free(struct vb_query_set *set)
{
    vb_matrix_free(&set->queries);
    vb_matrix_free(&set->fed);
    vb_neighbors_free(&set->truth);
    free(set->filter.group_of_query);
    *set = (struct vb_query_set){0};
}

bool vb_query_set_score(const struct vb_query_set *set, const struct vb_neighbors *answers,
                        size_t k, enum vb_dtype arithmetic, double *per_query,
                        struct vb_recall *recall, struct vb_error *error)
{
    struct vb_matrix queries = vb_matrix_slice(&set->queries, 0, answers->rows);
    struct vb_recall_spec spec = {.k = k,
                                  .base = set->base,
                                  .queries = &queries,
                                  .metric = set->metric,
                                  .arithmetic = arithmetic,
                                  .per_query = per_query};
    return vb_filtered_recall(answers, &set->truth, &spec, &set->filter, recall, error);
}

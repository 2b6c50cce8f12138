/* Queries with their filter and their truth: all that is needed to ask, and to score. */
#ifndef VB_MEASURE_QUERY_SET_H
#define VB_MEASURE_QUERY_SET_H

#include "data/filter.h"
#include "vecbench/truth.h"

struct vb_query_set {
    const struct vb_matrix *base;
    enum vb_metric metric;
    struct vb_matrix queries, fed; /* as they are scored, and as the engine gets them */
    struct vb_neighbors truth;     /* ids only */
    struct vb_filter filter;       /* a view, but for `group_of_query` */
};

#define VB_AUTO_QUERY_SET __attribute__((cleanup(vb_query_set_free))) struct vb_query_set

/* Copies `count` queries spread evenly over `from` or, with `others`, all the rest. Spreading them
 * keeps both parts alike when the file is sorted. */
bool vb_query_set_pick(const struct vb_query_set *from, uint64_t count, bool others,
                       struct vb_query_set *picked, struct vb_error *error);

/* Copies `count` queries from row `first` on, and then the `spare` that come before it. Both go
 * round the end of `from` if need be. */
bool vb_query_set_window(const struct vb_query_set *from, uint64_t first, uint64_t count,
                         uint64_t spare, struct vb_query_set *window, struct vb_error *error);

/* The row of `from` that became row `position` of the evenly spread `count`. */
uint64_t vb_query_set_origin(const struct vb_query_set *from, uint64_t count, uint64_t position);

void vb_query_set_free(struct vb_query_set *set);

/* Scores answers to the set's first queries, giving ties their due. `per_query` may be NULL. */
bool vb_query_set_score(const struct vb_query_set *set, const struct vb_neighbors *answers,
                        size_t k, enum vb_dtype arithmetic, double *per_query,
                        struct vb_recall *recall, struct vb_error *error);

#endif

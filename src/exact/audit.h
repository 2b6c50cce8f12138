/* What the steps of an audit share, and an audit under any kind of filter. */
#ifndef VB_EXACT_AUDIT_H
#define VB_EXACT_AUDIT_H

#include <glib.h>

#include "data/filter.h"
#include "exact/pairs.h"
#include "vecbench/audit.h"

/* vb_audit, with `filter` in place of the spec's own. */
bool vb_filtered_audit(const struct vb_neighbors *truth, const struct vb_matrix *base,
                       const struct vb_matrix *queries, const struct vb_audit_spec *spec,
                       const struct vb_filter *filter, struct vb_audit *audit,
                       struct vb_error *error);

enum vb_verdict {
    VB_IDENTICAL,
    VB_TIED,
    VB_NEAR_TIED,
    VB_WRONG,
};

/* The queries that are checked, each with what the truth claims and what a search finds. */
struct vb_audited {
    struct vb_any_base base;
    const struct vb_neighbors *truth; /* all of it */
    enum vb_metric metric;
    size_t k;

    struct vb_matrix queries;
    struct vb_filter filter;   /* a view, but for `group_of_query` */
    uint64_t *origins;         /* each query's row in the truth */
    struct vb_neighbors exact; /* narrower than k if the base is smaller */
    enum vb_verdict *verdicts;
    uint64_t against_filter; /* queries with an id that fails it */
};

static inline const int64_t *vb_claimed_ids(const struct vb_audited *audited, uint64_t query)
{
    return audited->truth->ids + audited->origins[query] * audited->truth->k;
}

static inline int64_t vb_exact_id(const struct vb_audited *audited, uint64_t query, size_t rank)
{
    return rank < audited->exact.k ? audited->exact.ids[query * audited->exact.k + rank] : -1;
}

/* Copies ids into `sorted`, for vb_has_id. */
void vb_sort_ids(const int64_t *ids, size_t count, int64_t *sorted);
bool vb_has_id(const int64_t *sorted, size_t count, int64_t id);

/* The share of the exact ids that the truth names, if its ids count from `first_id`. */
double vb_audit_overlap(const struct vb_audited *audited, int64_t first_id);

/* Names the likely cause of wrong ids. */
bool vb_audit_diagnose(const struct vb_audited *audited, struct vb_audit *audit,
                       struct vb_error *error);

/* Checks the stored distances of the queries whose ids are right. */
void vb_audit_distances(const struct vb_audited *audited, struct vb_audit *audit);

#define VB_AUDIT_SAY(field, ...) g_snprintf(field, sizeof(field), __VA_ARGS__)

#endif

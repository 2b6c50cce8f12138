/* The queries that a case asks: those that are reported, and those held out for tuning. */
#ifndef VB_MEASURE_WORKLOAD_H
#define VB_MEASURE_WORKLOAD_H

#include "measure/dataset.h"
#include "measure/query_set.h"

enum {
    VB_WANTED_QUERIES = 10000,
    VB_TUNING_QUERIES = 2000
};

struct vb_workload {
    json_t *key; /* of the case that it was made for; NULL if there is none */
    struct vb_filter filter;
    struct vb_query_set reported, tuning;
};

/* Whether the workload serves this case too. */
bool vb_workload_fits(const struct vb_workload *workload, const struct vb_case *spec);

/* Replaces what `workload` held. */
bool vb_workload_make(struct vb_workload *workload, const struct vb_vectors *vectors,
                      const struct vb_case *spec, struct vb_error *error);
void vb_workload_free(struct vb_workload *workload);

/* Sets the record's "dataset", "filter" and the rows that a write changes. */
void vb_workload_describe(const struct vb_workload *workload, const struct vb_vectors *vectors,
                          const struct vb_case *spec, json_t *record);

#endif

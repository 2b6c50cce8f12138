/* Whether sketches would speed a search up, and how many directions they should have. */
#ifndef VB_EXACT_SKETCH_PLAN_H
#define VB_EXACT_SKETCH_PLAN_H

#include "exact/sketch.h"

enum {
    VB_PILOT_QUERIES = 4 * VB_STRIP,
    VB_MIN_SKETCH_QUERIES = 192
};

struct vb_sketch_job {
    const struct vb_exact_index *index;
    const struct vb_matrix *queries;
    uint64_t rows;     /* that the basis will serve, the index's among them */
    size_t group_size; /* queries that share a pass over the index */
    size_t bytes;      /* that planning may use */
    unsigned threads;
};

/* A quick look: the job is large enough, and the rows keep to a few directions. */
bool vb_sketch_may_pay(const struct vb_sketch_job *job);

/* `pilots` are the lists of VB_PILOT_QUERIES queries, with the limits that a scan has left. */
bool vb_sketch_plan(const struct vb_sketch_job *job, struct vb_shortlist *const *pilots,
                    struct vb_basis *basis, struct vb_error *error);

#endif

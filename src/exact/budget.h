/* How a pass over a base spends its memory. */
#ifndef VB_EXACT_BUDGET_H
#define VB_EXACT_BUDGET_H

#include "data/filter.h"

struct vb_needs_of_pass {
    const struct vb_matrix *base; /* only its shape; the rows may be VB_UNKNOWN */
    const struct vb_matrix *queries;
    size_t k;        /* 0: by radius */
    unsigned copies; /* of the answers that exist at once */
    unsigned threads;
    enum vb_filter_kind filter;
    bool maps_rows;   /* the base is a plain file */
    bool widens_rows; /* each block is copied as float32 */
};

struct vb_budget {
    uint64_t block_rows;
    bool holds_one_block; /* and not the next one too */
    size_t scratch_bytes; /* for each thread */
    uint64_t range_rows;  /* that may lie within the radius, over all queries */
};

/* Fails, and says how much would do, if `memory` is too little. */
bool vb_budget_make(struct vb_budget *budget, const struct vb_needs_of_pass *needs, uint64_t memory,
                    struct vb_error *error);

#endif

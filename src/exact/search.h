/* Searching an exact index: shares the work among threads, and picks each query's scan. */
#ifndef VB_EXACT_SEARCH_H
#define VB_EXACT_SEARCH_H

#include "exact/sketch.h"

struct vb_exact_request {
    const struct vb_matrix *queries;
    size_t k;
    const uint8_t *filter; /* over the index's own rows, or NULL */

    /* Gets each query's k nearest, padded with id -1. Called from several threads at once. */
    void (*deliver)(void *context, uint64_t query, struct vb_scored *nearest);
    void *context;

    /* NULL, or a distance for each query, as in vb_scored. Rows beyond it may be left out. */
    const double *ceilings;
    size_t scratch_bytes; /* for each thread's lists, though it has at least one; 0: plenty */

    /* Searches of the same queries over successive indexes can share a basis, zeroed at first. */
    struct vb_basis *basis;
    uint64_t later_rows; /* in the indexes still to come */
};

/* Scratch space that one caller reuses from search to search. */
struct vb_searcher;

struct vb_searcher *vb_searcher_new(const struct vb_exact_index *index, unsigned threads);
/* Turns to another index, and keeps the scratch. */
void vb_searcher_move(struct vb_searcher *searcher, const struct vb_exact_index *index);
void vb_searcher_free(struct vb_searcher *searcher);

bool vb_searcher_run(struct vb_searcher *searcher, const struct vb_exact_request *request,
                     struct vb_error *error);

#endif

/* Searching one block of a base, and adding what it holds to the rows found so far. */
#ifndef VB_EXACT_BLOCK_H
#define VB_EXACT_BLOCK_H

#include "data/filter.h"
#include "exact/found.h"
#include "exact/search.h"

/* vb_truth on another device, for rows whose ids start at `first_row`. */
typedef bool vb_block_device(const struct vb_matrix *block, uint64_t first_row,
                             const struct vb_matrix *queries, const struct vb_truth_spec *spec,
                             struct vb_neighbors *truth, struct vb_error *error);

struct vb_block_search {
    const struct vb_matrix *queries;
    const struct vb_filter *filter; /* over the whole base */
    struct vb_found *found;
    unsigned threads;
    size_t scratch_bytes;    /* as in vb_exact_request */
    vb_block_device *device; /* NULL: the CPU */
    uint64_t rows;           /* about how many it will search in all */

    uint64_t blocks_done, rows_done;
    struct vb_basis basis;
    struct vb_searcher *searcher; /* kept, because fresh scratch costs a fault for each page */
};

/* Releases what passes from block to block. The search can go on. */
void vb_block_search_clear(struct vb_block_search *search);

bool vb_block_search(struct vb_block_search *search, const struct vb_matrix *block,
                     uint64_t first_row, struct vb_error *error);

/* Fails unless the threads, the instruction set and the vectors allow a search. */
bool vb_truth_check(const struct vb_matrix *base, const struct vb_matrix *queries,
                    const struct vb_truth_spec *spec, struct vb_error *error);

/* Fails if `rows` of the base are fewer than k. */
bool vb_truth_check_k(const char *base, uint64_t rows, size_t k, struct vb_error *error);

#endif

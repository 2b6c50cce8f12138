#include "exact/budget.h"

#include <inttypes.h>
#include <math.h>

#include "data/share.h"
#include "exact/found.h"
#include "exact/shortlist.h"

enum {
    /* Larger blocks save no time, and would put off progress and checkpoints. But each costs a
     * scoring of several times k rows for each query, so they grow with k. */
    BLOCK_BYTES = 256 << 20,
    BLOCK_ROWS_PER_K = 1024,
    MAX_BLOCK_ROWS = 1 << 30,
    MIN_BLOCK_ROWS = VB_PANEL,
    /* Every query is coded anew for each block. With fewer rows than this, that costs more than
     * mapping blocks between searches, which leaves room for larger ones. */
    SMALL_BLOCK_ROWS = 16384,
    FEW_QUERIES = 4 * VB_STRIP, /* for each thread */
    THREAD_BYTES = 1 << 20,
    /* These count as the program's own memory, beside the limit, so that a small limit still
     * leaves room for blocks and for planning. */
    THREADS_OF_PROGRAM = 16,
    SCRATCH_OF_PROGRAM = 16 << 20,
    QUERIES_OF_PROGRAM = 8 << 20,
    QUERY_BYTES = 64,    /* its ceiling, count and group */
    CANDIDATE_BYTES = 72 /* on one query's shortlist, and while that is ranked */
};

static const double scratch_share = 0.125, range_share = 0.5;

static double stored_bytes(const struct vb_matrix *matrix)
{
    return (double)(matrix->dim * vb_dtype_size(matrix->dtype) + sizeof(int32_t));
}

/* What is held from first to last. Tags and radii search copies of some of the queries. */
static double fixed_bytes(const struct vb_needs_of_pass *needs)
{
    double neighbor = (double)vb_found_neighbor_bytes(needs->base->dtype, needs->queries->dtype);
    double answers = (double)needs->k * neighbor * needs->copies;
    double query =
        stored_bytes(needs->queries) * (1 + (!needs->k || needs->filter == VB_FILTER_TAGS));
    double parcel = (double)needs->k * sizeof(struct vb_scored);
    return (double)needs->queries->rows * (QUERY_BYTES + answers) +
           fmax((double)needs->queries->rows * query - QUERIES_OF_PROGRAM, 0) + parcel +
           (double)THREAD_BYTES * fmax((double)needs->threads - THREADS_OF_PROGRAM, 0) +
           (needs->filter ? (double)needs->base->rows / 8 : 0);
}

/* With `blocks` in memory. A filter's threads list the rows that pass. */
static double row_bytes(const struct vb_needs_of_pass *needs, unsigned blocks)
{
    size_t dim = needs->base->dim;
    return blocks * stored_bytes(needs->base) +
           (double)(needs->widens_rows ? dim * sizeof(float) : vb_exact_row_bytes(dim)) +
           (needs->filter ? 9.0 * needs->threads : 0);
}

/* A shortlist holds a few times k, but no more than a block. */
static double fitting_rows(const struct vb_needs_of_pass *needs, unsigned blocks, double room)
{
    double candidate = (double)CANDIDATE_BYTES * needs->threads, row = row_bytes(needs, blocks);
    double capacity = needs->k ? (double)vb_shortlist_capacity(needs->k, UINT32_MAX) : INFINITY;
    return fmax((room - candidate * capacity) / row, room / (row + candidate));
}

bool vb_budget_make(struct vb_budget *budget, const struct vb_needs_of_pass *needs, uint64_t memory,
                    struct vb_error *error)
{
    /* With few queries, threads share out a block, and their answers take as much again. */
    bool has_few = needs->queries->rows < (uint64_t)FEW_QUERIES * needs->threads || !needs->k ||
                   needs->filter == VB_FILTER_TAGS;
    double search_share = needs->k ? 1 : 1 - range_share;
    double least_block =
        MIN_BLOCK_ROWS * (row_bytes(needs, 2) + (double)CANDIDATE_BYTES * needs->threads);
    double fixed = fixed_bytes(needs), room = (double)memory - fixed;
    double making_filter =
        needs->filter == VB_FILTER_SKEWED ? (double)needs->base->rows * VB_SKEWED_ROW_BYTES : 0;
    double least = fmax(least_block / search_share, making_filter);
    if (room < least)
        return VB_FAIL(error,
                       "%" PRIu64 " queries%s need %.0f MiB of memory, but %.1f MiB is allowed; "
                       "allow more, or ask for fewer queries or neighbours",
                       needs->queries->rows,
                       making_filter > 0 ? ", their answers and a skewed filter"
                                         : " and their answers",
                       ceil((fixed + least) / 0x1p20), (double)memory / 0x1p20);
    double for_search = room * search_share, for_ranges = room - for_search;
    double scratch = fmax(for_search * scratch_share * (1 + has_few), SCRATCH_OF_PROGRAM);
    double for_blocks = for_search - (scratch - SCRATCH_OF_PROGRAM);
    double row = fmax(stored_bytes(needs->base), (double)vb_exact_row_bytes(needs->base->dim));
    double wanted = fmax(BLOCK_BYTES / row, (double)needs->k * BLOCK_ROWS_PER_K);
    bool holds_one =
        needs->maps_rows && fitting_rows(needs, 2, for_blocks) < fmin(wanted, SMALL_BLOCK_ROWS);
    double rows =
        fmin(fmin(wanted, MAX_BLOCK_ROWS), fitting_rows(needs, holds_one ? 1 : 2, for_blocks));
    *budget = (struct vb_budget){
        .block_rows = MAX((uint64_t)rows / VB_PANEL * VB_PANEL, MIN_BLOCK_ROWS),
        .holds_one_block = holds_one,
        .scratch_bytes = (size_t)(scratch / (1 + has_few) / needs->threads),
        .range_rows = needs->k ? 0 : (uint64_t)fmin(for_ranges / VB_FOUND_RANGE_BYTES, INT32_MAX),
    };
    return true;
}

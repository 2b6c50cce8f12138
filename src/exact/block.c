#include "exact/block.h"

#include <inttypes.h>
#include <string.h>

#include "base/matrix.h"
#include "base/memory.h"
#include "base/threads.h"
#include "exact/members.h"

enum {
    MIN_QUERIES_FOR_CODES = 12,
    FIRST_RANGE_K = 256,
    RANGE_K_GROWTH = 8
};

/* Some queries that share a filter, on their way through one block. */
struct batch {
    const struct vb_block_search *search;
    struct vb_searcher *searcher;
    uint64_t rows;
    const uint8_t *bits;
    uint64_t *numbers; /* of the queries, or NULL for all of them */
    uint64_t count;
    size_t k;
    struct vb_basis *basis; /* of all the queries, or NULL */
    bool *crowded;          /* by radius: the query has more than k rows here */
};

static uint64_t number_of(const struct batch *batch, uint64_t i)
{
    return batch->numbers ? batch->numbers[i] : i;
}

static void collect(void *context, uint64_t i, struct vb_scored *nearest)
{
    const struct batch *batch = context;
    struct vb_found *found = batch->search->found;
    const struct vb_scored *last = &nearest[batch->k - 1];
    if (batch->crowded && batch->k < batch->rows && last->distance <= found->radius)
        batch->crowded[i] = true;
    else
        vb_found_add(found, number_of(batch, i), nearest, batch->k);
}

static bool gather_queries(const struct batch *batch, struct vb_matrix *asked,
                           struct vb_error *error)
{
    const struct vb_matrix *queries = batch->search->queries;
    *asked = vb_matrix_slice(queries, 0, queries->rows);
    if (!batch->numbers)
        return true;
    if (!vb_matrix_alloc(asked, batch->count, queries->dim, queries->dtype, error))
        return false;
    for (uint64_t i = 0; i < batch->count; i++) {
        if (!vb_check_row(queries, batch->numbers[i], 0, error)) /* while it has its number */
            return false;
        memcpy(vb_matrix_row(asked, i), vb_matrix_row(queries, batch->numbers[i]), asked->stride);
    }
    return true;
}

static bool ask(struct batch *batch, struct vb_error *error)
{
    const struct vb_block_search *search = batch->search;
    VB_AUTO_MATRIX asked = {0};
    g_autofree double *ceilings = vb_alloc(batch->count, sizeof *ceilings, error);
    if (!ceilings || !gather_queries(batch, &asked, error))
        return false;
    for (uint64_t i = 0; i < batch->count; i++)
        ceilings[i] = search->found->ceilings[number_of(batch, i)];
    const struct vb_exact_request request = {
        .queries = &asked,
        .k = batch->k,
        .filter = batch->bits,
        .deliver = collect,
        .context = batch,
        .ceilings = ceilings,
        .scratch_bytes = search->scratch_bytes,
        .basis = batch->basis,
        .later_rows = batch->basis ? search->rows - MIN(search->rows, search->rows_done) : 0};
    return vb_searcher_run(batch->searcher, &request, error);
}

/* A radius is a ceiling. The queries that fill their k places under it ask again for more. */
static bool ask_by_radius(struct batch batch, struct vb_error *error)
{
    g_autofree uint64_t *again = g_new(uint64_t, batch.count);
    g_autofree bool *crowded = batch.crowded = g_new(bool, batch.count);
    for (size_t k = FIRST_RANGE_K; batch.count; k *= RANGE_K_GROWTH) {
        batch.k = MIN(k, batch.rows);
        memset(crowded, 0, batch.count * sizeof *crowded);
        if (!ask(&batch, error) || !vb_found_check(batch.search->found, error))
            return false;
        uint64_t left = 0;
        for (uint64_t i = 0; i < batch.count; i++)
            if (crowded[i])
                again[left++] = number_of(&batch, i);
        batch.numbers = again;
        batch.count = left;
        batch.basis = NULL;
    }
    return true;
}

static bool search_batch(struct batch batch, const struct vb_exact_index *index,
                         struct vb_error *error)
{
    batch.rows = index->base.rows;
    batch.k = MIN(batch.search->found->k, batch.rows);
    return batch.k ? ask(&batch, error) : ask_by_radius(batch, error);
}

static bool search_group(const struct vb_block_search *search, const struct vb_exact_index *index,
                         const struct vb_members *members, size_t group, unsigned threads,
                         struct vb_error *error)
{
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (int64_t query = members->first[group]; query >= 0; query = members->next[query])
        g_array_append_val(numbers, query);
    g_autofree uint8_t *bits = g_malloc(vb_divide_up(index->base.rows, 8));
    if (!numbers->len ||
        !vb_filter_write_rows(search->filter, group, index->first_id, index->base.rows, bits))
        return true;
    const struct batch batch = {search, vb_searcher_new(index, threads), .bits = bits,
                                .numbers = (uint64_t *)numbers->data, .count = numbers->len};
    bool ok = search_batch(batch, index, error);
    vb_searcher_free(batch.searcher);
    return ok;
}

static bool search_groups(const struct vb_block_search *search, const struct vb_exact_index *index,
                          struct vb_error *error)
{
    VB_AUTO_MEMBERS members = {0};
    if (!vb_members_list(&members, search->filter, search->queries->rows, error))
        return false;
    /* Threads share the groups if there are enough, and otherwise each group's work. */
    bool by_group = search->filter->groups >= 4 * (size_t)search->threads;
    _Atomic bool ok = true;
#pragma omp parallel for schedule(dynamic) num_threads(search->threads) if (by_group)
    for (size_t group = 0; group < search->filter->groups; group++) {
        struct vb_error own;
        if (ok &&
            !search_group(search, index, &members, group, by_group ? 1 : search->threads, &own)) {
#pragma omp critical
            *error = own;
            ok = false;
        }
    }
    return ok;
}

static bool search_on_device(const struct vb_block_search *search, const struct vb_matrix *block,
                             uint64_t first_row, const uint8_t *bits, struct vb_error *error)
{
    struct vb_found *found = search->found;
    const struct vb_truth_spec spec = {found->metric, MIN(found->k, block->rows), search->threads,
                                       bits};
    VB_AUTO_NEIGHBORS nearest = {0};
    g_autofree struct vb_scored *rows = vb_alloc(spec.k, sizeof *rows, error);
    if (!rows || !search->device(block, first_row, search->queries, &spec, &nearest, error))
        return false;
    for (uint64_t query = 0, at = 0; query < nearest.rows; query++) {
        for (size_t i = 0; i < spec.k; i++, at++)
            rows[i] =
                (struct vb_scored){.distance = spec.metric == VB_IP ? 0 - nearest.distances[at]
                                                                    : nearest.distances[at],
                                   .id = nearest.ids[at]};
        vb_found_add(found, query, rows, spec.k);
    }
    return true;
}

/* Codes pay once enough rows are compared with enough queries. */
static enum vb_exact_mode mode_for(const struct vb_block_search *search, double share_passing)
{
    uint64_t queries = search->queries->rows;
    if ((double)queries * share_passing >= MIN_QUERIES_FOR_CODES)
        return VB_EXACT_CODES;
    return queries && !search->filter->bits && !search->filter->group_of_query ? VB_EXACT_UNREAD
                                                                               : VB_EXACT_FLOATS;
}

void vb_block_search_clear(struct vb_block_search *search)
{
    vb_basis_free(&search->basis);
    g_clear_pointer(&search->searcher, vb_searcher_free);
}

/* A basis is planned for the ceilings of the time, so it is planned again as they fall: after 8
 * blocks, 64, 512 and so on, unless the one in use has little left to serve. Planning takes the
 * place of the scratch. */
static void count_block(struct vb_block_search *search, uint64_t rows)
{
    uint64_t done = search->blocks_done++;
    search->rows_done += rows;
    bool ends_soon = search->basis.count && search->rows && search->rows < 8 * search->rows_done;
    if (!ends_soon && done > 1 && (done & (done - 1)) == 0 && __builtin_ctzll(done) % 3 == 0)
        vb_block_search_clear(search);
}

bool vb_block_search(struct vb_block_search *search, const struct vb_matrix *block,
                     uint64_t first_row, struct vb_error *error)
{
    const struct vb_filter *filter = search->filter;
    double share = filter->group_of_query ? filter->selectivity : 1;
    g_autofree uint8_t *bits = NULL;
    if (filter->bits && !filter->group_of_query) {
        bits = g_malloc(vb_divide_up(block->rows, 8));
        share = (double)vb_filter_write_rows(filter, 0, first_row, block->rows, bits) /
                (double)block->rows;
    }
    if (search->device)
        return search_on_device(search, block, first_row, bits, error);
    struct vb_exact_index index;
    if (!vb_exact_build(&index, block, first_row, search->found->metric, mode_for(search, share),
                        search->threads, error))
        return false;
    count_block(search, block->rows);
    if (search->searcher)
        vb_searcher_move(search->searcher, &index);
    else
        search->searcher = vb_searcher_new(&index, search->threads);
    const struct batch all = {search, search->searcher, .bits = bits,
                              .count = search->queries->rows, .basis = &search->basis};
    bool ok = filter->group_of_query ? search_groups(search, &index, error)
                                     : search_batch(all, &index, error);
    vb_exact_free(&index);
    return ok;
}

bool vb_truth_check(const struct vb_matrix *base, const struct vb_matrix *queries,
                    const struct vb_truth_spec *spec, struct vb_error *error)
{
    if (spec->threads > VB_MAX_THREADS)
        return VB_BAD_USAGE(error, "threads must be at most %d", VB_MAX_THREADS);
    return vb_isa_check(error) && vb_check_comparable(base, queries, spec->metric, error);
}

bool vb_truth_check_k(const char *base, uint64_t rows, size_t k, struct vb_error *error)
{
    return k <= rows ||
           VB_FAIL(error, "%s: k is %zu, but there are only %" PRIu64 " rows", base, k, rows);
}

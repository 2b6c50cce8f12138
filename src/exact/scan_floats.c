#include "exact/scan.h"

#include <glib.h>
#include <math.h>

#include "base/memory.h"
#include "kernels/blocked.h"

struct scan {
    const struct vb_workbench *bench;
    struct vb_shortlist **lists;
    uint64_t first;
    const uint32_t *picks; /* under a filter, the rows that pass */
    const float *weights;  /* in the order of the scan */

    bool checks_rows; /* since they are still unread; the fields below serve that check */
    float *buffer, tile_weights[VB_PANEL];
    size_t read_end; /* of the tile that tile_weights belong to */
    struct vb_error *error;
    bool failed;
};

static void add_tile_row(const struct scan *scan, struct vb_shortlist *list,
                         const struct vb_tile *tile, const float *sums, const float *weights)
{
    const struct vb_bound *bound = &list->bound;
    enum vb_metric metric = scan->bench->index->metric;
    size_t k = scan->bench->k;
    if (list->limit == INFINITY && k < tile->b_count && vb_floats_sum(metric) != VB_SUM_PRODUCT)
        list->limit = /* keys rise with these sums, so the first tile need not be taken whole */
            vb_floats_interval(bound, metric, vb_kernels()->kth_least(sums, tile->b_count, k), 0)
                .upper;
    const struct vb_gate gate = {
        .weight = metric == VB_COSINE ? weights : NULL,
        .length = metric == VB_IP ? weights : NULL,
        .gain = bound->scale * (1 - bound->residual),
        .error = bound->norm,
        .limit = list->limit + bound->slack,
    };
    uint64_t mask = vb_kernels()->gate(sums, &gate) & UINT64_MAX >> (VB_PANEL - tile->b_count);
    for (; mask; mask &= mask - 1) {
        size_t i = (size_t)__builtin_ctzll(mask), place = tile->b_first + i;
        struct vb_interval key =
            vb_floats_interval(bound, metric, sums[i], weights ? weights[i] : 0);
        vb_shortlist_add(list, scan->picks ? scan->picks[place] : scan->first + place, key.lower,
                         key.upper);
    }
    if (list->count >= list->prune_at)
        vb_shortlist_prune(list, scan->bench, 0, 1);
}

/* Checks a tile's rows while they are in cache, and finds their weights if the metric has any. */
static bool read_rows(const struct scan *scan, const struct vb_tile *tile, float *weights)
{
    const struct vb_exact_index *index = scan->bench->index;
    bool weighted = vb_floats_sum(index->metric) == VB_SUM_PRODUCT;
    float near = index->metric == VB_L2 ? 0x1p58F : 0x1p29F;
    /* A row near a short query is short, and so within every limit. */
    if (!weighted && scan->lists[tile->a_first]->floats.length < 0x1p29F &&
        vb_kernels()->count_up_to(tile->sums, tile->b_count, near) == tile->b_count)
        return true;
    if (!vb_floats_lengths(weights, tile->squares, &index->base, scan->first + tile->b_first,
                           tile->b_count, index->first_id, scan->buffer, scan->error))
        return false;
    for (size_t i = 0; index->metric == VB_COSINE && i < VB_PANEL; i++)
        weights[i] = vb_floats_weight(weights[i], VB_COSINE);
    return true;
}

static void add_tile(void *context, const struct vb_tile *tile)
{
    struct scan *scan = context;
    const float *weights = scan->weights ? scan->weights + tile->b_first : NULL;
    if (scan->checks_rows) {
        if (!scan->failed && scan->read_end != tile->b_first + tile->b_count)
            scan->failed = !read_rows(scan, tile, scan->tile_weights);
        scan->read_end = tile->b_first + tile->b_count;
        weights = scan->tile_weights;
    }
    for (size_t r = 0; !scan->failed && r < tile->a_count; r++)
        add_tile_row(scan, scan->lists[tile->a_first + r], tile, tile->sums + r * VB_PANEL,
                     weights);
}

/* Lists the rows that pass, followed by their weights, padded to a whole panel. */
static uint32_t *pick_rows(const struct vb_exact_index *index, const struct vb_scan_range *range,
                           const float **weights, struct vb_error *error)
{
    size_t padded = vb_round_up(range->passing, VB_PANEL), count = 0;
    uint32_t *picks = vb_alloc(padded, sizeof(uint32_t) + sizeof(float), error);
    if (!picks)
        return NULL;
    for (uint64_t row = range->first; row < range->end; row += VB_PANEL)
        for (uint64_t mask = range->allowed[row / VB_PANEL]; mask; mask &= mask - 1)
            picks[count++] = (uint32_t)row + (uint32_t)__builtin_ctzll(mask);
    float *picked = (float *)(picks + padded);
    for (size_t i = 0; index->weights && i < padded; i++)
        picked[i] = i < count ? index->weights[picks[i]] : 0;
    *weights = index->weights ? picked : NULL;
    return picks;
}

bool vb_scan_floats(struct vb_shortlist **lists, size_t count, const struct vb_scan_range *range,
                    const struct vb_workbench *bench, struct vb_error *error)
{
    const struct vb_exact_index *index = bench->index;
    const struct vb_matrix *base = &index->base;
    enum vb_sum sum = vb_floats_sum(index->metric);
    bool bits = sum == VB_SUM_DIFFERING_BITS;
    struct scan scan = {bench,
                        lists,
                        range->first,
                        .weights = index->weights ? index->weights + range->first : NULL,
                        .checks_rows = index->mode == VB_EXACT_UNREAD && !bits,
                        .error = error};
    g_autofree uint32_t *picks = NULL;
    if (range->allowed && !(scan.picks = picks = pick_rows(index, range, &scan.weights, error)))
        return false;
    g_autofree float *queries = vb_alloc((count + 1) * base->dim, sizeof(float), error);
    if (!queries)
        return false;
    scan.buffer = queries + count * base->dim;
    for (size_t q = 0; q < count; q++) {
        memcpy(queries + q * base->dim, bits ? lists[q]->probe.stored : lists[q]->floats.values,
               base->dim * (bits ? 1 : sizeof *queries));
        vb_shortlist_start(lists[q], bench,
                           vb_floats_bound(index, &lists[q]->probe, lists[q]->floats.length),
                           false);
    }
    const struct vb_blocked job = {
        .sum = sum,
        .squares = scan.checks_rows && sum == VB_SUM_PRODUCT,
        .depth = base->dim,
        .a = {queries, count, base->dim * sizeof(float), sizeof(float), .dtype = VB_FLOAT32},
        .b = {.data = vb_matrix_row(base, picks ? 0 : range->first),
              .rows = range->passing,
              .row_stride = base->stride,
              .column_stride = vb_dtype_size(base->dtype),
              .dtype = base->dtype,
              .picks = picks},
        .finish = add_tile,
        .context = &scan,
    };
    return vb_blocked_run(&job, error) && !scan.failed;
}

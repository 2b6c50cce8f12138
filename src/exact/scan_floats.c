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
};

/* Keys are the distances themselves, less 1 for cosine. An estimate is off by at most
 *   sum * residual + norm * the row's length + slack.
 * Differences are taken before they are squared, so nothing cancels far from the origin. */
static struct vb_bound bound_for(const struct vb_exact_index *index,
                                 const struct vb_shortlist *list)
{
    float sum_error = vb_sum_error(index->base.dim), length = list->floats.length;
    struct vb_bound bound = {.gain = 1, .scale = 1, .slack = 1e-32F /* what underflows */};
    if (index->metric == VB_IP) {
        bound.scale = -1;
        bound.norm = 2 * sum_error * length;
    } else if (index->metric == VB_COSINE) {
        bound.offset = -1;
        bound.scale = length == 0 ? 0 : -1 / length;
        bound.slack = 3 * sum_error;
    } else {
        bound.residual = sum_error;
        if (list->probe.rounds || vb_rounds_in_float32(index->base.dtype)) {
            /* Narrowing moves each vector by up to 2^-24 of its length, and a row is no longer
             * than the query plus their distance. For l2, 2xy <= 2^-12 x^2 + 2^12 y^2. */
            bound.residual += 0x1p-11F;
            bound.slack += index->metric == VB_L2
                               ? 0x1p-33F * length * length
                               : 0x1p-22F * sqrtf((float)index->base.dim) * length;
        }
    }
    return bound;
}

static void add_tile_row(const struct scan *scan, struct vb_shortlist *list,
                         const struct vb_tile *tile, const float *sums)
{
    const struct vb_bound *bound = &list->bound;
    enum vb_metric metric = scan->bench->index->metric;
    const struct vb_gate gate = {
        .weight = metric == VB_COSINE ? scan->weights + tile->b_first : NULL,
        .length = metric == VB_IP ? scan->weights + tile->b_first : NULL,
        .gain = bound->scale * (1 - bound->residual),
        .error = bound->norm,
        .limit = list->limit + bound->slack,
    };
    uint64_t mask = vb_kernels()->gate(sums, &gate) & UINT64_MAX >> (VB_PANEL - tile->b_count);
    for (; mask; mask &= mask - 1) {
        size_t i = (size_t)__builtin_ctzll(mask), place = tile->b_first + i;
        float estimate = sums[i] * bound->scale * (gate.weight ? gate.weight[i] : 1);
        float error = estimate * bound->residual + bound->slack +
                      (gate.length ? bound->norm * gate.length[i] : 0);
        bool trusted = fabsf(estimate) + error < VB_LARGEST_KEY;
        vb_shortlist_add(list, scan->picks ? scan->picks[place] : scan->first + place,
                         trusted ? estimate - error : -INFINITY,
                         trusted ? estimate + error : INFINITY);
    }
    if (list->count >= list->prune_at)
        vb_shortlist_prune(list, scan->bench, 0);
}

static void add_tile(void *context, const struct vb_tile *tile)
{
    const struct scan *scan = context;
    for (size_t r = 0; r < tile->a_count; r++)
        add_tile_row(scan, scan->lists[tile->a_first + r], tile, tile->sums + r * VB_PANEL);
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
    *weights = picked;
    return picks;
}

bool vb_scan_floats(struct vb_shortlist **lists, size_t count, const struct vb_scan_range *range,
                    const struct vb_workbench *bench, struct vb_error *error)
{
    const struct vb_exact_index *index = bench->index;
    const struct vb_matrix *base = &index->base;
    struct scan scan = {bench, lists, range->first,
                        .weights = index->weights ? index->weights + range->first : NULL};
    g_autofree uint32_t *picks = NULL;
    if (range->allowed && !(scan.picks = picks = pick_rows(index, range, &scan.weights, error)))
        return false;
    g_autofree float *queries = vb_alloc(count * base->dim, sizeof(float), error);
    if (!queries)
        return false;
    for (size_t q = 0; q < count; q++) {
        memcpy(queries + q * base->dim, lists[q]->floats.values, base->dim * sizeof *queries);
        vb_shortlist_start(lists[q], bench, bound_for(index, lists[q]), false);
    }
    const struct vb_blocked job = {
        .sum = index->metric == VB_L2   ? VB_SUM_SQUARED_DIFFERENCE
               : index->metric == VB_L1 ? VB_SUM_ABSOLUTE_DIFFERENCE
                                        : VB_SUM_PRODUCT,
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
    return vb_blocked_run(&job, error);
}
